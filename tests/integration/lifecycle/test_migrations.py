"""Migrations are safe to repeat and to run at once, and never break the release before them."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from twotier.adapters.postgres import migrate as migrations
from twotier.adapters.postgres.database import Database
from twotier.adapters.postgres.search import functions

PACKAGED = migrations.packaged()


@pytest.fixture
def database_url(postgres_server):
    return postgres_server.create_database()


def migrate(url):
    with closing(Database(url, timeout_seconds=30)) as database:
        return migrations.migrate(database)


def test_run_at_once_and_again_each_is_applied_exactly_once(database_url):
    with ThreadPoolExecutor(4) as pool:
        applied = sorted(pool.map(migrate, [database_url] * 4))
    assert applied == [[], [], [], list(PACKAGED)]
    assert migrate(database_url) == []


def test_a_failing_one_leaves_nothing_behind(app, database_url, monkeypatch):
    monkeypatch.setattr(migrations, "packaged", lambda: PACKAGED | {"9999_bad": "SELECT 1 / 0"})
    with pytest.raises(psycopg.DataError):
        migrate(database_url)

    reply = app.user().call("GET", "/v1/me")
    assert (reply.status, "twotier migrate" in reply.body["detail"]) == (503, True)


def test_running_code_carries_on_through_a_later_releases_migration(app, database_url, monkeypatch):
    migrate(database_url)
    ada = app.user()
    ada.say("I live in Oslo.")
    app.work()
    tables = app.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'twotier'")
    later = "".join(f"ALTER TABLE twotier.{name} ADD later integer;" for (name,) in tables)
    with monkeypatch.context() as next_release:
        next_release.setattr(migrations, "packaged", lambda: PACKAGED | {"9999_later": later})
        assert migrate(database_url) == ["9999_later"]

    ada.say("I live in Bergen.")
    app.work()

    assert app.services.migrate() == []
    assert ada.context("t", "Bergen")["facts"] == {"location": "Bergen"}
    assert ada.get("/v1/export")["records"]
    assert ada.delete("/v1/me")["messages"] == 2


def test_edited_search_functions_are_installed_beside_those_in_use(app, database_url, monkeypatch):
    migrate(database_url)
    ada = app.user()
    ada.say("I like tea.")
    edited = functions.source().replace("search.hits(search.scoped(q))", "'[]'::json")

    with monkeypatch.context() as next_release:
        next_release.setattr(functions, "source", lambda: edited)
        assert ada.call("POST", "/v1/recall", {"query": "tea"}).status == 503
        assert migrate(database_url) == [f"search_{functions.version(edited)}"]
        assert ada.recall("tea") == []

    assert [hit["text"] for hit in ada.recall("tea")] == ["I like tea."]


def test_they_are_numbered_without_gaps_and_take_nothing_away():
    assert [int(name[:4]) for name in list(PACKAGED)[:-1]] == list(range(1, len(PACKAGED)))
    for name, sql in PACKAGED.items():
        # Without a foreign key or an index, whatever the previous release writes is still accepted.
        statements = re.sub(r"--.*|DROP CONSTRAINT \w+_user_id_fkey|DROP INDEX", "", sql)
        assert not re.search(r"(?i)\b(DROP|RENAME|TRUNCATE|SET NOT NULL)\b", statements), name
