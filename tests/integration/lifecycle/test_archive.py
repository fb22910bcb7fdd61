"""Retention and the S3 archive. The sweep sees every user, so these have their own database."""

import json

import pytest

from tests.support.digests import DIGEST, TITLE, digests, give_digests
from tests.support.given import given, memory_path, tool_turn
from tests.support.notation import notation_extractor
from tests.support.transfer import export_pages, exported, import_pages
from twotier.core.extraction.job_run import JobRun
from twotier.errors import ArchiveUnavailable

OLD = "2020-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def database_url(postgres_server):
    return postgres_server.create_database()


@pytest.fixture
def app(make_app, s3):
    app = make_app(extractor=notation_extractor(), retention_days=30, **s3.create_bucket())
    app.sql("DROP SCHEMA IF EXISTS twotier CASCADE")
    app.services.migrate()
    app.archived = lambda: s3.objects(app.services.settings.archive_bucket)
    return app


@pytest.fixture
def ada(app):
    """Three old messages that only the archive has, and one new one that both have."""
    ada = app.user()
    for name in ("alpha", "bravo", "charlie"):
        ada.say(f"{name}=v", id=name, created_at=OLD)
    ada.say("delta=v", id="delta")
    app.work()
    assert app.archived() == {}, "nothing is archived on the way of a turn"
    sweep(app)
    return ada


def sweep(app):
    app.services.sweep.run(JobRun.lasting(120))
    app.work()


def archived_ids(app):
    pages = (json.loads(text) for text in app.archived().values())
    return sorted(record["id"] for page in pages for record in page["records"])


def break_s3(app, monkeypatch, method):
    def refuse(*_):
        raise ArchiveUnavailable("S3 is down.")

    monkeypatch.setattr(app.services.archive._bucket, method, refuse)


def let_leases_run_out(app):
    app.sql("UPDATE twotier.segments SET leased_until = NULL")


def test_old_messages_leave_postgres_and_what_they_taught_stays(app, ada):
    assert ada.transcript() == ada.window() == ["delta=v"]
    assert list(ada.facts()) == ["alpha", "bravo", "charlie", "delta"]
    assert archived_ids(app) == ["alpha", "bravo", "charlie", "delta"]

    ada.say("alpha=v", id="alpha")
    sweep(app)
    assert ada.transcript() == ["delta=v"], "a resend is still known"
    assert len(app.archived()) == 1
    assert app.services.sweep.run(JobRun.lasting(120)).queued == 0


def test_nothing_is_removed_before_it_is_extracted_and_archived(app, monkeypatch):
    ada = app.user()
    ada.say("old=v", created_at=OLD)
    app.queue.jobs.clear()
    app.services.retention.archive_and_expire(ada.key, JobRun.lasting(120))
    assert ada.transcript() == ["old=v"]

    ada.say("older=v", created_at=OLD)
    break_s3(app, monkeypatch, "put")
    with pytest.raises(ArchiveUnavailable):
        sweep(app)
    app.work()
    assert ada.transcript() == ["older=v"]

    monkeypatch.undo()
    let_leases_run_out(app)
    sweep(app)
    assert (ada.transcript(), len(archived_ids(app))) == ([], 2)


def test_nothing_is_removed_while_its_digest_is_due(app):
    ada = app.user()
    for name in ("alpha", "bravo"):
        ada.say(name, id=name, created_at=OLD)
    app.work()
    ada.delete("/v1/sessions/s/messages/bravo")

    app.services.retention.archive_and_expire(ada.key, JobRun.lasting(120))
    assert ada.transcript() == ["alpha"]

    sweep(app)
    assert ada.transcript() == []


def test_retention_works_without_an_archive(app, make_app):
    app = make_app(extractor=notation_extractor(), retention_days=30, window_messages=1)
    ada = app.user()
    ada.say("Wallabyton is nice", created_at=OLD)
    ada.say("city=Oslo", created_at=OLD)
    sweep(app)

    assert (app.traces_of("wallabyton"), ada.facts()) == ([], {"city": "Oslo"})


def test_a_title_and_digest_outlive_the_messages_until_one_of_those_is_deleted(app):
    ada, bo = app.user(), app.user()
    ada.say("hello", id="m", created_at=OLD)
    app.work()
    give_digests(ada)
    sweep(app)

    assert (ada.transcript(), ada.me()["sessions"]) == ([], 1)
    import_pages(bo, export_pages(ada))
    assert digests(ada) == digests(bo) == {"s": (TITLE, DIGEST)}

    ada.delete("/v1/sessions/s/messages/m")
    app.work()
    assert (ada.get("/v1/sessions")["sessions"], ada.me()["pending"]) == ([], 0)


@pytest.mark.parametrize("limit", [1, 200])
def test_an_export_includes_the_archive_once(app, ada, limit):
    messages = exported(ada, "message", limit)
    assert [record["id"] for record in messages] == ["alpha", "bravo", "charlie", "delta"]

    bo = app.user()
    import_pages(bo, export_pages(ada))
    assert bo.transcript() == ["alpha=v", "bravo=v", "charlie=v", "delta=v"]


def test_an_archived_object_can_be_imported_as_it_is(app, ada):
    assert import_pages(app.user(), map(json.loads, app.archived().values())) == 4


@pytest.mark.parametrize(
    ("target", "left"),
    [
        ("/v1/sessions/s/messages/bravo", ["alpha", "charlie", "delta"]),
        ("/v1/sessions/s/messages/delta", ["alpha", "bravo", "charlie"]),
        ("/v1/sessions/s/messages/bravo?and_later=true", ["alpha"]),
        ("/v1/sessions/s", []),
        ("/v1/me", []),
    ],
)
def test_deletes_reach_the_archive_before_they_return(app, ada, target, left):
    ada.delete(target)
    assert archived_ids(app) == list(ada.facts()) == left


def test_a_delete_that_s3_missed_says_so_and_is_finished_by_the_worker(app, ada, monkeypatch):
    break_s3(app, monkeypatch, "get")
    assert ada.delete("/v1/sessions/s/messages/bravo")["degraded"] == ["archive"]

    monkeypatch.undo()
    assert "bravo" not in str(exported(ada))
    app.work()
    assert "bravo" not in archived_ids(app)


def test_forget_is_unfinished_until_s3_has_answered(app, ada, monkeypatch):
    break_s3(app, monkeypatch, "delete")
    reply = ada.call("DELETE", "/v1/me")
    assert (reply.status, "not finished" in reply.body["detail"]) == (503, True)

    monkeypatch.undo()
    ada.delete("/v1/me")
    assert app.archived() == {}


def test_forget_does_not_claim_success_while_an_object_is_being_written(app, monkeypatch):
    ada, bucket, statuses = app.user(), app.services.archive._bucket, []
    put = bucket.put

    def forget_then_put(*arguments):
        statuses.append(ada.call("DELETE", "/v1/me").status)
        put(*arguments)

    monkeypatch.setattr(bucket, "put", forget_then_put)
    ada.say("hello")
    sweep(app)

    assert (statuses, app.archived()) == ([503], {})


@pytest.mark.parametrize("reply_is", ["archived only", "still stored"])
@pytest.mark.parametrize("source_is", ["archived only", "archived and stored"])
def test_a_withdrawn_message_stays_so_in_the_archive(app, make_app, source_is, reply_is):
    ada = app.user()
    source = {"role": "user", "content": "+avoids shellfish", "id": "m"}
    source |= {"created_at": OLD} if source_is == "archived only" else {}
    replies = tool_turn("no shellfish")
    if reply_is == source_is:
        replies = [reply | {"created_at": OLD} for reply in replies]
    ada.record("s", source, *replies, {"role": "user", "content": "I row", "created_at": OLD})
    app.work()
    sweep(app)

    ada.delete(memory_path(ada, "shellfish"))
    app.work()

    [page] = map(json.loads, app.archived().values())
    for pages in ([page], export_pages(ada)):
        restored = app.user()
        import_pages(restored, pages)
        assert (given(restored, "shellfish"), len(restored.transcript())) == ([], 5)
        assert given(restored, "I row")
