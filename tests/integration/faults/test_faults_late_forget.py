"""A forget that Postgres missed, and that nobody repeats, is made up for by the worker."""

import pytest

from tests.support.faults import REFUSE
from tests.support.rig import mirrored
from tests.support.transfer import export_pages, import_pages

WORD = "zebu"


@pytest.fixture
def eve(rig, faults, eve):
    """Has the word everywhere, also in a riding turn, and has then asked to be forgotten."""
    eve.record("s", *(f"{WORD} number {n}" for n in range(6)))
    eve.say(f"A {WORD} to edit", session="edited", id="e")
    for session in ("s", WORD):
        eve.ok("PUT", f"/v1/sessions/{session}/state", {"state": {"note": WORD}})
    eve.ok("PUT", "/v1/facts/pet", {"value": WORD})
    rig.catch_up()
    with faults.postgres.failing(REFUSE):
        eve.say(f"A riding {WORD}")
        assert eve.call("DELETE", "/v1/me").status == 503
    return eve


def test_the_worker_finishes_it(rig, faults, eve):
    rig.finish_work()
    assert not faults.traces_of(WORD)
    assert faults.belongings_of(eve.key) == {"redis fence": 1}


def test_a_turn_that_rides_behind_it_is_kept(rig, faults, eve):
    with faults.postgres.failing(REFUSE):
        eve.say("A new life")
    rig.finish_work()
    assert (eve.transcript(), faults.traces_of(WORD)) == (["A new life"], set())


def test_whatever_was_stored_after_the_request_is_kept(rig, faults, eve):
    with faults.postgres.failing(REFUSE):
        rig.work_until_dead()
    eve.say("A new life")
    eve.record("edited", {"id": "e", "role": "user", "content": "An edit"}, replace=True)
    eve.ok("PUT", "/v1/sessions/edited/state", {"state": {"step": 2}})
    eve.ok("PUT", "/v1/facts/city", {"value": "Bergen"})
    eve.post("/v1/memories", memories=[{"text": "Has a kayak"}])
    rig.catch_up()
    assert not faults.traces_of(WORD)
    assert mirrored(faults, eve.key)[0] == eve.transcript() == ["A new life"]
    assert (eve.transcript("edited"), eve.context("edited")["state"]) == (["An edit"], {"step": 2})
    assert eve.facts()["city"] == "Bergen"
    assert {"Has a kayak", "Said: A new life"} <= set(eve.memories())
    assert "A new life" in [hit["text"] for hit in eve.recall("life")]
    assert (eve.me()["messages"], eve.me()["pending"]) == (2, 0)


def test_it_does_not_touch_a_fresh_start_after_a_forget_that_was_repeated(rig, faults, eve):
    eve.delete("/v1/me")
    eve.say("A new life")
    rig.finish_work()
    assert (eve.transcript(), faults.traces_of(WORD)) == (["A new life"], set())


def test_it_gives_way_to_an_import(rig, eve):
    other = rig.app.user()
    other.say("Brought along", session="new", created_at="2020-01-01T00:00:00Z")
    import_pages(eve, export_pages(other))
    rig.finish_work()
    assert eve.transcript("new") == ["Brought along"]
