"""Writes and replies of a user with many memories, or a long history of one fact or memory."""

import json
import time
from itertools import count
from statistics import median

from tests.bench.product import run_apps
from tests.bench.report import at_most, progress, table
from tests.support import heavy
from tests.support.transfer import export_pages, import_pages
from twotier.models.batches import ExtractionResult
from twotier.models.claims import FactClaim, MemoryClaim, Statement
from twotier.models.memories import Source

_RATIO, _REPLY_MEGABYTES = 1.3, 2
_ROUNDS = 25
_TEA = "Drinks green tea."
_numbers = count()


def measure(bench):
    scale = 10 if bench.quick else 1
    sizes, times = (2_000 // scale, 20_000 // scale), 26_000 // scale
    with run_apps(bench, bench.postgres.create_database()) as make_app:
        app = make_app()
        rows = _by_memories(app, sizes)
        values = [size // 10 for size in sizes]
        users = [_user(app, heavy.values("home", n)) for n in values]
        rows += _compare(users, "a fact with {:,} values against {:,}", values)
        said = [times // 10, times]
        users = [_stated_often(app, n) for n in said]
        rows += _compare(users, "stated {:,} times against {:,}", said, "drink", "tea", _TEA)
        replies = _replies(users[-1])
    return {
        "heavy-writes": table(["Write", "At", "Milliseconds", "Ratio", "Target"], rows),
        "heavy-replies": table([f"Stated {times:,} times", "Measured", "Target"], replies),
    }, None


def _user(app, records):
    user = app.user()
    heavy.load(user, records)
    return user


def _by_memories(app, sizes):
    """The planner's statistics are from before the two users were loaded, and then from after."""
    progress("Loading memories")
    app.sql("ALTER TABLE twotier.claims SET (autovacuum_enabled = off)")
    _user(app, heavy.notes(sizes[0]) + heavy.values("home", 3))
    app.sql("ANALYZE")
    users = [_user(app, heavy.notes(n) + heavy.values("home", 3)) for n in sizes]
    rows = _compare(users, "{:,} memories against {:,}, just loaded", sizes)
    app.sql("ALTER TABLE twotier.claims RESET (autovacuum_enabled); ANALYZE")
    return rows + _compare(users, "{:,} memories against {:,}", sizes)


def _stated_often(app, times):
    progress(f"Loading {times:,} statements")
    said = heavy.statements(times)
    messages = [
        {"type": "message", "role": "user", "content": "tea", "seq": s["seq"]}
        | {"id": s["source"]["message_id"], "session_id": s["source"]["session_id"]}
        | {"created_at": s["said_at"]}
        for s in said
    ]
    user = _user(app, messages)
    heavy.load(user, [heavy.fact("drink", "tea", said)])
    heavy.load(user, [heavy.memory("tea", _TEA, said, restates={"key": "drink", "value": "tea"})])
    return user


def _compare(users, label, sizes, key="home", value=None, text=None):
    """The two users take turns, so that whatever else slows the machine slows both."""
    at = label.format(*reversed(sizes))
    progress(at)
    rows = []
    for name, write in {"Setting a fact": _set_fact, "The worker's write": _learn}.items():
        rounds = [
            [write(user, key, value or f"city {next(_numbers)}", text) for user in users]
            for _ in range(_ROUNDS)
        ]
        small, large = map(median, zip(*rounds, strict=True))
        rows.append([name, at, f"{1000 * large:.0f}", *at_most(large / small, _RATIO)])
    return rows


def _set_fact(user, key, value, _):
    return _seconds(user.ok, "PUT", f"/v1/facts/{key}", {"value": value})


def _learn(user, key, value, text):
    """The transaction that stores a fact and its memory, and marks their message done."""
    user.app.sql("DELETE FROM twotier.checks")  # or they would come before the message
    source = Source(session_id="s", message_id=user.say(f"It is {value}."))
    backlog = user.app.services.backlog
    batch = backlog.waiting(user.key, 1)
    [stored] = batch.messages
    said = [Statement(stored.message.created_at, stored.seq, source)]
    fact = FactClaim(key, value, said)
    memory = MemoryClaim(text or f"Lives in {value}.", said, restates=fact)
    seconds = _seconds(backlog.finish, batch, ExtractionResult([fact], [memory], None))
    assert user.facts()[key] == value
    return seconds


def _seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def _replies(user):
    progress("Replies")
    recall = {"name": "recall", "arguments": {"query": "green tea"}}
    mcp = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": recall}
    pages = export_pages(user)
    bodies = {
        "The list of memories": [user.get("/v1/memories?history=true")],
        "One memory": [user.get("/v1/memories/tea")],
        "An edit's reply": [user.ok("PATCH", "/v1/memories/tea", {"pinned": True})],
        "One fact": [user.get("/v1/facts/drink")],
        "Recall": [user.post("/v1/recall", query="green tea", top_k=100)],
        "A context": [user.context("s", "green tea")],
        "Recall over MCP": [user.ok("POST", "/mcp", mcp)],
        "A delete's preview": [user.get("/v1/memories/tea/delete-preview")],
        "The largest page of an export": pages,
    }
    rows = [
        [f"{name}, MB", *at_most(max(map(_megabytes, found)), _REPLY_MEGABYTES, "{:.3f}")]
        for name, found in bodies.items()
    ]
    copy = user.app.user()
    import_pages(copy, pages)
    stored = """
        SELECT count(*) FROM twotier.statements
        WHERE user_id = (SELECT id FROM twotier.users WHERE key = %s)
    """
    [[before]], [[after]] = (user.app.sql(stored, [owner.key]) for owner in (user, copy))
    return [*rows, ["Statements lost by an export and import", *at_most(before - after, 0, "{}")]]


def _megabytes(body):
    return len(json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()) / 1e6
