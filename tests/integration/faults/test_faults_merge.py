"""A merge that is cut off at each of its steps in turn, and merges that meet."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, takewhile
from unittest.mock import patch

import psycopg
import pytest

from tests.support.merging import index_faults, merge
from tests.support.notation import notation_extractor
from tests.support.transfer import exported
from twotier.adapters.postgres.merging import authors, reindexing
from twotier.core.extraction.job_run import JobRun
from twotier.core.lifecycle import eraser
from twotier.errors import ArchiveUnavailable, CacheUnavailable, StoreUnavailable, Unavailable

OLD = "2020-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def database_url(postgres_server):
    return postgres_server.create_database()


class Bucket:
    """S3 in a dict, so that it can be put back dozens of times."""

    def __init__(self):
        self.objects = {}

    def put(self, user, name, records):
        self.objects[user, name] = records

    def get(self, user, name):
        return self.objects[user, name]

    def delete(self, user, names):
        for name in names:
            self.objects.pop((user, name), None)

    def names(self, user):
        return [name for owner, name in self.objects if owner == user]


@pytest.fixture
def app(make_app):
    app = make_app(extractor=notation_extractor(), retention_days=30, archive_bucket="unused")
    app.sql("DROP SCHEMA IF EXISTS twotier CASCADE")
    app.services.migrate()
    app.bucket = app.services.archive._bucket = Bucket()
    return app


def history(app):
    ada, guest = app.user(), app.user()
    team = app.group(author=guest)
    old = {"role": "user", "content": "+Guestmark of old", "created_at": OLD}
    ada.say("city=Adamark")
    guest.record("s", old, "city=Guestmark", {"role": "user", "content": "regret", "id": "m"})
    team.say("Guestmark in the team")
    guest.delete("/v1/sessions/s/messages/m")
    app.work()
    app.services.retention.archive_and_expire(guest.key, JobRun.lasting(60))
    return ada, guest, team


@contextmanager
def down_from(app, step):
    """From that call on, no store and no queue answers. Gives a list of the refusals."""
    calls, refused = count(), []

    def failing(call, error):
        def attempt(*args, **more):
            if next(calls) < step:
                return call(*args, **more)
            refused.append(error)
            app.queue.is_down = True
            raise error("It is down.")

        return attempt

    stores = (
        (app.services.database, StoreUnavailable, ["run"]),
        (app.services.cache, CacheUnavailable, ["purge", "write"]),
        (app.bucket, ArchiveUnavailable, ["put", "get", "delete", "names"]),
    )
    with ExitStack() as stack:
        for store, error, names in stores:
            for name in names:
                stack.enter_context(patch.object(store, name, failing(getattr(store, name), error)))
        yield refused
    app.queue.is_down = False
    app.services.database.run(
        lambda db: db.execute("UPDATE twotier.segments SET leased_until = NULL")
    )


STAGE = """
    SELECT ARRAY(SELECT stale_version IS NULL FROM twotier.users ORDER BY key),
        ARRAY(SELECT passages FROM twotier.collections ORDER BY user_id),
        ARRAY(SELECT (former_key, is_copied)::text FROM twotier.segments),
        ARRAY(SELECT author FROM twotier.messages WHERE author IS NOT NULL),
        ARRAY(SELECT (next_session, is_indexed, ended_version > 0)::text FROM twotier.merges)
"""


def saved(app, users):
    """Gives a function that puts every store back, which is quicker than another history."""
    tables = app.sql(
        """
        SELECT table_name, string_agg(quote_ident(column_name), ', ')
        FROM information_schema.columns JOIN pg_tables
            ON (schemaname, tablename) = (table_schema, table_name)
        WHERE table_schema = 'twotier' AND is_generated = 'NEVER' GROUP BY 1
        """
    )
    app.sql("DROP SCHEMA IF EXISTS saved CASCADE; CREATE SCHEMA saved")
    app.sql(";".join(f"CREATE TABLE saved.{t} AS SELECT {c} FROM twotier.{t}" for t, c in tables))
    refill = "SET LOCAL session_replication_role = replica;" + ";".join(
        f"DELETE FROM twotier.{t};"
        f"INSERT INTO twotier.{t} ({c}) OVERRIDING SYSTEM VALUE TABLE saved.{t}"
        for t, c in tables
    )
    objects = dict(app.bucket.objects)

    def restore():
        app.services.database.transact(lambda db: db.execute(refill))
        app.bucket.objects = dict(objects)
        app.queue.jobs.clear()
        for user in users:
            app.upstash.command("DEL", "none", *app.redis_keys(user))
            app.services.mirror.restore(user.key, "s")

    return restore


def traces(app):
    """Like `app.traces_of`, over one connection."""
    with psycopg.connect(app.services.settings.require("database_url")) as db:

        def sql(query, values=None):
            return db.execute(query, values).fetchall()

        with patch.object(app, "sql", sql):
            return app.traces_of("guestmark")


def messages(user):
    return sorted(r["content"] for r in exported(user, "message") if not r.get("group"))


ALL = ["+Guestmark of old", "city=Adamark", "city=Guestmark"]


def test_cut_off_at_any_step_a_repeat_finishes_it_and_a_forget_leaves_nothing(app):
    ada, guest, team = users = history(app)
    restore, stages = saved(app, users), []

    def cut_off(step):
        restore()
        with down_from(app, step) as refused:
            reply = ada.call("POST", "/v1/merge", {"from_user_id": guest.id})
        assert not refused or "send it again" in str(reply.body) or reply.body["degraded"]
        return refused

    for step in takewhile(cut_off, count()):
        stage = app.sql(STAGE), [owner for owner, _ in app.bucket.objects], app.redis_keys(guest)
        if stage not in stages:  # a step that only reads leaves what the one before it left
            stages.append(stage)
            check_repeat(app, ada, guest, team)
            for one, other in ((ada, guest), (guest, ada)):
                cut_off(step)
                check_forget(app, one, other)
    assert len(stages) >= 10


def check_repeat(app, ada, guest, team):
    assert sorted(messages(ada) + messages(guest)) == ALL
    is_over = app.sql(
        "SELECT 1 FROM twotier.merges WHERE guest_key = %s AND ended_version > 0", [guest.key]
    )
    writer = ada if is_over else guest
    session = merge(ada, guest)["renamed"]["s"] if is_over else "s"
    writer.record(session, "meanwhile", {"role": "user", "content": "regret", "id": "m"})
    writer.ok("PUT", "/v1/facts/pet", {"value": "cat"})

    session = merge(ada, guest)["renamed"]["s"]

    assert (messages(ada), exported(guest)) == ([*ALL, "meanwhile"], [])
    assert ada.window(session) == ["city=Guestmark", "meanwhile"]
    assert ada.context("s")["facts"] == {"city": "Guestmark", "pet": "cat"}
    assert guest.window() == app.bucket.names(guest.key) == index_faults(app, ada) == []
    [name] = app.bucket.names(ada.key)
    assert {record.session_id for record in app.bucket.get(ada.key, name)} == {session}
    assert [r["author"] for r in exported(team, "message")] == [ada.key]


def check_forget(app, one, other):
    kept = messages(other)

    one.delete("/v1/me")
    app.queue.jobs.clear()

    assert exported(one) == one.window() == app.bucket.names(one.key) == []
    assert messages(other) == kept
    if not kept:
        assert not traces(app)
        assert not app.bucket.objects
    other.delete("/v1/me")
    assert (traces(app), app.bucket.objects) == ([], {})
    tables = ("merges", "tombstones", "segments", "spaces", "detached")
    assert not app.sql(" UNION ".join(f"SELECT '{t}' FROM twotier.{t}" for t in tables))


def test_with_no_time_each_request_gets_further_and_the_sweep_finishes_too(app, monkeypatch):
    monkeypatch.setattr(eraser, "_REQUEST_SECONDS", 0)
    monkeypatch.setattr(reindexing, "_MESSAGES_AT_ONCE", 1)
    monkeypatch.setattr(reindexing, "_PASSAGES_AT_ONCE", 1)
    monkeypatch.setattr(authors, "_ROWS_AT_ONCE", 1)

    def attempt(ada, guest):
        return ada.call("POST", "/v1/merge", {"from_user_id": guest.id}).status

    ada, guest, _ = history(app)
    guest.say("Long. " * 1000, "long")
    app.work()
    statuses = [attempt(ada, guest) for _ in range(20)]
    assert (statuses[:6], statuses[-1], index_faults(app, ada)) == ([503] * 6, 200, [])
    assert ada.me()["pending"] == 0

    ada, guest, _ = history(app)
    assert attempt(ada, guest) == attempt(ada, guest) == 503
    assert guest.call("DELETE", "/v1/sessions/s").status == 409
    assert guest.call("POST", "/v1/chat", {"session_id": "s", "message": "hi"}).status == 409
    guest.ok("PUT", "/v1/sessions/s/state", {"state": {"cart": 1}})
    app.queue.jobs.clear()
    app.services.sweep.run(JobRun.lasting(60))
    app.work()
    assert (messages(ada), app.bucket.names(guest.key)) == (ALL, [])
    assert ada.context(merge(ada, guest)["renamed"]["s"])["state"] == {"cart": 1}


def test_merges_in_opposite_directions_leave_everything_with_one_of_them(app, caplog):
    def until_done(pair):
        for _ in range(50):
            with suppress(Unavailable):  # both may want one object at once
                return app.services.merger.merge(*pair)
        return None

    for _ in range(2):
        ada, guest, _ = history(app)
        with ThreadPoolExecutor() as pool:
            assert all(pool.map(until_done, [(ada.key, guest.key), (guest.key, ada.key)]))
        assert "postgres_unavailable" not in caplog.text, "a deadlock would show as this"
        assert sorted([messages(ada), messages(guest)]) == [[], ALL]
        assert index_faults(app, ada) == index_faults(app, guest) == []


def test_objects_in_s3_move_and_name_their_new_session_and_author(make_app, s3):
    app = make_app(extractor=notation_extractor(), retention_days=30, **s3.create_bucket())
    app.sql("DROP SCHEMA IF EXISTS twotier CASCADE")
    app.services.migrate()
    ada, guest, team = history(app)
    app.services.retention.archive_and_expire(team.key, JobRun.lasting(60))

    session = merge(ada, guest)["renamed"]["s"]
    app.work()

    objects = s3.objects(app.services.settings.archive_bucket)
    records = {key.split("/")[0]: json.loads(text)["records"] for key, text in objects.items()}
    assert records.keys() == {ada.key, team.key}
    assert {record["session_id"] for record in records[ada.key]} == {session}
    assert [record["author"] for record in records[team.key]] == [ada.key]
    assert messages(ada) == ALL
