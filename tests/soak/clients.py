"""Plays steps over HTTP, repeating each request until it is answered, as an app would."""

import itertools
import queue
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

_RETRY_SECONDS = 0.7
_TRIES = 200  # not a time, since every client may be pausing for the worker


class Clients:
    """Each step is a generator that yields when it has to wait, which frees its client."""

    def __init__(self, stack, watch, findings):
        self.counts = Counter()
        self._watch, self._findings = watch, findings
        self._waiting = queue.PriorityQueue()
        self._lock = threading.Lock()
        self._stopped = False
        headers = {"Authorization": f"Bearer {stack.api_key}"}
        self._http = httpx.Client(base_url=stack.url, headers=headers, timeout=90, trust_env=False)

    def play(self, steps, clients):
        """Returns when every step has begun. Without steps, when every step has ended."""
        steps = iter(steps)
        finishing = (first := next(steps, None)) is None
        steps = itertools.chain([] if finishing else [first], steps)
        with ThreadPoolExecutor(clients) as threads:
            try:
                for done in [threads.submit(self._serve, steps, finishing) for _ in range(clients)]:
                    done.result()
            except BaseException:
                self._stopped = True
                raise

    def get(self, scope, path, **query):
        reply = self._http.get(path, params=query, headers=_headers(scope))
        return reply.raise_for_status().json()

    def call(self, scope, method, path, body=None, *, may_be=None):
        """Gives the last reply's body, or None if it is an error. Only `may_be` is expected."""
        for _ in range(_TRIES):
            sent_at = time.monotonic()
            reply = self._http.request(method, path, json=body, headers=_headers(scope))
            self.counts[f"status {reply.status_code}"] += 1
            self._watch.reply(scope, path, sent_at, reply.text)
            was_killed = reply.status_code == 500 and "process of `api` died" in reply.text
            if not (
                was_killed or reply.status_code in (502, 503) or "Retry-After" in reply.headers
            ):
                break
            yield True
        if reply.status_code not in (200, may_be):
            self._findings.add("unanswered", f"{method} {path}: {reply.text}")
        self.counts.update(f"degraded {name}" for name in reply.json().get("degraded", []))
        return reply.json() if reply.status_code == 200 else None

    def _serve(self, steps, finishing):
        while not self._stopped and (work := self._next(steps, finishing)):
            due, running = work
            time.sleep(max(0, due - time.monotonic()))
            if next(running, None):
                self._waiting.put((time.monotonic() + _RETRY_SECONDS, id(running), running))

    def _next(self, steps, finishing):
        with self._lock:
            waiting = self._waiting.queue
            if waiting and (finishing or waiting[0][0] < time.monotonic()):
                due, _, running = self._waiting.get()
                return due, running
            return (step := next(steps, None)) and (0, step)


def _headers(scope):
    named = {"X-User-Id": scope.user, "X-Group-Id": scope.group}
    return {header: value for header, value in named.items() if value}
