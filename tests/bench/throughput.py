"""Turns a second through `twotier dev`. A turn is a context, then two messages recorded."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import quantiles
from types import SimpleNamespace

from tests.bench.report import progress, table
from tests.support.stack import client_for, eventually, wait_for_worker

_CLIENTS = (1, 4, 16)
_WARM_UP_TURNS, _SECONDS = 3, 8


def measure(bench):
    texts = [row.text for talk in bench.conversations for row in talk.messages]
    with _dev(bench.folder / "dev") as stack:
        rows = [_run(stack, texts, clients) for clients in _CLIENTS]
    header = ["Clients", "Turns a second", "Turn p50, ms", "Turn p95, ms", "Degraded turns"]
    return {"throughput": table(header, rows)}, None


@contextmanager
def _dev(folder):
    command = [Path(sys.executable).with_name("twotier"), "dev", "--port=0", f"--data-dir={folder}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            eventually((folder / "stack.json").exists, 120)
            yield SimpleNamespace(**json.loads((folder / "stack.json").read_text()))
        finally:
            server.terminate()


def _run(stack, texts, count):
    progress(f"Serving {count} at a time")
    users = [(client_for(stack), cycle(texts[100 * n :] + texts)) for n in range(count)]
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(lambda user: [_turn(*user) for _ in range(_WARM_UP_TURNS)], users))
        start = time.perf_counter()
        done = threads.map(lambda user: list(_turns_until(start + _SECONDS, *user)), users)
        seconds, degraded = zip(*(turn for turns in done for turn in turns), strict=True)
        rate = len(seconds) / (time.perf_counter() - start)
    for client, _ in users:
        wait_for_worker(client, 120)
        client.close()
    cuts = quantiles(seconds, n=20)
    return [count, f"{rate:.1f}", f"{1000 * cuts[9]:.0f}", f"{1000 * cuts[18]:.0f}", sum(degraded)]


def _turns_until(end, client, texts):
    while time.perf_counter() < end:
        yield _turn(client, texts)


def _turn(client, texts):
    messages = [{"role": role, "content": next(texts)} for role in ("user", "assistant")]
    start = time.perf_counter()
    replies = [
        client.post("/v1/context", json={"session_id": "s", "query": messages[0]["content"]}),
        client.post("/v1/sessions/s/messages", json={"messages": messages}),
    ]
    is_degraded = any(reply.raise_for_status().json()["degraded"] for reply in replies)
    return time.perf_counter() - start, is_degraded
