"""Compares the stores with the ledger, once the faults have stopped and the queue is empty."""

import json
from collections import Counter, defaultdict

from tests.soak.clients import user_id
from tests.soak.ledger import DELETED, FORGOTTEN, KEPT, MARKER, marker
from twotier.adapters.upstash import layout
from twotier.models.basics import user_key

VIOLATIONS = {
    "lost": "acknowledged messages lost",
    "doubled": "messages or memories doubled",
    "unlearned": "messages never extracted or archived",
    "crossed": "messages that crossed users",
    "returned": "forgotten messages that returned",
    "undeleted": "deleted messages that remain",
    "stale": "Redis values that differ from Postgres",
    "pending": "users or queues with work pending",
    "unanswered": "requests that crashed or never succeeded",
}

_SESSIONS = """
    SELECT s.* FROM twotier.sessions s JOIN twotier.users u ON u.id = s.user_id WHERE u.key = %s
"""


class Findings:
    def __init__(self):
        self.by_kind = {kind: set() for kind in VIOLATIONS}

    def add(self, kind, example):
        self.by_kind[kind].add(example)


def unfinished(dependencies):
    """What the worker and the sweep have yet to do."""
    [found] = dependencies.sql(
        """
        SELECT (SELECT count(*) FROM twotier.users WHERE stale_version IS NOT NULL) AS stale,
            (SELECT count(*) FROM twotier.messages WHERE extraction = 'pending') AS unextracted,
            (SELECT count(*) FROM twotier.sessions
             WHERE archived_version <> version OR summary_seq < summary_due_seq) AS sessions,
            (SELECT count(*) FROM twotier.segments WHERE deletes > 0 OR NOT written) AS segments,
            (SELECT coalesce(sum(passages), 0) FROM twotier.collections)
                - (SELECT count(*) FROM twotier.vectors) AS unembedded
        """
    )
    left = found._asdict() | {
        "jobs": dependencies.jobs_in(dependencies.queue_url),
        "dead letters": dependencies.jobs_in(dependencies.dead_url),
    }
    return {name: count for name, count in left.items() if count}


class Audit:
    def __init__(self, dependencies, clients, ledger, findings, window_messages):
        self._dependencies, self._clients, self._findings = dependencies, clients, findings
        self._ledger, self._window_messages = ledger, window_messages
        self.fates = {
            marker(turn.user, turn.number, side): ledger.fate(turn, side)
            for turn in ledger.turns.values()
            for side in "qa"
        }
        self.counts = Counter()

    def run(self):
        for name, count in unfinished(self._dependencies).items():
            self._findings.add("pending", f"{count} {name}")
        self._search_the_stores()
        for user, turns in self._ledger.turns_of.items():
            sessions = {name: self._transcript(user, name) for name in {t.session for t in turns}}
            self._count_messages(user, sessions)
            self._compare_redis(user, sessions)
            me = self._clients.get(user, "/v1/me")
            if me["pending"] or me["failed"]:
                self._findings.add("pending", f"user {user}: {me}")

    def _search_the_stores(self):
        seen = defaultdict(Counter)
        for place, owner, text in self._dependencies.contents():
            is_fact = place == "claims" and ",fact," in text
            for found in MARKER.finditer(text):
                word = found[0]
                seen["facts" if is_fact else place][word] += 1
                if owner != user_key(user_id(found[1])):
                    self._findings.add("crossed", f"{word} in another user's {place}")
                if self.fates[word] in (FORGOTTEN, DELETED):
                    kind = "returned" if self.fates[word] == FORGOTTEN else "undeleted"
                    self._findings.add(kind, f"{word} in {place}")
        for word in (word for word, fate in self.fates.items() if fate == KEPT):
            for place in ("s3", "claims") if word.endswith("q") else ("s3",):
                if (copies := seen[place][word]) != 1:
                    kind = "doubled" if copies else "unlearned"
                    self._findings.add(kind, f"{word} is in {place} {copies} times")

    def _transcript(self, user, session):
        messages, cursor = [], ""
        while cursor is not None:
            path = f"/v1/sessions/{session}/messages?limit=200{cursor and '&cursor='}{cursor}"
            page = self._clients.get(user, path)
            messages, cursor = messages + page["messages"], page["next_cursor"]
        return messages

    def _count_messages(self, user, sessions):
        stored = Counter(
            (name, MARKER.search(message["content"])[0])
            for name, messages in sessions.items()
            for message in messages
        )
        for turn in self._ledger.turns_of[user]:
            for word in (marker(user, turn.number, side) for side in "qa"):
                if stored[turn.session, word] > 1:
                    self._findings.add("doubled", f"{word} in the transcript")
                if not stored[turn.session, word] and self.fates[word] == KEPT:
                    self._findings.add("lost", word)

    def _compare_redis(self, user, sessions):
        """Reads Redis directly: a context request would repair what it found."""
        keys = layout.Keys(self._dependencies.settings["redis_prefix"], user_key(user_id(user)))
        if held := self._dependencies.redis_value(keys.facts):
            facts = layout.read_profile(dict(zip(held[::2], held[1::2], strict=True)))
            self.counts["Redis values compared"] += 1
            if facts is None or facts.values != self._clients.get(user, "/v1/facts")["facts"]:
                self._findings.add("stale", f"the facts of user {user}")
        rows = {row.name: row for row in self._dependencies.sql(_SESSIONS, [keys.user])}
        for name, messages in sessions.items():
            if held := self._dependencies.redis_value(keys.window(name)):
                self._compare_window(user, name, held, messages, rows.get(name))

    def _compare_window(self, user, session, held, messages, row):
        *entries, trailer = held
        version, _, notes = trailer.split(" ", 2)
        shown = [json.loads(entry)["content"] for entry in entries], json.loads(notes)["summary"]
        truth = [m["content"] for m in messages[-self._window_messages :]], row and row.summary
        self.counts["Redis values compared"] += 1
        if shown == truth:
            return
        if (user, session) in self._clients.unmirrored and row and int(version) < row.version:
            self.counts["windows left to the next read, as three stores failed at once"] += 1
        else:
            self._findings.add("stale", f"window {session} of user {user}")
