"""Each test runs once for every folder in releases/."""

import json
from pathlib import Path

import psycopg
import pytest

from tests.integration.conftest import make_app, s3  # noqa: F401 - fixtures
from tests.release.word_embedder import WordEmbedder
from tests.support.notation import notation_extractor

CHECKOUT = Path(__file__).parents[2]
RELEASES = sorted(Path(__file__).parent.glob("releases/*/"))


class Release:
    def __init__(self, folder):
        self.folder, self.commit = folder, folder.name

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def json(self, name):
        return json.loads(self.text(name))

    def lines(self, name):
        return [json.loads(line) for line in self.text(name).splitlines()]

    def migrations(self):
        """Today's copies of the files that it shipped."""
        found = {path.name: path for path in CHECKOUT.glob("functions/**/*.sql")}
        return [found[name] for name in self.json("migrations.json")]

    def load_postgres(self, url):
        with psycopg.connect(url) as db:
            db.execute("""
                CREATE SCHEMA twotier;
                CREATE TABLE twotier.migrations (
                    name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now()
                )
            """)
            for path in self.migrations():
                db.execute(path.read_text(encoding="utf-8"))
            db.execute("SET LOCAL session_replication_role = replica")  # no triggers
            db.execute(self.text("database.sql"))

    def load_redis(self, upstash):
        commands = self.lines("redis.jsonl")
        for user_prefix in {":".join(key.split(":")[:2]) for _, key, *_ in commands}:
            if left_over := upstash.command("KEYS", f"{user_prefix}:*"):
                upstash.command("DEL", *left_over)
        for command in commands:
            upstash.command(*command)

    def load_archive(self, client, bucket):
        archive = self.folder / "archive"
        for path in archive.rglob("*.gz"):
            key = path.relative_to(archive).as_posix()
            client.put_object(Bucket=bucket, Key=key, Body=path.read_bytes())


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return Release(request.param)


@pytest.fixture(scope="session")
def embedder():
    return WordEmbedder()


@pytest.fixture
def database_url(postgres_server):
    return postgres_server.create_database()


@pytest.fixture
def settings(release, s3):  # noqa: F811
    return release.json("settings.json") | s3.create_bucket()


@pytest.fixture
def app(release, database_url, upstash, s3, settings, make_app):  # noqa: F811
    """Today's code, just deployed onto all that the release stored."""
    release.load_postgres(database_url)
    release.load_redis(upstash)
    release.load_archive(s3.client, settings["archive_bucket"])
    app = make_app(extractor=notation_extractor(), **settings)
    app.services.migrate()
    return app


@pytest.fixture
def ada(app):
    return app.user("release-ada")
