"""Saves what a release stores and what it offers. Run it in a checkout of that release:

PYTHONPATH=. .venv/bin/python PATH/TO/make_fixtures.py PATH/TO/tests/release/releases/COMMIT
"""

import hashlib
import json
import sys
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import public_names
from psycopg import sql
from word_embedder import WordEmbedder

import twotier
from tests.conftest import isolate_environment
from tests.support.app import App
from tests.support.notation import notation_extractor
from tests.support.s3 import run_s3
from tests.support.transfer import export_pages
from twotier.core.extraction.job_run import JobRun
from twotier.errors import BadModelOutput, StoreUnavailable
from twotier.local.stores.postgres import run_postgres
from twotier.local.stores.upstash import run_upstash

# The window and its state never expire, so the fixtures read the same on any date.
SETTINGS = {"window_messages": 4, "window_ttl_seconds": 50 * 365 * 86_400}
CLOCK_BEHIND = datetime.now(UTC) - datetime(2025, 1, 15, 12, tzinfo=UTC)
LONG_AGO = "2020-01-01T09:00:00+02:00"
TOOL_CALL = {"type": "tool_call", "id": "c1", "name": "forecast", "input": {"city": "Tromsø"}}
TOOL_RESULT = {"type": "tool_result", "id": "c1", "output": "sleet"}
FILE = {"type": "file", "media_type": "image/png", "name": "map.png"}


class PastClock(datetime):
    """Whatever a test writes is then later than the fixtures, even if this machine's is fast."""

    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) - CLOCK_BEHIND


def choking_extractor():
    extractor = notation_extractor()
    propose = extractor.script

    def script(request):
        if any(message.is_new and "garbled" in message.text for message in request.messages):
            raise BadModelOutput("It is not JSON.")
        return propose(request)

    extractor.script = script
    return extractor


def tell(user, session, **texts):
    for message_id, text in texts.items():
        user.say(text, session, id=message_id)
        user.app.work()


def memory_path(user, text):
    [found] = [m for m in user.get("/v1/memories?limit=200")["memories"] if m["text"] == text]
    return f"/v1/memories/{found['id']}"


def build_history(ada):
    ada.say("+grew up by a lighthouse", "old", id="o1", created_at=LONG_AGO)
    ada.say("+kept bees", "old", id="o2", created_at=LONG_AGO)
    tell(ada, "home", h1="location=Oslo", h2="allergies=nuts", h3="allergies=nuts, shellfish")
    tell(ada, "home", h4="location=Portland, Oregon", h5="+has a kayak", h6="+drives a van")
    tell(
        ada,
        "home",
        h7="+sold the van>drives a van",
        h8="trip=Rome@2021-03-12;course=Welsh@2999-01-01",
    )
    ada.ok("PUT", "/v1/sessions/home/state", {"state": {"step": 2, "cart": ["rope"]}})
    ada.record(
        "tools",
        {"id": "t1", "role": "system", "content": "Be brief."},
        {
            "id": "t2",
            "role": "user",
            "name": "Ada",
            "content": [{"type": "text", "text": "天気は?"}, FILE],
        },
        {"id": "t3", "role": "assistant", "content": [TOOL_CALL]},
        {"id": "t4", "role": "tool", "content": [TOOL_RESULT]},
    )
    ada.record("notes", {"id": "n1", "role": "user", "content": "mascot=walrus"}, keep="transcript")
    tell(ada, "edits", e1="+plays the viola", e2="+fears moths", e3="pet=ferret")
    tell(ada, "edits", e4="job=baker", e5="job=smuggler", e6="garbled beyond repair")
    tell(ada, "secret", s1="+hides a zeppelin")
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})
    ada.post("/v1/memories", memories=[{"text": "likes green tea"}])


def edit_and_delete(ada):
    ada.ok("PATCH", memory_path(ada, "plays the viola"), {"text": "plays the cello"})
    ada.delete(memory_path(ada, "fears moths"))
    ada.delete("/v1/facts/pet")
    ada.delete("/v1/sessions/edits/messages/e5")
    ada.delete("/v1/sessions/secret")
    ada.app.work()


def say_while_postgres_is_down(user, text, session, message_id):
    down = StoreUnavailable("Postgres is down.")
    with mock.patch.object(user.app.services.transcripts, "record", side_effect=down):
        user.say(text, session, id=message_id)


def play(app, ada, bo, cy):
    """Gives ada's export from before her deletes. Bo is forgotten, and cy has jobs waiting."""
    sweep = partial(app.services.sweep.run, JobRun.lasting(600))
    build_history(ada)
    tell(bo, "s", b1="hobby=falconry")
    sweep()
    app.work()
    before_deletes = export_pages(ada)
    edit_and_delete(ada)

    say_while_postgres_is_down(bo, "+owns a trebuchet", "s", "b2")
    bo.delete("/v1/me")
    cy.say("diet=vegan", "s", id="c1")
    say_while_postgres_is_down(cy, "+rides a tandem", "s", "c2")
    say_while_postgres_is_down(cy, "+buried a doubloon", "regret", "c3")
    cy.delete("/v1/sessions/regret")
    cy.post("/v1/memories", memories=[{"text": "collects stamps"}])
    sweep()
    kinds = {(job.turn is not None, job.flush, job.tidy) for job in app.queue.jobs}
    assert len(kinds) == 4, "plain, with a turn, flush and tidy"
    return before_deletes


def replies(user):
    """What each route that reads gives, by path."""
    paths = ["/v1/me", "/v1/facts", "/v1/sessions", "/v1/memories", "/v1/memories?history=true"]
    paths += [f"/v1/sessions/{s['id']}/messages" for s in user.get("/v1/sessions")["sessions"]]
    paths += [f"/v1/memories/{m['id']}" for m in user.get(paths[4])["memories"]]
    return {path: user.get(path) for path in paths}


def contexts(user):
    names = [session["id"] for session in user.get("/v1/sessions")["sessions"]]
    stored = ("messages", "facts", "summary", "state")
    return {name: {key: user.context(name)[key] for key in stored} for name in names}


def dump_postgres(app):
    """Rows and sequences, to be loaded with triggers off."""
    tables = app.sql("""
        SELECT table_name, array_agg(column_name::text ORDER BY ordinal_position)
        FROM information_schema.columns WHERE table_schema = 'twotier' AND is_generated = 'NEVER'
        GROUP BY 1 ORDER BY 1
    """)
    for table, columns in tables:
        as_text = ", ".join(f"{column}::text" for column in columns)
        rows = app.sql(f"SELECT {as_text} FROM twotier.{table}")
        assert rows, f"Nothing in the story fills {table}."
        values = ",\n".join(f"({','.join(sql.quote(v).strip() for v in row)})" for row in rows)
        yield f"INSERT INTO twotier.{table} ({', '.join(columns)}) OVERRIDING SYSTEM VALUE VALUES"
        yield f"{values};"
    sequences = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = 'twotier'"
    for name, value in app.sql(sequences):
        yield f"SELECT setval('twotier.{name}', {value});"


def dump_redis(command):
    """The commands that write each key again, without its expiry."""
    for key in sorted(command("KEYS", "*")):
        match command("TYPE", key):
            case "list":
                yield ["RPUSH", key, *command("LRANGE", key, 0, -1)]
            case "hash":
                yield ["HSET", key, *command("HGETALL", key)]
            case "zset":
                yield ["ZADD", key, *command("ZRANGE", key, 0, -1, "WITHSCORES")[::-1]]
            case _:
                yield ["SET", key, command("GET", key)]


def lines(items):
    return "".join(f"{compact(item)}\n" for item in items)


def by_line(mapping):
    return "{\n" + ",\n".join(f"{compact(k)}:{compact(v)}" for k, v in mapping.items()) + "\n}\n"


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def save(folder, app, s3):
    ada, bo, cy = (app.user(f"release-{name}") for name in ("ada", "bo", "cy"))
    before_deletes = play(app, ada, bo, cy)
    migrations = sorted(Path("functions").rglob("[0-9][0-9][0-9][0-9]_*.sql"))
    files = {
        "settings.json": by_line(SETTINGS),
        "replies.json": by_line(replies(ada)),
        "contexts.json": by_line(contexts(ada)),
        "export.jsonl": lines(export_pages(ada)),
        "export-before-deletes.jsonl": lines(before_deletes),
        "jobs.jsonl": "".join(f"{job.model_dump_json()}\n" for job in app.queue.jobs),
        "redis.jsonl": lines(dump_redis(app.upstash.command)),
        "database.sql": "\n".join(dump_postgres(app)) + "\n",
        "migrations.json": by_line(
            {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in migrations}
        ),
        "schemas.json": by_line(public_names.schemas(app)),
        "signatures.json": by_line(public_names.signatures(Path.cwd())),
    }
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    bucket = app.services.settings.archive_bucket
    for key in s3.objects(bucket):
        path = folder / "archive" / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(s3.client.get_object(Bucket=bucket, Key=key)["Body"].read())


def main(folder):
    if not Path(twotier.__file__).is_relative_to(Path.cwd()):
        sys.exit(f"twotier is imported from {twotier.__file__}. Use this checkout's own .venv.")
    isolate_environment()
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(mock.patch("twotier.models.basics.datetime", PastClock))
        scratch = Path(enter(TemporaryDirectory()))
        url = enter(run_postgres(scratch, durable=False)).create_database()
        upstash, s3 = enter(run_upstash(scratch)), enter(run_s3())
        settings = SETTINGS | s3.create_bucket() | {"retention_days": 365}
        app = App(url, upstash, WordEmbedder(), extractor=choking_extractor(), **settings)
        stack.callback(app.close)
        app.services.migrate()
        save(folder, app, s3)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
