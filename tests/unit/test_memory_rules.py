"""The rules of memory, without a database."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from twotier.core.memory.changes import (
    goes_with_memory,
    id_after_rewording,
    reword,
    said_since_deleted,
    shortened_lists,
)
from twotier.core.memory.current import decide_current, facts_to_store
from twotier.models.basics import MAX_FACTS
from twotier.models.claims import FactClaim, MemoryClaim, Statement, StoredClaim

NOON = datetime(2025, 1, 6, 12, tzinfo=UTC)


def said(seq):
    return Statement(NOON, seq)


def fact(row, value, key="allergies"):
    """Rows are stated in their order."""
    return StoredClaim(row, "fact", key, value, FactClaim(key, value, []).digest, (NOON, row))


def memory(row, text, **fields):
    digest = MemoryClaim(text, []).digest
    return StoredClaim(row, "memory", f"t{row}", text, digest, (NOON, row), **fields)


def replaced(claims, new_memories=()):
    return {c.row: c.replaced_by for c in decide_current(claims, new_memories) if c.replaced_by}


def test_the_claim_said_last_wins_whenever_it_arrived():
    late = replace(fact(2, "eggs"), stated=(NOON - timedelta(days=1), 2))
    assert replaced([fact(1, "nuts"), late]) == {2: 1}


@pytest.mark.parametrize(
    ("value", "expected"),
    [("Nuts,eggs", {}), ("eggs", {1: 3, 2: 3}), ("peanuts", {1: 3, 2: 3}), (None, {1: 3, 2: 3})],
)
def test_a_memory_goes_with_its_fact_unless_the_list_only_grew(value, expected):
    claims = [fact(1, "nuts"), memory(2, "Allergic to nuts", fact_row=1), fact(3, value)]
    assert replaced(claims) == expected


def test_a_memory_outlives_its_fact_while_its_item_is_listed_or_if_said_again():
    memories = [memory(2, "No eggs", fact_row=1), memory(3, "No nuts", fact_row=1)]
    again = memory(5, "Still no nuts", fact_row=1)
    assert replaced([fact(1, "nuts, eggs"), *memories, fact(4, "eggs"), again]) == {1: 4, 3: 4}


def test_a_new_memory_joins_its_rivals_and_is_tied_to_its_fact():
    claims = [memory(1, "a"), memory(2, "b"), memory(3, "c"), fact(4, "nuts"), fact(5, "eggs")]
    new = [
        MemoryClaim("b", [], replaces=1),
        MemoryClaim("c", [], replaces_text="b", restates=FactClaim("allergies", "Nuts", [])),
    ]
    assert replaced(claims, new) == {1: 3, 2: 3, 3: 5, 4: 5}


def test_an_addition_read_late_is_dated_just_after_its_list():
    addition = FactClaim("allergies", "nuts, eggs", [said(1)], extends="nuts")
    assert facts_to_store([addition], [fact(5, "nuts")], [])[0].statements == [said(6)]
    assert facts_to_store([addition], [fact(5, "fish")], []) == [addition]


def test_a_full_profile_takes_changes_and_no_new_keys():
    keys = [f"k{n}" for n in range(MAX_FACTS - 1)]
    fits, _, known, unset = learned = [
        FactClaim(key, value, [said(1)])
        for key, value in [("a", "x"), ("b", "x"), ("k0", "x"), ("c", None)]
    ]
    assert facts_to_store(learned, [], keys) == [fits, known, unset]


def test_a_deleted_claim_is_learned_only_from_later_statements():
    claim = MemoryClaim("a", [said(1), said(3)])
    assert said_since_deleted([claim], {claim.digest: 1}) == [MemoryClaim("a", [said(3)])]
    assert said_since_deleted([claim], {claim.digest: 3}) == []


@pytest.mark.parametrize(
    ("claim", "is_restated", "goes"),
    [
        (fact(1, "tied"), True, True),
        (fact(2, "izmir"), False, True),
        (fact(2, "izmir"), True, False),
        (fact(2, "Oslo"), False, False),
        (fact(2, "Ada", key="name"), False, False),
        (memory(2, "Ada lives"), False, False),
    ],
)
def test_what_a_deleted_memory_takes_from_its_message(claim, is_restated, goes):
    deleted = memory(9, "Ada lives in İzmir", fact_row=1)
    assert goes_with_memory(claim, deleted, is_restated=is_restated) is goes


@pytest.mark.parametrize("words", ["Nuts and fish too", None])
def test_lists_lose_a_deleted_item_until_it_is_stated_again(words):
    values = [(1, "nuts, eggs", "Eggs too"), (2, "nuts, fish", words), (3, "nuts, soy", "Soy")]
    assert list(shortened_lists("Nuts", values)) == [(1, "eggs")]


@pytest.mark.parametrize(
    ("text", "values"), [("No NUTS or eggs", []), ("No eggs", ["eggs"]), ("Eats all", [None])]
)
def test_a_fact_loses_the_items_that_a_rewording_drops(text, values):
    old = memory(2, "No nuts, no eggs", fact_row=1)
    new, facts = reword(old, text, [fact(1, "nuts, eggs"), old], said(3))
    assert [claim.value for claim in facts] == values
    assert (new.replaces, new.restates is not None) == (2, not values)


@pytest.mark.parametrize("days", [-1, 1])
def test_a_rewording_keeps_only_an_end_that_is_still_to_come(days):
    old = memory(1, "In Oslo", ends_at=NOON + timedelta(days=days))
    new, _ = reword(old, "In Bergen", [old], said(2))
    assert new.statements[0].ends_at == (old.ends_at if days > 0 else None)


def test_a_reworded_memory_keeps_its_id_unless_another_says_the_same():
    old = memory(1, "a", name="own")
    assert id_after_rewording(old, None) == "own"
    assert id_after_rewording(old, memory(2, "b", name="spare", wording_of="own")) == "own"
    assert id_after_rewording(old, memory(2, "b", name="other")) == "other"
