"""The search behind a context."""

from datetime import timedelta

import pytest

from tests.support.indexed import SMALL_TALK, Indexed, services_on
from twotier.adapters.postgres.search.queries import PostgresSearch
from twotier.models.basics import now
from twotier.models.recall import SearchResult


@pytest.fixture(scope="module")
def services(database_url, embedder):
    yield from services_on(database_url, embedder)


@pytest.fixture
def ada(services):
    return Indexed(services)


def test_an_unknown_user_has_an_empty_result(ada):
    assert ada.search_for_context("tea", "s") == SearchResult()


def test_a_vague_query_may_have_a_vector_with_a_tiny_part(ada, embedder):
    ada.say("My kayak has a cracked hull.")
    ada.say("I might go out in the kayak.", session="s")
    ada.embed()
    vague = "what about that one?"
    vector = [2**-24, *embedder.embed_query(vague, 1)[1:]]  # the least that a half can hold
    assert ada.found_for_context(vague, "s", vector=vector) == ["My kayak has a cracked hull."]


def test_the_window_is_left_out_and_what_has_left_it_is_not(ada):
    ada.say(*(f"tea {n}" for n in range(6)), session="s")
    assert sorted(ada.found_for_context("tea", "s")) == ["tea 0", "tea 1"]
    assert len(ada.found_for_context("tea", "another")) == 6


def test_a_memory_is_left_out_only_if_the_window_says_it_all(ada):
    here = ada.say("Hello.", session="s", at=now() - timedelta(days=2))
    ada.remember("Tea from the window.", sources=here)
    ada.remember("Tea from two places.", sources=here + ada.say("Hi."))
    ada.remember("Tea that has ended.", sources=here, ends_at=now() - timedelta(days=1))
    ada.remember("Tea saved directly.")
    assert sorted(ada.found_for_context("tea", "s", kinds=["memory"])) == [
        "Tea from two places.",
        "Tea saved directly.",
        "Tea that has ended.",
    ]


def test_what_is_plainly_irrelevant_is_left_out(ada):
    ada.say("I'm vegetarian.", *SMALL_TALK)
    ada.embed()
    kept = ada.found_for_context("Suggest a dinner place for me.")
    assert kept[0] == "I'm vegetarian."
    assert len(kept) <= 3
    assert ada.found_for_context("How do volcanoes erupt?") == []


def test_a_model_that_finds_everything_similar_is_judged_by_the_users_mean(ada):
    ada.say("near", *["far", "farther"] * 5)
    vectors = {"near": [0.95, 0.31], "far": [0.55, 0.84], "farther": [0.54, 0.84]}
    ada.embed(vectors.get, "high")
    assert ada.found_for_context("query", model="high", vector=[1, 0]) == ["near"]


def test_a_set_floor_replaces_the_default(ada, services):
    ada.say("I'm vegetarian.", "The garage door squeaks.")
    ada.embed()

    def count(floor):
        search = PostgresSearch(services.database, min_similarity=floor, timeout_seconds=30)
        return len(
            search.search(ada.key, ada.query("Suggest a dinner place.", for_context=True)).hits
        )

    assert [count(-1), count(None), count(0.9)] == [2, 1, 0]


@pytest.mark.parametrize("embedded", [True, False])
def test_the_conversation_speaks_for_a_vague_query_but_not_for_a_specific_one(ada, embedded):
    ada.say("My kayak has a cracked hull.")
    ada.say("My sister lives in Oslo.")
    ada.say(*SMALL_TALK)
    ada.say("I might go out in the kayak.", "Is the kayak ready for the lake?", session="s")
    if embedded:
        ada.embed()
    for vague in ("what about that one?", "", "is it safe?"):
        assert ada.found_for_context(vague, "s")[0] == "My kayak has a cracked hull."
    assert ada.found_for_context("Where does my sister live?", "s") == ["My sister lives in Oslo."]


def test_it_brings_the_users_latest_unread_words_from_other_sessions(ada):
    ada.say(*(f"note {n}" for n in range(11)), "long " * 500)
    ada.say("Noted.", role="assistant")
    ada.say("Here.", session="s")
    found = ada.search_for_context("", "s")
    assert [hit.text for hit in found.unread] == [
        "long " * 140,
        *(f"note {n}" for n in range(10, -1, -1)),
    ]
    assert found.window_version > 0
