"""Redis is capped, expires, costs little, and is never believed over Postgres."""

import pytest

from twotier.adapters.upstash.layout import Keys
from twotier.core.recording.recorder import new_turn
from twotier.models.basics import Caller
from twotier.models.messages import NewMessage


@pytest.fixture
def keys(ada):
    return Keys("twotier", ada.key)


def test_the_window_is_capped_and_each_write_renews_its_ttl(make_app, upstash):
    ada = make_app(window_messages=3, window_ttl_seconds=500).user()
    key = Keys("twotier", ada.key).window("s")
    ada.record("s", "1", "2")
    upstash.command("EXPIRE", key, 5)

    ada.record("s", "3", "4", "5")

    assert upstash.command("LLEN", key) == 3 + 1  # and the trailer
    assert upstash.command("TTL", key) > 400
    assert ada.window() == ["3", "4", "5"]


def test_a_turn_takes_two_round_trips_and_seven_commands(app, ada, upstash):
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})
    ada.record("s", *map(str, range(30)))
    trips, commands = upstash.round_trips, upstash.billed_commands

    ada.context("s", "hello")
    ada.record("s", "hello", {"role": "assistant", "content": "hi"})

    assert (upstash.round_trips - trips, upstash.billed_commands - commands) == (2, 7)


def test_even_a_first_turn_takes_two_round_trips_and_ten_commands(ada, upstash):
    trips, commands = upstash.round_trips, upstash.billed_commands
    ada.context("s", "hello")
    ada.say("hello")
    assert (upstash.round_trips - trips, upstash.billed_commands - commands) == (2, 10)


@pytest.mark.parametrize(
    "damage",
    [
        lambda keys: ["DEL", keys.window("s"), keys.facts],
        lambda keys: ["LPOP", keys.window("s")],
        lambda keys: ["RPOP", keys.window("s")],
        lambda keys: ["LSET", keys.window("s"), 0, "not json"],
        lambda keys: ["HDEL", keys.facts, "name"],
        lambda keys: ["HDEL", keys.facts, ".version"],
    ],
)
def test_a_missing_or_partial_value_is_rebuilt(app, ada, upstash, keys, damage):
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})
    ada.record("s", "one", "two")
    upstash.command(*damage(keys))

    context = ada.context("s")

    assert [m["content"] for m in context["messages"]] == ["one", "two"]
    assert (context["facts"], context["degraded"]) == ({"name": "Ada"}, [])
    held = app.services.cache.read(ada.key, "s")
    assert (len(held.window.messages), held.profile.values) == (2, {"name": "Ada"})


def test_a_write_that_redis_missed_is_noticed_by_the_next_read(app, ada):
    ada.say("one")
    turn = new_turn(Caller(ada.key, True), "s", [NewMessage(role="user", content="two")])
    app.services.transcripts.record(turn)

    assert ada.window() == ["one", "two"]


def test_an_expired_window_resumes_with_its_history_but_not_its_state(app, ada, upstash, keys):
    ada.say("one")
    ada.ok("PUT", "/v1/sessions/s/state", {"state": {"step": 2}})
    assert ada.context("s")["state"] == {"step": 2}
    upstash.command("DEL", keys.window("s"))
    app.sql(
        "UPDATE twotier.sessions s SET active_at = now() - interval '25 hours'"
        " FROM twotier.users u WHERE u.id = s.user_id AND u.key = %s",
        [ada.key],
    )

    ada.say("two")

    assert ada.window() == ["one", "two"]
    assert ada.context("s")["state"] is None


@pytest.mark.parametrize("target", ["/v1/me", "/v1/sessions/s", "/v1/sessions/s/messages/m"])
def test_writes_that_arrive_after_a_delete_are_refused(app, ada, target):
    services, caller = app.services, Caller(ada.key, True)
    ada.say("earlier")
    turn = new_turn(caller, "s", [NewMessage(id="m", role="user", content="I live in Quokkaville")])
    append = services.transcripts.record(turn)
    app.work()
    snapshot = services.snapshots.read(ada.key, ["s"])
    assert snapshot.profile.values == {"location": "Quokkaville"}

    ada.delete(target)
    services.cache.append(ada.key, append)
    services.cache.write(ada.key, snapshot)
    services.cache.append_unstored(turn)

    assert app.traces_of("quokkavill") == []


def test_an_older_snapshot_never_replaces_a_newer_value(app, ada):
    ada.ok("PUT", "/v1/facts/city", {"value": "Oslo"})
    ada.say("one")
    old = app.services.snapshots.read(ada.key, ["s"])
    ada.ok("PUT", "/v1/facts/city", {"value": "Bergen"})
    ada.say("two")

    app.services.cache.write(ada.key, old)

    held = app.services.cache.read(ada.key, "s")
    assert (held.profile.values, len(held.window.messages)) == ({"city": "Bergen"}, 2)
