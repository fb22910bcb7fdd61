"""The life of passages and their vectors."""

import pytest

from tests.support.indexed import SMALL_TALK, Indexed, services_on
from twotier.adapters.postgres.search.queries import nearest_memories
from twotier.adapters.postgres.search.vectors import (
    count_unembedded,
    prune_vectors,
    users_with_unembedded,
)


@pytest.fixture(scope="module")
def services(database_url, embedder):
    yield from services_on(database_url, embedder)


@pytest.fixture
def ada(services):
    return Indexed(services)


def index_rows(db, user_id):
    tables = ("passages", "postings", "collections", "spaces")
    count = "SELECT count(*) FROM twotier.{} WHERE user_id = %s"
    return {name: db.execute(count.format(name), [user_id]).fetchone()[0] for name in tables}


def is_waiting(db, user_id, model):
    return user_id in users_with_unembedded(db, model)


def test_what_awaits_a_vector_is_counted_by_text_and_carries_its_speaker(ada, services):
    ada.say("A long story. " * 200)
    ada.say("It rains.", name="Ada")
    assert (ada.run(count_unembedded, "m"), ada.run(is_waiting, "m")) == (2, True)
    [newest] = services.vectors.missing(ada.key, "m", 1)
    assert newest.text == "Ada: It rains."
    for _ in range(2):
        services.vectors.save(ada.key, "m", {newest.id: [1, 0]})
    assert ada.run(count_unembedded, "m") == 1
    ada.embed(lambda text: [1, 0], "m")
    assert (ada.run(count_unembedded, "m"), ada.run(is_waiting, "m")) == (0, False)


def test_vectors_of_two_models_live_side_by_side_and_are_never_compared(ada):
    ada.say("north")
    ada.say("south")
    ada.embed({"north": [1, 0], "south": [0, 1]}.get, "old")
    ada.embed({"north": [0, 1], "south": [1, 0]}.get, "new")
    ada.embed(lambda text: [1.0] * 3072, "wide")
    assert ada.found("?", model="old", vector=[1, 0]) == ["north", "south"]
    assert ada.found("?", model="new", vector=[1, 0]) == ["south", "north"]
    assert len(ada.found("?", model="wide", vector=[1.0] * 3072)) == 2
    assert ada.run(prune_vectors, "old") == 4
    assert [ada.run(count_unembedded, model) for model in ("old", "new")] == [0, 2]


def test_a_vector_is_not_saved_for_a_deleted_passage_or_for_another_users(ada, services):
    bo = Indexed(services)
    bo.say("Hello.")
    ada.say("Hello.")
    vectors = {passage.id: [1, 0] for passage in services.vectors.missing(ada.key, "m", 10)}
    services.vectors.save(bo.key, "m", vectors)
    ada.forget()
    ada.say("Hello again.")
    services.vectors.save(ada.key, "m", vectors)
    assert ada.run(index_rows)["spaces"] == bo.run(index_rows)["spaces"] == 0


@pytest.mark.parametrize("kept", [1, 60])
def test_deletes_leave_the_index_as_if_the_text_had_never_been_said(ada, kept):
    ada.say(*["Another cat."] * kept)
    ada.embed(lambda text: [1, 0], "m")
    before = ada.run(index_rows)
    ada.remember("Has a cat.", sources=ada.say("My cat is Miso. " * 100, "猫", session="s"))
    ada.embed(lambda text: [0, 1], "m")
    ada.erasures.apply(ada.key, ada.erasures.session("s"))
    ada.erase()
    assert ada.run(index_rows) == before
    totals = """SELECT passages, vectors, total::text FROM twotier.collections
                JOIN twotier.spaces USING (user_id) WHERE user_id = %s"""
    left = ada.run(lambda db, user_id: db.execute(totals, [user_id]).fetchone())
    assert left == (kept, kept, f"[{kept},0]")
    ada.forget()
    assert set(ada.run(index_rows).values()) == {0}


@pytest.mark.parametrize("embedded", [True, False])
def test_each_message_gets_its_nearest_current_memory(ada, services, embedded):
    ada.remember("Lives in Lisbon.")
    for text in ["Owns a kayak.", "Paddles a kayak.", "Repairs a kayak.", *SMALL_TALK]:
        ada.remember(text)
    ada.replace(ada.remember("Owns a kayak and sold nothing."))
    ada.say("I sold the kayak I owned.", "I am leaving Lisbon.")
    if embedded:
        ada.embed()

    def nearest(db, user_id):
        said = db.execute("SELECT id FROM twotier.messages WHERE user_id = %s", [user_id])
        ids = nearest_memories(db, ada.key, [row.id for row in said], services.embedder.name, 2)
        return db.execute("SELECT text FROM twotier.claims WHERE id = ANY(%s)", [ids]).fetchall()

    assert {row.text for row in ada.run(nearest)} == {"Owns a kayak.", "Lives in Lisbon."}
