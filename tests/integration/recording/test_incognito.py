"""`keep: "window"`: shown in its own session, nowhere else, and gone when the window expires."""

from datetime import timedelta

import pytest

from tests.support.notation import notation_extractor
from tests.support.recording_embedder import RecordingEmbedder
from tests.support.transfer import export_pages, exported
from twotier.core.extraction.job_run import JobRun
from twotier.core.recording.recorder import new_turn
from twotier.models.basics import Caller
from twotier.models.messages import NewMessage


@pytest.fixture
def app(make_app, postgres_server, embedder, s3):
    """On a database of its own, since a sweep is for every user."""
    app = make_app(
        database_url=postgres_server.create_database(),
        extractor=notation_extractor(),
        embedder=RecordingEmbedder(embedder),
        window_messages=4,
        **s3.create_bucket(),
    )
    app.services.migrate()
    app.archived = lambda: s3.objects(app.services.settings.archive_bucket)
    return app


def sweep(app):
    app.services.sweep.run(JobRun.lasting(120))
    app.work()


def expire(app):
    app.sql("UPDATE twotier.sessions SET active_at = active_at - interval '25 hours'")


def ride(user, session, text, keep="all", hours_ago=0, **more):
    """Acknowledges a turn as if Postgres were down, and gives what delivers its job."""
    said = [NewMessage(id=more.pop("id", None), role="user", content=text)]
    turn = new_turn(Caller(user.key, True), session, said, keep, **more)
    turn = turn.model_copy(update={"received_at": turn.received_at - timedelta(hours=hours_ago)})
    user.app.services.recorder.enqueue(turn)
    job = user.app.queue.jobs.pop()
    return lambda: (user.app.queue.jobs.append(job), user.app.work())


def assert_private(app, user):
    """Each test's secrets hold the word "quokka"."""
    sweep(app)
    seen = [
        user.recall("quokka"),
        user.context("elsewhere", "What did I say last time about the quokka?"),
        user.get("/v1/sessions"),
        exported(user),
        app.archived(),
    ]
    assert "quokka" not in str(seen)


def test_an_incognito_session_reads_memory_and_adds_nothing_to_it(app, ada):
    ada.say("city=Oslo", session="plain")
    ada.ok("PUT", "/v1/sessions/quokka-chat/state", {"state": {"step": "quokka"}})
    said = [{"id": f"m{n}", "role": "user", "content": f"pet=quokka{n}"} for n in range(6)]
    ada.record("quokka-chat", said[0], keep="window", metadata={"about": "quokka"})
    ada.record("quokka-chat", *said)
    ada.record("quokka-chat", said[5] | {"content": "pet=quokka9"}, replace=True)
    ada.post("/v1/chat", session_id="quokka-chat", message="Thanks!")
    list(app.services.reindex.fill(1))
    ada.say("job=pilot", session="plain")
    sweep(app)

    assert "quokka" not in str([app.services.extractor.requests, app.services.embedder.sent])
    assert_private(app, ada)
    context = ada.context("quokka-chat")
    assert [m["content"] for m in context["messages"]][:3] == [
        "pet=quokka4",
        "pet=quokka9",
        "Thanks!",
    ]
    assert context["facts"] == {"city": "Oslo", "job": "pilot"}
    session = ada.get("/v1/sessions/quokka-chat")
    assert (session["incognito"], session["title"], ada.me()["pending"]) == (True, None, 0)

    refused = ada.call("POST", "/v1/sessions/plain/messages", {"messages": said, "keep": "window"})
    assert (refused.status, refused.body["detail"][:5]) == (409, "keep:")
    other = app.user()
    other.say("Hello.", session="quokka-chat")
    assert ada.call("POST", "/v1/import", export_pages(other)[0]).status == 409
    other.delete("/v1/me")
    app.work()

    expire(app)
    app.services.sweep.run(JobRun.lasting(120))
    assert app.traces_of("quokka") == []
    assert ada.transcript("plain") == ["city=Oslo", "job=pilot"]

    # The id starts afresh, even ahead of the sweep.
    ada.record("again", "pet=quokka", keep="window")
    expire(app)
    ada.say("pet=cat", session="again")
    app.work()
    assert (ada.window("again"), ada.facts()["pet"]) == (["pet=cat"], "cat")
    assert app.traces_of("quokka") == []


def test_a_turn_in_the_queue_counts_as_of_when_it_was_received(app, ada):
    # An incognito first turn is overtaken by one that leaves `keep` out.
    deliver = ride(ada, "overtaken", "a=quokka", "window")
    ada.record("overtaken", "b=quokka", "+feeds a quokka")
    sweep(app)
    deliver()
    ada.say("c=quokka", session="overtaken")
    assert ada.window("overtaken") == ["a=quokka", "b=quokka", "+feeds a quokka", "c=quokka"]

    # It is too late for a 409, so the message alone is incognito, and so is an edit of it.
    ada.say("d=kept", session="plain")
    ride(ada, "plain", "e=quokka", "window", id="e")()
    ada.record("plain", {"id": "e", "role": "user", "content": "f=quokka"}, replace=True)
    ada.say("g=kept", session="plain")
    assert ada.window("plain") == ["d=kept", "f=quokka", "g=kept"]

    # An ordinary first turn is overtaken by an incognito one.
    deliver = ride(ada, "mixed", "h=kept")
    ada.record("mixed", "i=quokka", keep="window")
    deliver()
    ride(ada, "mixed", "j=quokka")()
    ride(ada, "mixed", "l=quokka", agent="another")()  # it is moved to a session of its own

    assert_private(app, ada)
    expire(app)
    sweep(app)
    assert app.traces_of("quokka") == []
    assert ada.facts() == dict.fromkeys("dgh", "kept")
    assert (ada.window("plain"), ada.window("mixed")) == (["d=kept", "g=kept"], ["h=kept"])

    # A turn outlives its session in the queue.
    ride(ada, "overtaken", "k=quokka", hours_ago=2)()
    assert ada.window("overtaken") == ["k=quokka"]
    assert_private(app, ada)
