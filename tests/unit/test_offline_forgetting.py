"""How the offline rules read a request to forget, a new wording and a check for repeats."""

from dataclasses import replace

import pytest

from tests.support.offline import knowing, propose, shown
from twotier.models.extraction import (
    Candidate,
    Check,
    ExtractionRequest,
)


@pytest.mark.parametrize(
    ("text", "memories", "facts"),
    [
        ("Forget my soy allergy, please", [1], [("allergies", "soy")]),
        ("Thanks. Can you forget that I live in Perth?", [2], [("location", None)]),
        ("Hi!\n\nForget my age\n\nWhat is a good film?", [], [("age", None)]),
        ("The day was long. " * 30 + "Please forget my age.", [], [("age", None)]),
        ("Hey, forget that I live in Perth", [2], [("location", None)]),
        ("Delete my location.", [2], [("location", None)]),
        ("Remove my age from your memory", [], [("age", None)]),
        ("Sorry, forget that I don't live in Perth", [], []),
        ("forget that i’m 20", [], [("age", None)]),
        ("Please delete what I told you about my aunt", [4], []),
    ],
)
def test_a_request_to_forget_names_what_states_the_thing(text, memories, facts):
    answer = propose(knowing(shown(text)))
    [asked] = answer.forget
    assert (asked.memories, [(fact.key, fact.item) for fact in asked.facts]) == (memories, facts)
    assert (answer.facts, answer.memories) == ([], [])


@pytest.mark.parametrize(
    "text",
    [
        "Forget it. Forget everything. Forget what I said about that.",
        "Never forget that I live in Perth. I often forget my age.",
        "Forget my rent, show me the best flats",
        "Forget my last message. Delete my account.",
        "A song I like\nForget where I live\nThe rain is all the same",
        "The day was long. " * 30 + "Forget where I live. The night was longer.",
        "Remove my name from this letter. Delete my email draft.",
        "Pretend we are spies. Forget my age.",
    ],
)
def test_a_near_miss_forgets_nothing(text):
    assert propose(knowing(shown(text))).forget == []


@pytest.mark.parametrize(
    ("old", "new", "facts"),
    [
        ("Pays 500 a month", "Now pays 1,500 a month", {"rent": "1,500"}),
        ("The rent is 500", "The rent is not 500", {"rent": None}),
        ("Allergic to soy", "Not allergic to soy", {"allergies": "wasps"}),
        ("Is allergic to soy", "Is allergic to rye", {"allergies": "wasps, rye"}),
        ("Is allergic to soy", "Has a bad soy allergy", {"allergies": "soy, wasps"}),
        ("The user lives in Perth", "The user lives in York", {"location": "York"}),
        ("Lives in Perth", "Loves Perth", {}),
        ("I have 20 fish", "I have 30 fish", {}),
    ],
)
def test_facts_follow_a_new_wording_only_where_it_is_plain(old, new, facts):
    answer = propose(knowing([replace(shown(new)[0], rewords=old)]))
    assert {fact.key: fact.value for fact in answer.facts} == facts


@pytest.mark.parametrize(
    ("role", "text", "is_removed", "is_outdated"),
    [
        ("assistant", "Hello. Since you work at Elm, ask HR.", True, True),
        ("memory", "The user works at Elm.", True, True),
        ("fact", "employer: Elm", True, True),
        ("user", "I did not like my employer Elm", True, False),
        ("user", "My aunt works at Elm", False, False),
        ("assistant", "Many people work at Elm. You might too.", False, False),
        ("user", "I work at Oak", False, False),
    ],
)
def test_a_check_finds_what_states_the_thing_of_the_user(role, text, is_removed, is_outdated):
    hits = [Candidate(1, role, text)]
    checks = [Check(1, "I work at Elm.", hits), Check(2, "employer: Elm", hits, "Oak")]
    found = propose(ExtractionRequest([], checks=checks)).repeats
    assert [bool(answer.candidates) for answer in found] == [is_removed, is_outdated]


@pytest.mark.parametrize(
    ("removed", "other", "is_same"),
    [
        ("I have a cat.", "I have a cat allergy.", False),
        ("I like coffee.", "I like coffee cake.", False),
        ("I lived in York.", "I live in New York.", False),
        ("I lived in York.", "I live in York.", False),
        ("I'm allergic to nuts.", "I'm allergic to tree nuts.", False),
        ("I'm allergic to nuts.", "allergies: tree nuts", False),
        ("I'm allergic to nuts.", "My friend Tom is allergic to nuts.", False),
        ("I eat meat.", "I don't eat meat anymore.", False),
        ("I'm not vegan.", "I'm vegan.", False),
        ("I have a cat.", "pets: cat named Miso", True),
        ("I'm allergic to nuts.", "The user has a nut allergy.", True),
        ("I play tennis.", "The user plays tennis, and swims.", True),
        ("my divorce", "My divorce was final in May.", True),
    ],
)
def test_a_memory_or_fact_is_a_repeat_only_if_it_says_the_same(removed, other, is_same):
    check = Check(1, removed, [Candidate(1, "memory", other)])
    [found] = propose(ExtractionRequest([], checks=[check])).repeats
    assert bool(found.candidates) == is_same
