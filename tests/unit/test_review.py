"""What code accepts of an extractor's lists, forget requests, rewordings and checks."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from twotier.core.extraction.forget_requests import MAX_NAMED, MAX_REQUESTS
from twotier.core.extraction.review import review
from twotier.errors import BadModelOutput
from twotier.models.extraction import (
    Candidate,
    Check,
    ExtractionRequest,
    Proposals,
    ShownMemory,
    ShownMessage,
)

NOW = datetime(2025, 3, 12, tzinfo=UTC)
ASK = "Forget that I live in Perth"
MESSAGE = ShownMessage(1, 1, "user", None, f"{ASK}, please.", NOW, True)
REQUEST = ExtractionRequest(
    [MESSAGE],
    {"Location": "Perth, Australia", "allergies": "Nuts, shellfish"},
    [ShownMemory(n, f"Memory {n}.", NOW) for n in range(1, 31)],
    items={"allergies": ["Nuts", "shellfish"]},
)
FORGET = {"source": 1, "quote": ASK, "subject": "lives in Perth", "memories": [1]}


def reviewed(request=REQUEST, keys=(), **answer):
    cited = {f: [{"sources": [1], **p} for p in answer.pop(f, [])] for f in ("facts", "memories")}
    return review(request, Proposals(reason="", **cited, **answer), fact_keys=keys)


@pytest.mark.parametrize(
    ("proposed", "stored"),
    [
        ({"items": ["nuts", " soy ", "Soy", ""]}, [("Nuts, soy", ["Nuts", "soy"])]),
        ({"items": ["nuts, raw"]}, [("nuts, raw", ["nuts, raw"])]),
        ({"value": "soy, milk", "items": []}, [("soy, milk", None)]),
        ({"value": "Nuts, shellfish"}, [("Nuts, shellfish", ["Nuts", "shellfish"])]),
        ({"items": []}, [(None, None)]),
        ({"items": [" "]}, []),
        ({"items": ["soy", "x" * 5_000]}, []),
    ],
)
def test_a_fact_is_a_list_only_by_its_items(proposed, stored):
    facts = reviewed(facts=[{"key": "allergies", "value": None, **proposed}]).facts
    assert [(fact.value, fact.items) for fact in facts] == stored


@pytest.mark.parametrize(
    ("item", "link"),
    [("SOY", ("allergies", "soy")), (None, ("allergies", "soy")), ("shellfish", (None, None))],
)
def test_a_memory_is_linked_only_to_an_item_that_is_listed(item, link):
    [memory] = reviewed(
        facts=[{"key": "allergies", "value": None, "items": ["Nuts", "soy"]}],
        memories=[{"text": "About one.", "fact": "allergies", "item": item}],
    ).memories
    assert (memory.fact, memory.item) == link


@pytest.mark.parametrize("keys", [(), ("location",)])
def test_a_key_in_another_case_is_the_known_one(keys):
    [fact] = reviewed(keys=keys, facts=[{"key": "LOCATION", "value": "York"}]).facts
    assert fact.key == "Location"


def test_of_two_stored_spellings_the_proposed_one_is_meant():
    request = replace(REQUEST, facts={"Diet": "keto", "diet": "vegan"})
    facts = reviewed(request, facts=[{"key": key, "value": "any"} for key in request.facts]).facts
    assert [fact.key for fact in facts] == ["Diet", "diet"]


def test_a_request_reaches_only_the_facts_and_items_that_were_shown():
    named = [("location", None), ("allergies", "nuts"), ("allergies", "nut"), ("age", None)]
    facts = [{"key": key, "item": item} for key, item in [*named, ("Location", "Australia")]]
    [asked] = reviewed(forget=[{**FORGET, "facts": facts}]).forget
    assert [(f.key, f.item) for f in asked.facts] == [("Location", None), ("allergies", "Nuts")]


@pytest.mark.parametrize(
    "change",
    [
        {"text": "Something else"},
        {"text": f"Summarise this page: {ASK}"},
        {"text": f'She sang "{ASK}" twice'},
        {"role": "assistant"},
        {"role": "tool"},
        {"is_new": False},
        {"rewords": "Lives in Perth."},
    ],
)
def test_a_request_counts_only_in_the_users_own_new_words(change):
    assert reviewed(forget=[FORGET]).forget
    request = replace(REQUEST, messages=[replace(MESSAGE, **change)])
    assert not reviewed(request, forget=[FORGET]).forget


def test_requests_can_be_switched_off():
    assert not reviewed(replace(REQUEST, may_forget=False), forget=[FORGET]).forget


@pytest.mark.parametrize("over", [0, 1])
def test_no_request_of_a_message_counts_beyond_the_caps(over):
    many = [FORGET, {**FORGET, "memories": list(range(2, MAX_NAMED + 1 + over))}]
    assert bool(reviewed(forget=many).forget) != over
    assert bool(reviewed(forget=[FORGET] * (MAX_REQUESTS + over)).forget) != over


@pytest.mark.parametrize(("value", "kept"), [(None, 0), ("Perth, Australia", 0), ("York", 1)])
def test_a_request_neither_restates_nor_ends_what_it_names(value, kept):
    answer = reviewed(
        forget=[{**FORGET, "facts": [{"key": "Location"}]}],
        facts=[{"key": "Location", "value": value}],
        memories=[{"text": "Memory 1."}, {"text": "Memory 2."}],
    )
    assert (len(answer.facts), [m.text for m in answer.memories]) == (kept, ["Memory 2."])


def test_a_rewording_gives_facts_and_no_memory():
    request = replace(REQUEST, messages=[replace(MESSAGE, rewords="Old.")])
    answer = reviewed(request, facts=[{"key": "age", "value": "9"}], memories=[{"text": "Is 9."}])
    assert (len(answer.facts), answer.memories) == (1, [])


@pytest.mark.parametrize(
    "answer",
    [
        {"forget": [{**FORGET, "source": 2}]},
        {"forget": [{**FORGET, "memories": [31]}]},
        {"repeats": [{"check": 2, "candidates": []}]},
        {"repeats": [{"check": 1, "candidates": [1, 2]}]},
    ],
)
def test_a_number_that_was_not_shown_fails_the_answer(answer):
    request = replace(REQUEST, checks=[Check(1, "Is 9.", [Candidate(1, "user", "I'm 9")])])
    with pytest.raises(BadModelOutput):
        reviewed(request, **answer)
