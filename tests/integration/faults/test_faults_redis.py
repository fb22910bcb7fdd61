"""Redis is down, flushed or late. Postgres stands in, and Redis is put right afterwards."""

import pytest

from tests.support.faults import DROP_REPLY, HANG, OUTAGES, REFUSE
from tests.support.rig import mirrored


@pytest.fixture
def eve(rig, eve):
    eve.say("one", id="1")
    rig.finish_work()
    return eve


@pytest.mark.parametrize("fault", [*OUTAGES, DROP_REPLY])
def test_without_redis_postgres_gives_window_and_facts_and_redis_catches_up(
    rig, faults, eve, fault
):
    eve = rig.impatient(eve, "redis") if fault == HANG else eve
    with faults.redis.failing(fault):
        assert eve.record("s", "two")["degraded"] == ["window"]
        context = eve.context("s")
    assert [message["content"] for message in context["messages"]] == ["one", "two"]
    assert (context["facts"], context["degraded"]) == ({"latest": "one"}, ["facts", "window"])
    rig.finish_work()
    assert mirrored(faults, eve.key) == (["one", "two"], {"latest": "two"})


def test_without_redis_the_chat_answers(faults, eve):
    with faults.redis.failing(REFUSE):
        answer = eve.post("/v1/chat", session_id="s", message="two")
    assert (answer["reply"], answer["degraded"]) == ("You said: two", ["facts", "window"])


def test_a_flush_costs_nothing_and_the_next_read_fills_redis_again(faults, eve):
    faults.flush_redis()
    context = eve.context("s")
    assert (context["facts"], context["degraded"]) == ({"latest": "one"}, [])
    assert mirrored(faults, eve.key) == (["one"], {"latest": "one"})


def test_a_write_after_a_flush_restores_the_whole_window(faults, eve):
    faults.flush_redis()
    assert eve.record("s", "two")["degraded"] == []
    assert mirrored(faults, eve.key)[0] == ["one", "two"]


@pytest.mark.parametrize(
    ("method", "path", "body", "after"),
    [
        ("PUT", "/v1/facts/latest", {"value": "set"}, (["one"], {"latest": "set"})),
        ("DELETE", "/v1/facts/latest", None, (["one"], {})),
        ("DELETE", "/v1/sessions/s/messages/1", None, ([], {})),
        ("DELETE", "/v1/sessions/s", None, ([], {})),
    ],
)
def test_an_edit_that_redis_missed_is_named_and_repaired(
    rig, faults, eve, method, path, body, after
):
    with faults.redis.failing(REFUSE):
        assert "facts" in eve.ok(method, path, body)["degraded"]
        assert rig.work() == 1
    assert mirrored(faults, eve.key) == (["one"], {"latest": "one"})
    rig.finish_work()
    assert mirrored(faults, eve.key) == after


def test_what_the_worker_learned_without_redis_reaches_it_later(rig, faults, eve):
    eve.say("two")
    with faults.redis.failing(500):
        assert rig.work() == 1
    rig.finish_work()
    assert mirrored(faults, eve.key)[1] == {"latest": "two"}


def test_the_sweep_repairs_redis_if_the_job_was_lost_too(rig, faults, eve):
    with faults.redis.failing(REFUSE), faults.sqs.failing(REFUSE):
        assert eve.record("s", "two", keep="transcript")["degraded"] == ["queue", "window"]
    rig.catch_up()
    assert mirrored(faults, eve.key)[0] == ["one", "two"]


def test_the_job_repairs_redis_if_postgres_went_down_before_it_was_marked(rig, faults, eve):
    with faults.redis.failing(REFUSE), faults.postgres.failing(REFUSE, b"stale_version = version"):
        assert eve.record("s", "two")["degraded"] == ["window"]
    rig.finish_work()
    assert mirrored(faults, eve.key)[0] == ["one", "two"]


def test_a_write_whose_reply_was_lost_is_not_shown_twice(faults, eve):
    faults.redis.fail(DROP_REPLY, times=1)
    assert eve.record("s", "two")["degraded"] == []
    assert mirrored(faults, eve.key)[0] == ["one", "two"]


def test_a_write_that_arrives_after_a_later_one_changes_nothing(rig, faults, eve):
    slow = rig.new_app().user(eve.id)
    with rig.held(faults.redis.hold(b"two"), lambda: slow.say("two")):
        eve.say("three")
    assert mirrored(faults, eve.key)[0] == ["one", "two", "three"]


def test_a_riding_turn_that_reaches_redis_after_it_was_stored_is_not_added_again(rig, faults, eve):
    faults.postgres.fail(REFUSE)
    with rig.held(faults.redis.hold(b"two"), lambda: eve.say("two")):
        faults.postgres.heal()
        rig.finish_work()
    assert mirrored(faults, eve.key)[0] == ["one", "two"]
