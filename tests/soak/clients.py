"""Plays a seeded plan over HTTP, repeating each request until it is answered, as an app would."""

import itertools
import math
import queue
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.soak.ledger import DELETED, KEPT, MARKER, Erasure, Span, Turn, marker

_STEPS = {
    "record": 700,
    "chat": 200,
    "resend": 60,
    "recall": 20,
    "message": 12,
    "and_later": 8,
    "session": 3,
    "forget": 4,
}
_TOPICS = ("tea", "trains", "Lisbon", "chess", "the garden", "my sister", "jazz", "running")
_RETRY_SECONDS = 0.7
_GIVE_UP_SECONDS = 240
_RECENT_TURNS = 4


def user_id(user):
    return f"soak-{user}"


def plan(seed, turns, users):
    """(step, user, a seed for its details). Busy users come in runs, so their requests overlap."""
    chance, user = random.Random(seed), 0
    while turns:
        [step] = chance.choices(list(_STEPS), _STEPS.values())
        user = user if chance.random() < 0.25 else chance.randrange(users)
        turns -= step in ("record", "chat")
        yield step, user, chance.getrandbits(32)


class Clients:
    """Each step is a generator that yields when it has to wait, which frees its client."""

    def __init__(self, stack, ledger, findings):
        self.counts = Counter()
        self.unmirrored = set()
        """The (user, session) of turns that met Redis and SQS down together."""
        self._ledger, self._findings = ledger, findings
        self._numbers = itertools.count(1)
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

    def get(self, user, path):
        return self._http.get(path, headers={"X-User-Id": user_id(user)}).raise_for_status().json()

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
            if (step := next(steps, None)) is None:
                return None
            name, user, seed = step
            return 0, self._begin(name, user, random.Random(seed))

    def _begin(self, name, user, chance):
        """Enters the step in the ledger, under the lock, and gives its requests."""
        ledger = self._ledger
        if name in ("record", "chat"):
            turn = Turn(user, f"s{chance.randrange(3)}", next(self._numbers), name == "chat")
            ledger.add(turn)
            return self._chat(turn, chance) if turn.is_chat else self._turn(turn)
        recent = [t for t in ledger.turns_of[user][-_RECENT_TURNS:] if t.sent_by < math.inf]
        fates = {turn: ledger.fate(turn, "q") for turn in recent}
        if name == "resend":
            safe = [t for t in recent if fates[t] == KEPT or (fates[t] == DELETED and not t.rode)]
            if turns := [turn for turn in safe if not turn.is_chat]:
                (turn := chance.choice(turns)).sends.append(Span())
                return self._record(turn, turn.sends[-1], "resends")
        elif name != "recall" and not ledger.is_erasing(user):
            turns = [turn for turn in recent if fates[turn] == KEPT]
            if turns:
                ledger.erasures_of[user].append(erasure := Erasure(name, chance.choice(turns)))
                return self._erase(erasure)
        return self._call(user, "POST", "/v1/recall", {"query": chance.choice(_TOPICS)})

    def _turn(self, turn):
        body = {"session_id": turn.session, "query": _text(turn, "q").replace("mk", "")}
        yield from self._call(turn.user, "POST", "/v1/context", body)
        yield from self._record(turn, turn.sends[0], "turns")

    def _record(self, turn, span, counted_as):
        messages = [
            {"id": f"{side}{turn.number}", "role": role, "content": _text(turn, side)}
            for side, role in (("q", "user"), ("a", "assistant"))
        ]
        path = f"/v1/sessions/{turn.session}/messages"
        reply = yield from self._call(turn.user, "POST", path, {"messages": messages})
        self._acknowledged(turn, reply, is_first=span is turn.sends[0])
        span.finish()
        self.counts[counted_as] += 1

    def _chat(self, turn, chance):
        body = {"session_id": turn.session, "message": _text(turn, "q")}
        body |= {"message_id": f"q{turn.number}", "include_context": True}
        # Twice, as if the first answer had been lost on its way.
        for _ in range(2 if chance.random() < 0.1 else 1):
            reply = yield from self._call(turn.user, "POST", "/v1/chat", body)
            self._acknowledged(turn, reply, is_first=True)
        turn.sends[0].finish()
        self.counts["turns"] += 1

    def _acknowledged(self, turn, reply, *, is_first):
        degraded = reply.get("degraded", [])
        turn.rode |= is_first and "store" in degraded
        if "window" in degraded and "queue" in degraded:
            self.unmirrored.add((turn.user, turn.session))

    def _erase(self, erasure):
        session = f"/v1/sessions/{erasure.target.session}"
        message = f"{session}/messages/q{erasure.target.number}"
        paths = {"forget": "/v1/me", "session": session, "and_later": f"{message}?and_later=true"}
        yield from self._call(erasure.target.user, "DELETE", paths.get(erasure.kind, message))
        erasure.span.finish()
        self.counts["forgets" if erasure.kind == "forget" else "deletes"] += 1

    def _call(self, user, method, path, body=None):
        first_try = time.monotonic()
        while (sent_at := time.monotonic()) < first_try + _GIVE_UP_SECONDS:
            reply = self._http.request(
                method, path, json=body, headers={"X-User-Id": user_id(user)}
            )
            self.counts[f"status {reply.status_code}"] += 1
            self._inspect(user, sent_at, reply.text)
            was_killed = reply.status_code == 500 and "process of `api` died" in reply.text
            if not (
                was_killed or reply.status_code in (502, 503) or "Retry-After" in reply.headers
            ):
                break
            yield True
        # A chat gets a lasting 409 when a delete has overtaken it.
        if reply.status_code != 200 and (path, reply.status_code) != ("/v1/chat", 409):
            self._findings.add("unanswered", f"{method} {path}: {reply.text}")
        self.counts.update(f"degraded {name}" for name in reply.json().get("degraded", []))
        return reply.json()

    def _inspect(self, user, sent_at, text):
        for found in MARKER.finditer(text):
            if int(found[1]) != user:
                self._findings.add("crossed", f"{found[0]} in a reply to user {user}")
            elif self._ledger.was_forgotten_by(sent_at, self._ledger.turns[int(found[2])]):
                self._findings.add("returned", f"{found[0]} in a reply after forget")


def _text(turn, side):
    return f"{marker(turn.user, turn.number, side)} is about {_TOPICS[turn.number % len(_TOPICS)]}."
