"""What the vendors' manuals warn of: a request's size, idle connections and empty polls."""

import time

import pytest

from twotier.adapters.aws.sqs import SqsQueue
from twotier.adapters.upstash import layout
from twotier.models.basics import microseconds, now
from twotier.models.messages import Message
from twotier.models.mirror import Snapshot, Window
from twotier.settings import Settings

# The longest message, in a character that JSON spells with six bytes.
HUGE = "a" + "\x01" * 99_999


def test_a_window_over_upstashs_10_mb_is_read_from_postgres(rig, faults, eve):
    eve = rig.new_app(window_messages=20).user(eve.id)
    eve.ok("PUT", "/v1/facts/name", {"value": "Eve"})
    for _ in range(3):
        assert eve.record("s", *[HUGE] * 6, keep="window")["degraded"] == []
    eve.record("s", "last", keep="window")

    trips = faults.upstash.round_trips
    context = eve.context("s")
    assert (context["degraded"], faults.upstash.round_trips - trips) == ([], 1)
    assert [m["content"][0] for m in context["messages"][-2:]] == ["a", "l"]
    with faults.postgres.failing(500):
        context = eve.context("s")
    assert (context["degraded"], context["facts"]) == (["recall", "window"], {"name": "Eve"})
    assert [message["content"] for message in context["messages"]] == ["last"]


def test_many_large_windows_are_written_in_several_requests(app, ada):
    said = [
        Message(id=str(n), role="user", content="a" * 99_000, created_at=now()) for n in range(20)
    ]
    version = microseconds(now())
    windows = [Window(name, version, said, 20) for name in "abcdef"]
    app.services.cache.write(ada.key, Snapshot(version, 0, windows))
    assert app.services.cache.read(ada.key, "f").window == windows[-1]
    app.services.cache.purge(ada.key, version)


def test_a_window_that_is_already_too_large_to_read_is_replaced(ada, upstash):
    ada.say("hello")
    key = layout.Keys("twotier", ada.key).window("s")
    upstash.command("LPUSH", key, "a" * 11_000_000)
    assert (ada.context("s")["degraded"], upstash.command("LLEN", key)) == ([], 2)


@pytest.mark.parametrize(
    ("pauses", "replaced"),
    [
        ([200, 200], []),
        ([300], ["postgres", "redis", "gemini", "anthropic", "sqs"]),
        ([200] * 10, ["postgres"]),
    ],
    ids=["in use", "idle", "old"],
)
def test_a_connection_is_not_used_once_it_may_have_been_dropped(
    rig, faults, monkeypatch, pauses, replaced
):
    """Only the wall clock moves, as when Lambda has kept the process frozen."""
    eve, clock = rig.new_app().user(), [time.time()]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    names = ["postgres", "redis", "gemini", "anthropic", "sqs"]
    chat = {"session_id": "s", "message": "Where is my kayak?"}
    assert eve.post("/v1/chat", **chat)["degraded"] == []
    before = {name: set(getattr(faults, name).links) for name in names}
    for pause in pauses:
        clock[0] += pause
        assert eve.post("/v1/chat", **chat)["degraded"] == []
    renewed = [name for name in names if getattr(faults, name).links - before[name]]
    # On a slow machine, httpx's own five seconds may pass too.
    assert renewed in (replaced, sorted({*replaced, "redis"}, key=names.index))


def test_redrive_is_not_stopped_by_an_empty_short_poll(sqs):
    jobs, dead = sqs.create_queues()
    for n in map(str, range(12)):
        sqs.call(
            "SendMessage", QueueUrl=dead, MessageBody=n, MessageGroupId=n, MessageDeduplicationId=n
        )
    urls = {"queue_url": jobs, "dead_letter_queue_url": dead, "aws_endpoint_url_sqs": sqs.url}
    assert SqsQueue(Settings(**urls, queue_timeout_seconds=10)).redrive(100) == 12
