"""Postgres is down or waking. Redis gives the context, and the queue keeps the turn."""

import socket

import pytest

from tests.support.faults import DROP_REPLY, HANG, OUTAGES, REFUSE
from tests.support.rig import mirrored
from tests.support.stack import eventually

TWO = {"id": "2", "role": "user", "content": "two"}


@pytest.fixture
def eve(rig, eve):
    eve.say("one", id="1")
    rig.finish_work()
    return eve


def texts(context):
    return [message["content"] for message in context["messages"]]


@pytest.mark.parametrize("fault", OUTAGES)
def test_without_postgres_redis_gives_the_context_and_the_turn_rides(rig, faults, eve, fault):
    caller = rig.impatient(eve, "store", "recall") if fault == HANG else eve
    with faults.postgres.failing(fault):
        assert caller.record("s", TWO)["degraded"] == ["store"]
        assert caller.record("s", TWO, "three")["degraded"] == ["store"]
        context = caller.context("s", "one")
        assert caller.get("/v1/facts") == {"facts": {"latest": "one"}, "degraded": ["store"]}
    assert texts(context) == ["one", "two", "three"]
    assert (context["facts"], context["degraded"]) == ({"latest": "one"}, ["recall"])
    rig.finish_work()
    assert eve.transcript() == ["one", "two", "three"]
    assert mirrored(faults, eve.key) == (["one", "two", "three"], {"latest": "three"})


def test_a_port_that_nothing_listens_on_is_an_outage_too(rig, eve):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"postgresql://twotier@127.0.0.1:{unused.getsockname()[1]}/postgres"
        assert rig.new_app(url).user(eve.id).record("s", TWO)["degraded"] == ["store"]
    rig.finish_work()
    assert eve.transcript() == ["one", "two"]


def test_a_waking_postgres_holds_up_no_context_and_serves_a_later_one(rig, faults, eve):
    caller = rig.impatient(eve, "recall")
    waking = faults.postgres.hold()
    context = caller.context("s", "one")
    assert (texts(context), context["degraded"]) == (["one"], ["recall"])
    waking.open()
    eventually(lambda: caller.context("s", "one")["degraded"] == [])


def test_without_postgres_the_chat_answers_once_and_both_messages_are_stored(rig, faults, eve):
    asked = {"session_id": "s", "message": "two", "message_id": "q"}
    with faults.postgres.failing(REFUSE):
        first = eve.post("/v1/chat", **asked)
        calls = len(faults.claude.requests)
        again = eve.post("/v1/chat", **asked)
    assert (first["reply"], first["degraded"]) == ("You said: two", ["recall", "store"])
    assert (again["reply"], len(faults.claude.requests)) == (first["reply"], calls)
    rig.finish_work()
    assert eve.transcript() == ["one", "two", "You said: two"]


def test_a_window_that_cannot_be_checked_for_gaps_is_named(faults, eve):
    faults.flush_redis()
    with faults.postgres.failing(REFUSE):
        eve.record("s", TWO)
        context = eve.context("s")
    assert (texts(context), context["degraded"]) == (["two"], ["facts", "recall", "window"])


def test_with_no_store_and_no_embedder_a_context_is_empty_and_says_so(faults, eve):
    for proxy in (faults.postgres, faults.redis, faults.gemini):
        proxy.fail(REFUSE)
    assert eve.context("s", "one")["degraded"] == ["embedding", "facts", "recall", "window"]
    assert eve.record("s", TWO)["degraded"] == ["store", "window"]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/v1/recall", {"query": "one"}),
        ("GET", "/v1/sessions/s/messages", None),
        ("PUT", "/v1/facts/city", {"value": "Porto"}),
        ("DELETE", "/v1/sessions/s", None),
    ],
)
def test_what_only_postgres_can_answer_is_a_503(faults, eve, method, path, body):
    with faults.postgres.failing(REFUSE):
        reply = eve.call(method, path, body)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "2")


def test_a_riding_turn_keeps_its_place_even_as_a_dead_letter(rig, faults, eve):
    with faults.postgres.failing(REFUSE):
        eve.say("two")
        rig.work_until_dead()
    eve.say("three")
    rig.catch_up()
    assert eve.transcript() == mirrored(faults, eve.key)[0] == ["one", "two", "three"]
    assert eve.facts() == {"latest": "three"}


@pytest.mark.parametrize("times", [1, 2])
def test_a_commit_whose_reply_was_lost_stores_the_turn_once(rig, faults, eve, times):
    faults.postgres.fail(DROP_REPLY, b"COMMIT", times)
    eve.say("two")
    faults.postgres.heal()
    rig.finish_work()
    assert eve.transcript() == mirrored(faults, eve.key)[0] == ["one", "two"]


def test_a_delete_whose_commit_went_unconfirmed_still_reports_what_it_did(faults, eve):
    [memory] = eve.get("/v1/memories")["memories"]
    faults.postgres.fail(DROP_REPLY, b"COMMIT", times=1)
    assert eve.delete(f"/v1/memories/{memory['id']}")["memories"] == 1
    faults.postgres.fail(DROP_REPLY, b"COMMIT", times=1)
    assert eve.delete("/v1/me")["messages"] == 1


def test_a_delete_that_was_committed_behind_a_503_still_reaches_redis(rig, faults, eve):
    gate = faults.postgres.hold(b"COMMIT", after=True)
    with rig.held(gate, lambda: eve.call("DELETE", "/v1/sessions/s")) as deleting:
        faults.postgres.fail(REFUSE)
        faults.postgres.kill_connections()
        assert deleting.result().status == 503
    faults.heal()
    rig.finish_work()
    assert mirrored(faults, eve.key) == ([], {})
