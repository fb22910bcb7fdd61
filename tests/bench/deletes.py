"""Forget and a session's delete at 100,000 messages, and a session that set one fact often."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from unittest.mock import patch
from urllib.parse import urlsplit

import psycopg

from tests.bench.product import run_apps
from tests.bench.report import at_most, progress, table
from tests.support import heavy
from twotier.adapters.postgres.lifecycle import erasures, forget
from twotier.core.lifecycle import eraser
from twotier.settings import Settings

_USER, _SESSION = "ada", "/v1/sessions/s"
_DEFAULTS = Settings.model_fields
_MESSAGES_A_MEMORY = 10

# The time to erase a vector does not depend on its numbers, so every passage gets the same.
_EMBED = """
    WITH one AS (SELECT l2_normalize(array_fill(1, ARRAY[768])::vector) AS v), space AS (
        INSERT INTO twotier.spaces (user_id, model, vectors, total)
        SELECT user_id, 'stand-in', passages, v * array_fill(passages, ARRAY[768])::vector
        FROM twotier.collections, one RETURNING id
    )
    INSERT INTO twotier.vectors (passage_id, space_id, embedding)
    SELECT p.id, space.id, v FROM twotier.passages p, space, one
"""


def measure(bench):
    size = 10_000 if bench.quick else 100_000
    texts = cycle(row.text for talk in bench.conversations for row in talk.messages)
    url = bench.postgres.create_database()
    with run_apps(bench, url) as make_app:
        app = make_app()
        _load(app.user(_USER), texts, size)
        app.sql(_EMBED)
        app.sql("VACUUM ANALYZE")
    rows = []
    for name, path, copy in [("Session", _SESSION, _copy(bench, url)), ("Forget", "/v1/me", url)]:
        progress(name)
        with run_apps(bench, copy) as make_app:
            rows += [[name, *row] for row in _erase(make_app(), path)]
    with run_apps(bench, bench.postgres.create_database()) as make_app:
        facts = _by_values(make_app(), 200 if bench.quick else 2_000)
    return {
        "large-deletes": table([f"{size:,} messages", "", "Seconds", "Share", "Target"], rows),
        "fact-deletes": table(["A session that", "Seconds", "4 × the size", "Target"], facts),
    }, None


def _load(user, texts, size):
    """One session. The user's last tenth is still unread."""
    progress(f"Loading {size:,} messages")
    roles = ("user", "assistant")
    messages = (
        {"type": "message", "session_id": "s", "id": f"m{n}", "seq": n + 1, "role": roles[n % 2]}
        | {"content": next(texts), "created_at": heavy.statement(n)["said_at"]}
        | {"extraction": "done" if n < 0.9 * size else "pending"}
        for n in range(size)
    )
    heavy.load(user, messages)
    taught = range(0, size, _MESSAGES_A_MEMORY)
    heavy.load(user, (heavy.memory(f"k{n}", f"{n}: {next(texts)[:80]}", _said(n)) for n in taught))


def _said(n, session="s"):
    return [heavy.statement(n, {"session_id": session, "message_id": f"m{n}"})]


def _copy(bench, url):
    name = urlsplit(url).path[1:]
    with psycopg.connect(bench.postgres.url(), autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name} STRATEGY file_copy")
    return bench.postgres.url(f"{name}_copy")


def _erase(app, path):
    """The request is left time for one batch, so that its first step can be told from the rest."""
    user, batches, turns = app.user(_USER), [], []
    rows = []
    if path == _SESSION:
        preview = _seconds(user.get, f"{path}/delete-preview")
        rows.append(_share("Its preview, of its deadline", preview, erasures._TIMEOUT_SECONDS))
    with patch.object(eraser, "_REQUEST_SECONDS", 0):
        request = _seconds(user.call, "DELETE", path)
    assert user.recall("what did she paint?") == user.transcript() == []
    recall = _seconds(user.recall, "what did she paint?")

    def erase():
        start = time.perf_counter()

        def note_batch():
            batches.append(time.perf_counter() - start - sum(batches))
            return True

        app.services.eraser.erase(user.key, note_batch)

    with ThreadPoolExecutor() as threads:
        erasing = threads.submit(erase)
        while not erasing.done():
            turns.append(_seconds(user.say, "Hello again."))
            time.sleep(0.5)
        erasing.result()
    [[left]] = app.sql("SELECT count(*) FROM twotier.messages")
    assert left == len(turns)
    deadline = {name: _DEFAULTS[f"{name}_timeout_seconds"].default for name in ("store", "recall")}
    return [
        *rows,
        _share("Out of reach, of its deadline", request, erasures._TIMEOUT_SECONDS),
        _share("The longest batch, of its deadline", max(batches), forget._BATCH_TIMEOUT_SECONDS),
        _share("The slowest turn meanwhile, of its deadline", max(turns), deadline["store"]),
        _share("A recall meanwhile, of its deadline", recall, deadline["recall"]),
        [f"All {len(batches) + 2} batches", f"{sum(batches):.1f}", "", ""],
    ]


def _share(name, seconds, deadline):
    return [name, f"{seconds:.2f}", *at_most(seconds / deadline, 0.5)]


def _by_values(app, most):
    shapes = {
        f"set one fact {most:,} times": lambda n: "s",
        f"set one fact {most // 2:,} times, in turn with another": lambda n: "st"[n % 2],
    }
    rows = []
    for name, session_of in shapes.items():
        progress(name)
        small, large = (
            min(_delete_values(app, count, session_of) for _ in range(2))
            for count in (most // 4, most)
        )
        # Four would be exactly linear, and sixteen quadratic.
        rows.append([name, f"{large:.2f}", *at_most(large / small, 6, "{:.1f}")])
    return rows


def _delete_values(app, count, session_of):
    user, records = app.user(), heavy.values("home", count)
    said = [_said(n, session_of(n)) for n in range(count)]
    heavy.load(user, (r | {"statements": s} for r, s in zip(records, cycle(said))))
    return _seconds(user.delete, _SESSION)


def _seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start
