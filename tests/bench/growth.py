"""What one request costs as it grows towards the limits: four times the size, and the largest."""

import io
import json
import time
import tracemalloc
from contextlib import closing, redirect_stdout
from itertools import cycle, islice

from tests.bench.report import progress, table
from tests.support.app import App
from twotier.local.stores.upstash import run_upstash

_SMALL, _LARGE = 50, 200
_CHARS = 24_000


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
    with run_upstash(bench.folder / "upstash") as upstash:
        app = App(bench.postgres.create_database(), upstash, None, store_timeout_seconds=120)
        with closing(app), redirect_stdout(io.StringIO()):
            app.services.migrate()
            _seconds(app, *_messages(texts[:1]))
            rows = [_compare(app, name, shape) for name, shape in shapes.items()]
    header = ["4 × the size, by", "Time", "Memory", "The larger: MB sent", "Seconds", "MB held"]
    return {"growth": table(header, rows)}, None


def _messages(contents):
    return "/v1/sessions/s/messages", {
        "messages": [{"role": "user", "content": c} for c in contents]
    }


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
    start = time.perf_counter()
    app.user().ok("POST", path, body)
    return time.perf_counter() - start


def _peak_megabytes(app, path, body):
    tracemalloc.start()
    try:
        app.user().ok("POST", path, body)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
