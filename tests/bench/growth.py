"""What one request costs as it grows towards the limits, and what text costs in each script."""

import io
import json
import random
import time
import tracemalloc
from contextlib import closing, contextmanager, redirect_stdout
from itertools import cycle, islice

from tests.bench.report import at_most, progress, table
from tests.support.app import App
from twotier.core.recording.recorder import new_turn
from twotier.local.stores.upstash import run_upstash
from twotier.models.basics import Caller
from twotier.models.messages import NewMessage

_PATH = "/v1/sessions/s/messages"
_SMALL, _LARGE = 50, 200
_CHARS = 24_000
_HALF_DEADLINE_SECONDS = 14.5
_TABLE_BYTES = """
    SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relnamespace = 'twotier'::regnamespace AND relkind = 'r'
"""


def measure(bench):
    prose = " ".join(row.text for talk in bench.conversations for row in talk.messages)
    starts = cycle(range(0, len(prose) - _CHARS, 1_000))
    texts = [prose[start : start + _CHARS] for start in islice(starts, _LARGE)]
    shapes = {
        "More messages": lambda n: _messages(texts[:n]),
        "Longer messages": lambda n: _messages([text[: 120 * n] for text in texts]),
        "Larger tool results": lambda n: _messages([_result(5 * n)] * _LARGE),
        "More memories": lambda n: ("/v1/memories", {"memories": [{"text": t} for t in texts[:n]]}),
    }
    scripts = {"English": prose, "Chinese": _made_up(0), "Japanese": _made_up(0.6)}
    with run_upstash(bench.folder / "upstash") as upstash, redirect_stdout(io.StringIO()):

        @contextmanager
        def new_app():
            app = App(bench.postgres.create_database(), upstash, None, store_timeout_seconds=120)
            with closing(app):
                app.services.migrate()
                _seconds(app, *_messages(texts[:1]))
                yield app

        with new_app() as app:
            rows = [_compare(app, name, shape) for name, shape in shapes.items()]
            largest = _largest(app, scripts)
        stored = _stored(new_app, scripts)
    header = ["4 × the size, by", "Time", "Memory", "The larger: MB sent", "Seconds", "MB held"]
    return {"growth": table(header, rows), "largest": largest, "text-bytes": stored}, None


def _made_up(kana_share):
    """Letters drawn by Zipf's law. They repeat their pairs less than prose, so they cost more."""
    letters, weights = ["，"], [0.06]
    for first, count, share in ((0x4E00, 3500, 1 - kana_share), (0x3041, 80, kana_share)):
        ranks = [1 / (rank + 8) for rank in range(count)]
        letters += (chr(first + n) for n in range(count))
        weights += (share * weight / sum(ranks) for weight in ranks)
    return "".join(random.Random(1).choices(letters, weights, k=1_700_000))


def _cut(text, count, size_bytes):
    chars = size_bytes * len(text) // len(text.encode())
    text *= 1 + count * chars // len(text)
    return [text[n * chars : (n + 1) * chars] for n in range(count)]


def _largest(app, scripts):
    progress("The largest requests")
    words = [{"type": "text", "text": f"w{n}"} for n in range(8_000)]
    with_tools = [part for word in words[:1_500] for part in (word, *_result(0))]
    requests = {name: _cut(text, _LARGE, 25_000) for name, text in scripts.items()}
    requests |= {
        "Messages of 8,000 parts": [words] * 18,
        "Words and tool results in turn": [with_tools] * 38,
        "Chinese, the most that is indexed at once": _cut(scripts["Chinese"], 40, 24_990),
    }
    timed = {
        name: (_body(contents), _timed(app.user().ok, "POST", _PATH, _body(contents)))
        for name, contents in requests.items()
    }
    queued = _cut(scripts["Chinese"], 72, 25_000)
    messages = [NewMessage(role="user", content=content) for content in queued]
    turn = new_turn(Caller(app.user().key, True), "s", messages)
    seconds = _timed(app.services.recorder.store_queued, turn)
    timed["Chinese, from the queue"] = (_body(queued), seconds)
    rows = [
        [
            name,
            f"{len(body.encode()) / 1e6:.1f}",
            f"{seconds / timed['English'][1]:.1f} ×",
            *at_most(seconds, _HALF_DEADLINE_SECONDS, "{:.1f}"),
        ]
        for name, (body, seconds) in timed.items()
    ]
    return table(["Stored", "MB", "Against English", "Seconds", "Target"], rows)


def _stored(new_app, scripts):
    progress("Bytes stored")
    rows = []
    for size_bytes, count in ((130, 3_000), (20_000, 40)):
        costs = {}
        for name, text in scripts.items():
            contents = _cut(text, count, size_bytes)
            with new_app() as app:
                user, [[before]] = app.user(), app.sql(_TABLE_BYTES)
                for start in range(0, count, _LARGE):
                    user.ok("POST", _PATH, _body(contents[start : start + _LARGE]))
                [[after]] = app.sql(_TABLE_BYTES)
            costs[name] = (after - before) / len("".join(contents).encode())
        ratio = at_most(costs["Chinese"] / costs["English"], 2)
        rows.append([f"{size_bytes:,} bytes", *(f"{n:.1f}" for n in costs.values()), *ratio])
    return table(["Messages of", *scripts, "Chinese over English", "Target"], rows)


def _body(contents):
    return json.dumps(_messages(contents)[1], ensure_ascii=False)


def _timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _messages(contents):
    return _PATH, {"messages": [{"role": "user", "content": c} for c in contents]}


def _result(rows):
    return [{"type": "tool_result", "id": "c", "output": [{"row": n} for n in range(rows)]}]


def _compare(app, name, shape):
    progress(name)
    small, large = shape(_SMALL), shape(_LARGE)
    seconds = [_seconds(app, *request) for request in (small, large)]
    held = [_peak_megabytes(app, *request) for request in (small, large)]
    ratios = [f"{second / first:.1f} ×" for first, second in (seconds, held)]
    sent = len(json.dumps(large[1])) / 1e6
    return [name, *ratios, f"{sent:.1f}", f"{seconds[1]:.1f}", f"{held[1]:.0f}"]


def _seconds(app, path, body):
    """With what it leaves to the worker."""
    user = app.user()
    seconds = _timed(user.ok, "POST", path, body)
    return seconds + _timed(app.services.recorder.index_rest, user.key, lambda: True)


def _peak_megabytes(app, path, body):
    tracemalloc.start()
    try:
        app.user().ok("POST", path, body)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
