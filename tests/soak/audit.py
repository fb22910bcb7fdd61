"""Compares the stores with the ledger, once the faults have stopped and the queue is empty."""

import json
import math
from collections import Counter, defaultdict

from tests.soak.ledger import DELETED, FORGOTTEN, HIDDEN, KEPT, PARTS, STORED, Scope
from twotier.adapters.upstash import layout

VIOLATIONS = {
    "lost": "acknowledged messages, memories or facts lost",
    "doubled": "messages, memories or facts doubled",
    "crossed": "words that crossed users or groups",
    "strayed": "words that crossed agents",
    "exposed": "incognito words outside their session",
    "returned": "forgotten words that returned",
    "undeleted": "deleted or replaced words that remain",
    "unhidden": "withdrawn words that a model can still be given",
    "stale": "Redis values that differ from Postgres",
    "pending": "users or queues with work pending",
    "unanswered": "requests that crashed or never succeeded",
    "untried": "kinds of step that were never played",
}

# A place is a table, a kind of Redis key, the archive, or a listing of the API.
_HOMES = {"q": {"transcript", "s3"}, "a": {"transcript", "s3"}, "m": {"claims"}, "f": {"claims"}}
_SHOWN_IN = {"q": {"passages"}, "m": {"passages", "current memories"}}
_HIDDEN_FROM = {"q": {"passages", "sessions"}, "m": {"current memories"}, "f": {"current facts"}}
_INCOGNITO_PLACES = {"transcript", "messages", "redis window"}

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
            (SELECT count(*) FROM twotier.checks) AS checks,
            (SELECT count(*) FROM twotier.detached) AS erasures,
            (SELECT count(*) FROM twotier.departures) AS departures,
            (SELECT count(*) FROM twotier.merges
             WHERE ended_version IS NULL OR NOT is_indexed) AS merges,
            (SELECT count(*) FROM twotier.sessions
             WHERE archived_version <> version OR summary_seq < summary_due_seq) AS sessions,
            (SELECT count(*) FROM twotier.segments
             WHERE deletes > 0 OR NOT written OR former_key IS NOT NULL) AS segments,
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
        self._seen = defaultdict(Counter)
        """How often each word is in each place."""
        self.counts = Counter()

    def run(self, unmirrored):
        for name, count in unfinished(self._dependencies).items():
            self._findings.add("pending", f"{count} {name}")
        for place, owner, text in self._dependencies.contents():
            self._note(place, owner, text)
        scopes = [write.scope for write in self._ledger.writes.values()]
        owners = {Scope("", s.group) if s.group else Scope(s.user) for s in scopes}
        for scope in owners | {Scope(scope.account) for scope in scopes}:
            self._read_listings(scope, unmirrored)
        for write in self._ledger.writes.values():
            for part in write.parts:
                self._judge(write, part)

    def _note(self, place, owner, text):
        for write, part in set(self._ledger.words_in(text)):
            # The index holds a word in several columns.
            copies = 1 if place == "passages" else text.count(write.word(part))
            self._seen[write.word(part)][place] += copies
            if owner not in self._ledger.owners(write, math.inf):
                self._findings.add("crossed", f"{write.word(part)} in another's {place}")
            if write.scope.incognito and place not in _INCOGNITO_PLACES:
                self._findings.add("exposed", f"{write.word(part)} in {place}")

    def _judge(self, write, part):
        fate, seen = self._ledger.fate(write, part), self._seen[write.word(part)]
        self.counts[f"{PARTS[part]} {fate}"] += 1

        def report(kind, places):
            for place in places:
                self._findings.add(kind, f"{write.word(part)} is in {place} {seen[place]} times")

        if fate in (FORGOTTEN, DELETED):
            report("returned" if fate == FORGOTTEN else "undeleted", seen)
        if fate == HIDDEN:
            report("unhidden", _HIDDEN_FROM[part] & seen.keys())
        if fate in STORED:
            places = _HOMES[part] | (_SHOWN_IN.get(part, set()) if fate == KEPT else set())
            places = {"transcript"} if write.scope.incognito else places
            report("lost", [place for place in places if not seen[place]])
        if not self._ledger.straddles_merge(write):
            report("doubled", [place for place in _HOMES[part] if seen[place] > 1])

    def _read_listings(self, scope, unmirrored):
        """Reads Redis directly: a context request would repair what it found."""
        keys = layout.Keys(self._dependencies.settings["redis_prefix"], scope.owner)
        for row in self._dependencies.sql(_SESSIONS, [scope.owner]):
            messages = self._pages(scope, f"/v1/sessions/{row.name}/messages", "messages")
            self._note_listed("transcript", scope, [(m["content"], row.agent) for m in messages])
            if held := self._dependencies.redis_value(keys.window(row.name)):
                self._compare_window(scope, row, held, messages, unmirrored)
        memories = self._pages(scope, "/v1/memories", "memories")
        self._note_listed("current memories", scope, [(m["text"], m["agent"]) for m in memories])
        facts = self._clients.get(scope, "/v1/facts")["facts"]
        self._note("current facts", scope.owner, str(facts))
        if held := self._dependencies.redis_value(keys.facts):
            profile = layout.read_profile(dict(zip(held[::2], held[1::2], strict=True)))
            self.counts["Redis values compared"] += 1
            if profile is None or profile.values != facts:
                self._findings.add("stale", f"the facts of {scope}")
        me = self._clients.get(scope, "/v1/me")
        if me["pending"] or me["failed"]:
            self._findings.add("pending", f"{scope}: {me}")

    def _note_listed(self, place, scope, texts_and_agents):
        for text, agent in texts_and_agents:
            self._note(place, scope.owner, text)
            if any(write.scope.agent != agent for write, _ in self._ledger.words_in(text)):
                self._findings.add("strayed", f"{text!r} in {place} of agent {agent}")

    def _pages(self, scope, path, name):
        items, query = [], {"limit": 200}
        while True:
            page = self._clients.get(scope, path, **query)
            items += page[name]
            if page["next_cursor"] is None:
                return items
            query["cursor"] = page["next_cursor"]

    def _compare_window(self, scope, row, held, messages, unmirrored):
        *entries, trailer = held
        version, _, notes = trailer.split(" ", 2)
        shown = [json.loads(entry)["content"] for entry in entries], json.loads(notes)["summary"]
        truth = [m["content"] for m in messages[-self._window_messages :]], row.summary
        self.counts["Redis values compared"] += 1
        if shown == truth:
            return
        if (scope.owner, row.name) in unmirrored and int(version) < row.version:
            self.counts["windows left to the next read, as three stores failed at once"] += 1
        else:
            self._findings.add("stale", f"window {row.name} of {scope}: {shown}, not {truth}")
