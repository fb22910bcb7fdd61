"""A delete too large for its request: here a batch is two rows, and a request has time for one."""

import json

import pytest

from tests.support.digests import give_digests
from tests.support.given import assistant, given
from tests.support.notation import notation_extractor
from tests.support.transfer import export_pages, import_pages
from twotier.core.extraction.job_run import JobRun

WORD = "okapi"
SAID = [{"id": f"m{n}", "role": "user", "content": f"+saw {WORD} number {n}"} for n in range(12)]


@pytest.fixture
def app(make_app, postgres_server, monkeypatch):
    monkeypatch.setattr("twotier.adapters.postgres.lifecycle.detached._ROWS_AT_ONCE", 2)
    monkeypatch.setattr("twotier.core.lifecycle.eraser._REQUEST_SECONDS", 0)
    url = postgres_server.create_database()
    app = make_app(database_url=url, extractor=notation_extractor(), window_messages=4)
    app.services.migrate()
    return app


@pytest.fixture
def ada(app):
    """Has the word in all that a session can hold, and in messages that are still unread."""
    ada = app.user()
    ada.record("big", *SAID[:8], f"pet={WORD}", assistant(f"A fine {WORD}. " * 100))
    app.work()
    ada.record("big", *SAID[8:])
    ada.ok("PUT", "/v1/sessions/big/state", {"state": {"note": WORD}})
    give_digests(ada)
    app.queue.jobs.clear()
    app.services.extractor.requests.clear()
    return ada


def assert_unreadable(app, user):
    assert "messages" in app.traces_of(WORD)
    assert given(user, WORD) == []
    lists = ["sessions", "sessions/big/messages", "memories?history=true", "facts", "export"]
    answers = [user.get(f"/v1/{path}") for path in lists]
    answers += [user.context("big", WORD), user.context("other", "what did we discuss last time?")]
    assert not any(word in json.dumps(answers) for word in (WORD, "Quollhaven"))
    assert not set(app.traces_of(WORD)) & set(app.redis_keys(user))
    assert app.services.backlog.waiting(user.key, 50).messages == []


def rows_left(app):
    tables = app.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'twotier'")
    held = {name for (name,) in tables if app.sql(f"SELECT 1 FROM twotier.{name} LIMIT 1")}
    return held - {"users", "migrations", "baselines"}


def test_a_session_is_unreadable_at_once_and_its_id_is_free(app, ada):
    earlier = export_pages(ada)
    preview = ada.get("/v1/sessions/big/delete-preview")
    reply = ada.delete("/v1/sessions/big")
    assert (reply["messages"], preview["messages"], reply["degraded"]) == (14, 14, ["store"])
    assert_unreadable(app, ada)

    ada.record("big", SAID[-1])
    import_pages(ada, [page | {"records": page["records"][:15]} for page in earlier])
    ada.say("+a new start", session="big", id="m10")
    assert ada.transcript("big") == ["+a new start"]
    assert [hit["text"] for hit in ada.recall(f"{WORD} start")] == ["+a new start"]

    while ada.delete("/v1/sessions/unknown")["degraded"]:
        pass
    ada.record("big", SAID[-1])
    assert (ada.transcript("big"), app.traces_of(WORD)) == (["+a new start"], [])


def test_forget_is_unreadable_at_once_and_each_repeat_gets_further(app, ada):
    count = "SELECT count(*) FROM twotier.messages"
    assert ada.call("DELETE", "/v1/me").status == 503
    assert_unreadable(app, ada)
    assert app.services.backlog.users_with_work(app.services.embedder.name) == []
    assert app.sql(count) == [(12,)]
    assert ada.call("DELETE", "/v1/me").status == 503
    assert app.sql(count) == [(10,)]
    assert any(ada.call("DELETE", "/v1/me").status == 200 for _ in range(20))
    assert rows_left(app) == set()


def test_forget_waits_for_a_session_that_is_still_being_erased(app, ada):
    ada.delete("/v1/sessions/big")
    assert any(ada.call("DELETE", "/v1/me").status == 200 for _ in range(20))
    assert rows_left(app) == set()


def test_nothing_refers_to_a_user_by_a_foreign_key_since_forget_changes_their_id(app):
    assert not app.sql("SELECT 1 FROM pg_constraint WHERE confrelid = 'twotier.users'::regclass")


@pytest.mark.parametrize("path", ["/v1/me", "/v1/sessions/big"])
@pytest.mark.parametrize("job_is_lost", [False, True])
def test_the_worker_erases_the_rest_and_shows_it_to_no_model(app, ada, path, job_is_lost):
    ada.call("DELETE", path)
    assert app.services.vectors.missing(ada.key, "another model", 50) == []
    if job_is_lost:
        app.queue.jobs.clear()
        app.services.sweep.run(JobRun.lasting(120))
    app.work()
    assert app.services.extractor.requests == []
    assert rows_left(app) == (set() if path == "/v1/me" else {"tombstones"})
