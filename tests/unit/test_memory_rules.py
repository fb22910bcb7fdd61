"""The rules of memory, without a database."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from twotier.core.memory.changes import (
    carried_from,
    hidden_with,
    id_after_rewording,
    reword,
    said_since_deleted,
    taken_with,
)
from twotier.core.memory.current import decide_current, facts_to_store, learned_fact
from twotier.core.memory.first_release import with_items
from twotier.core.memory.items import list_fact
from twotier.core.memory.keys import stored_key
from twotier.models.basics import MAX_FACTS
from twotier.models.claims import FactClaim, MemoryClaim, Statement, StoredClaim

NOON = datetime(2025, 1, 6, 12, tzinfo=UTC)


def said(seq):
    return Statement(NOON, seq)


def fact(row, value, key="allergies", **fields):
    """Rows are stated in their order."""
    new = list_fact(key, value, []) if isinstance(value, list) else FactClaim(key, value, [])
    stated = (NOON, row)
    return StoredClaim(row, "fact", key, new.value, new.digest, stated, items=new.items, **fields)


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
    [(["Nuts", "eggs"], {})]
    + [(value, {1: 3, 2: 3}) for value in ("nuts, eggs", ["eggs"], "peanuts", None)],
)
def test_a_memory_goes_with_its_fact_unless_the_list_only_grew(value, expected):
    claims = [fact(1, "nuts"), memory(2, "Allergic to nuts", fact_row=1), fact(3, value)]
    assert replaced(claims) == expected


def test_a_memory_outlives_its_fact_while_its_item_is_listed_or_if_said_again():
    memories = [memory(n, "?", fact_row=1, items=(item,)) for n, item in [(2, "eggs"), (3, "nuts")]]
    again = memory(5, "Still no nuts", fact_row=1)
    assert replaced([fact(1, ["nuts", "eggs"]), *memories, fact(4, "eggs"), again]) == {1: 4, 3: 4}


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


def left(shortened):
    return {row: claim.value for row, claim in shortened.items()}


def test_a_deleted_memory_takes_only_the_value_that_it_is_linked_to():
    claims = [fact(1, "20", "age"), fact(2, "Oslo", "city"), memory(3, "Oslo, 2024", fact_row=2)]
    removal = taken_with(claims, [3])
    assert (removal.whole, removal.shortened) == ({2, 3}, {})


BUILT_UP = [
    fact(1, ["nuts"]),
    memory(2, "a", fact_row=1),
    fact(3, ["nuts", "coconuts"], carried=("nuts",)),
    memory(4, "b", fact_row=3, items=("coconuts",)),
    memory(5, "about we know not which", fact_row=3),
]


@pytest.mark.parametrize(
    ("rows", "items", "stating", "shortened"),
    [
        ([2], None, {1, 2}, {3: "coconuts"}),
        ([], {"allergies": ["Nuts"]}, {1, 2}, {3: "coconuts"}),
        ([4], None, {3, 4}, {}),
        ([5], None, {5}, {}),
        ([3], None, {1, 2, 3, 4, 5}, {}),
    ],
)
def test_a_memory_takes_its_one_item_and_a_list_takes_all(rows, items, stating, shortened):
    removal = taken_with(BUILT_UP, rows, items)
    assert (removal.stating, left(removal.shortened)) == (stating, shortened)


def test_a_request_reaches_later_lists_only_where_they_carry_the_item():
    claims = [*BUILT_UP, fact(6, ["nuts", "soy"])]
    removal = hidden_with(claims, [2], None, said(2))
    assert (removal.stating, left(removal.shortened)) == ({1, 2}, {3: "coconuts"})


def test_an_item_that_was_taken_out_does_not_return_when_the_rest_goes():
    claims = [fact(1, ["nuts", "eggs"]), fact(2, ["eggs"])]
    removal = taken_with(claims, [], {"allergies": ["eggs"]})
    assert left(removal.shortened) == {1: "nuts", 2: None}


def test_lists_lose_a_deleted_item_until_it_is_stated_again():
    claims = [
        fact(1, "Nuts"),
        fact(2, ["nuts", "eggs"], carried=("nuts",)),
        fact(3, ["nuts", "fish"]),
        fact(4, ["nuts", "soy"], carried=("nuts",)),
    ]
    assert left(carried_from(claims, [1])) == {2: "eggs"}


@pytest.mark.parametrize(
    ("value", "items", "shown", "expected"),
    [
        ("Perth, Australia", None, ["Perth"], (None, (), None)),
        ("a, b", ["a", "b"], ["A"], (("a", "b"), ("a",), "A")),
        ("a, b, c", ["a", "b", "c"], ["a, b"], (("a", "b", "c"), ("a", "b"), "a, b")),
        ("a, b", None, ["a", "b"], (("a", "b"), ("a", "b"), None)),
        ("b", None, ["a", "b"], (None, ("b",), None)),
    ],
)
def test_what_a_learned_value_takes_over(value, items, shown, expected):
    learned = learned_fact("k", value, items, [], shown)
    assert (learned.items, learned.carried, learned.extends) == expected


@pytest.mark.parametrize(
    ("values", "items"),
    [
        (["Perth, Australia"], None),
        (["Oslo", "Perth, Australia"], None),
        (["500", "1,500"], None),
        (["1", "1,500"], None),
        (["nuts", "peanuts, eggs"], None),
        (["nuts, eggs", "nuts"], None),
        (["nuts", "Nuts,eggs"], ("Nuts", "eggs")),
        (["nuts, eggs", "nuts, eggs, fish"], ("nuts", "eggs", "fish")),
        (["1,500", "1,500, 2,000"], ("1,500", "2,000")),
        (["a", "a, b", "a, b, c", "b, c"], ("b", "c")),
    ],
)
def test_a_value_of_the_first_release_is_a_list_only_if_it_was_built_up(values, items):
    claims = with_items(fact(row, value, lacks_items=True) for row, value in enumerate(values, 1))
    assert [claims[0].items, claims[-1].items] == [None, items]


@pytest.mark.parametrize(
    ("key", "stored"),
    [("Diet", "diet"), ("DIET", "DIET"), ("homeTown", "home_town"), ("a1_2", "a1_2"), ("x", "x")],
)
def test_a_key_is_stored_as_the_user_already_has_it(key, stored):
    assert stored_key(key, ["diet", "DIET", "home_town", "a12"]) == stored


@pytest.mark.parametrize("days", [-1, 1])
def test_a_rewording_keeps_only_an_end_that_is_still_to_come(days):
    old = memory(1, "In Oslo", ends_at=NOON + timedelta(days=days))
    new = reword(old, "In Bergen", [], [said(2)])
    assert new.statements[0].ends_at == (old.ends_at if days > 0 else None)


def test_a_reworded_memory_keeps_its_id_unless_another_says_the_same():
    old = memory(1, "a", name="own")
    assert id_after_rewording(old, None) == "own"
    assert id_after_rewording(old, memory(2, "b", name="spare", wording_of="own")) == "own"
    assert id_after_rewording(old, memory(2, "b", name="other")) == "other"
