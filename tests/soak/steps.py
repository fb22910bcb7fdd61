"""What the clients do. Each step enters itself in the ledger, and then sends its requests."""

import itertools
import math
import random
import threading
from collections import Counter
from dataclasses import replace

from tests.soak.ledger import DELETED, KEPT, STORED, Merge, Removal, Scope, Span, Write

# Dealt in shuffled rounds of 250 turns, so that even a short run meets every kind.
ROUND = {
    "record": 195,
    "chat": 55,
    "resend": 15,
    "recall": 8,
    "save memory": 8,
    "set fact": 4,
    "edit": 6,
    "reword": 3,
    "delete message": 3,
    "delete and later": 2,
    "delete session": 1,
    "delete memory": 3,
    "delete fact": 1,
    "erase fact": 1,
    "delete agent": 1,
    "merge": 4,
    "forget": 1,
    "forget member": 1,
    "forget group": 1,
}
_TOPICS = ("tea", "trains", "lisbon", "chess", "gardens", "family", "jazz", "running")
_GROUPS = [f"soak-{number}" for number in range(6)]  # the ids of users too
_SESSIONS = {"main": 4, "other": 2, "coach": 2, "tutor": 2, "private": 1}
_AGENTS = ("coach", "tutor")
_ON_MEMORIES = ("reword", "delete memory")
_RECENT_WRITES = 150
_TRIES_FOR_A_TARGET = 40


def plan(seed, turns, users):
    """(kind, user, a seed for its details). Busy users come in runs, so their requests overlap."""
    chance, user = random.Random(seed), 0
    while True:
        for kind in chance.sample(list(ROUND), sum(ROUND.values()), counts=ROUND.values()):
            turns -= kind in ("record", "chat")
            if turns < 0:
                return
            user = user if chance.random() < 0.25 else chance.randrange(users)
            yield kind, f"soak-{user}", chance.getrandbits(32)


class Steps:
    def __init__(self, clients, ledger, findings):
        self.done = Counter()
        self.unmirrored = set()
        """The owner and session of turns that met Redis and SQS down together."""
        self._call, self._ledger, self._findings = clients.call, ledger, findings
        self._lock = threading.RLock()
        self._guests = Counter()
        self._busy = set()
        """The accounts and groups in which a removal or a merge is under way."""

    def run(self, kind, account, seed):
        chance = random.Random(seed)
        if kind == "recall":
            scope = replace(self._scope(account, chance), session=None)
            body = {"query": chance.choice(_TOPICS), **_search(scope)}
            yield from self._call(scope, "POST", "/v1/recall", body)
        elif kind in ("record", "chat", "save memory", "set fact"):
            yield from self._write(kind, account, chance)
        elif not (yield from self._follow_up(kind, account, chance)):
            return
        self.done[kind] += 1

    def _scope(self, account, chance):
        [session] = chance.choices(list(_SESSIONS), _SESSIONS.values())
        scope = Scope(account, None, session if session in _AGENTS else None, session)
        scope = replace(scope, incognito=session == "private")
        if chance.random() < 0.2:
            # All guests use the same sessions, so that a second merge has to rename them.
            guest = f"{account}.guest{self._guests[account]}"
            scope = replace(scope, user=guest, session=f"guest-{session}")
        if chance.random() < 0.2:
            return replace(scope, group=chance.choice(_GROUPS), session=session)
        return replace(scope, reads=tuple(chance.sample(_GROUPS, chance.choice([0, 0, 1, 2]))))

    def _enter(self, kind, scope, topic, replaces=None):
        parts = {"save memory": "m", "reword": "m", "set fact": "f", "edit": "qmf"}.get(
            kind, "qamf"
        )
        if "q" not in parts:
            agent = None if parts == "f" else scope.agent
            scope = Scope(scope.user, scope.group, agent)
        elif scope.incognito:
            parts = parts.removesuffix("mf")
        with self._lock:
            write = Write(kind, len(self._ledger.writes), scope, topic, parts, replaces)
            self._ledger.writes[write.number] = write
        return write

    def _write(self, kind, account, chance):
        with self._lock:
            write = self._enter(kind, self._scope(account, chance), chance.choice(_TOPICS))
        scope = write.scope
        if kind == "record":
            body = {"session_id": scope.session, "query": f"What about {write.topic}?"}
            yield from self._call(scope, "POST", "/v1/context", body | _search(scope))
            yield from self._record(write)
        elif kind == "chat":
            # Twice, as if the first answer had been lost on its way.
            for _ in range(2 if chance.random() < 0.1 else 1):
                yield from self._chat(write)
        elif kind == "save memory":
            body = {"memories": [{"text": write.text("m")}], "agent": scope.agent}
            yield from self._call(scope, "POST", "/v1/memories", body)
        else:
            body = {"value": write.text("f")}
            yield from self._call(scope, "PUT", f"/v1/facts/{write.topic}", body)
        write.sends[0].finish()

    def _record(self, write, *, is_resend=False):
        messages = [
            {"id": _message_id(write, part), "role": role, "content": write.text(part)}
            for part, role in (("q", "user"), ("a", "assistant"))
            if part in write.parts
        ]
        body = {"messages": messages, "replace": write.kind == "edit", **_keeping(write.scope)}
        path = f"/v1/sessions/{write.scope.session}/messages"
        reply = yield from self._call(write.scope, "POST", path, body)
        self._acknowledged(write, reply, is_resend)

    def _chat(self, write):
        scope = write.scope
        body = {"session_id": scope.session, "message": write.text("q"), "include_context": True}
        body |= {"message_id": _message_id(write, "q"), **_keeping(scope), **_search(scope)}
        # A chat gets a lasting 409 when a delete or a merge has overtaken it.
        reply = yield from self._call(scope, "POST", "/v1/chat", body, may_be=409)
        self._acknowledged(write, reply)

    def _acknowledged(self, write, reply, is_resend=False):
        degraded = reply["degraded"] if reply else []
        write.was_refused |= reply is None
        write.rode |= "store" in degraded and not is_resend
        if "window" in degraded and "queue" in degraded:
            self.unmirrored.add((write.scope.owner, write.scope.session))

    def _follow_up(self, kind, account, chance):
        """Waits for an earlier write that this kind of step can act on. Gives whether it acted."""
        for tries in range(_TRIES_FOR_A_TARGET):
            with self._lock:
                target = self._target(kind, account, chance, is_retry=tries > 2)
                if target and kind == "resend":
                    target.sends.append(span := Span())
                elif target:
                    self._busy |= target.scope.parties
            if target and kind == "resend":
                yield from self._record(target, is_resend=True)
                span.finish()
                return True
            if target:
                acted = yield from self._change(kind, target)
                with self._lock:
                    self._busy -= target.scope.parties
                if acted:
                    return True
            yield True
        return False

    def _target(self, kind, account, chance, *, is_retry):
        """One of the account's last writes if any will do, so that the two meet."""
        recent = itertools.islice(reversed(self._ledger.writes.values()), _RECENT_WRITES)
        fit = [write for write in recent if write.sent_by < math.inf and self._fits(kind, write)]
        if is_retry and kind in _ON_MEMORIES:  # the worker is behind, so take one that was saved
            fit = [write for write in fit if write.parts == "m"] or fit
        own = [write for write in fit if write.scope.account == account]
        return chance.choice(own[:4] or fit) if fit else None

    def _fits(self, kind, write):
        ledger, scope = self._ledger, write.scope
        has_moved = scope.user in ledger.merges
        if kind == "resend":
            if write.kind != "record" or has_moved or ledger.was_edited(write):
                return False
            fate = ledger.fate(write, "q")
            return fate in STORED or (fate == DELETED and not write.rode)
        if scope.parties & self._busy or ledger.straddles_merge(write):
            return False
        # The merge may not have named the session of a turn that rode.
        is_message = "q" in write.parts and not (has_moved and write.rode)
        fits = {
            "edit": is_message,
            "delete message": is_message,
            "delete and later": is_message and write.kind != "edit",
            "delete session": is_message,
            "reword": "m" in write.parts,
            "delete memory": "m" in write.parts,
            "delete fact": "f" in write.parts,
            "erase fact": "f" in write.parts,
            "delete agent": scope.agent,
            "merge": scope.user != scope.account and not has_moved,
            "forget": True,
            "forget member": scope.group,
            "forget group": scope.group,
        }
        return fits[kind] and all(ledger.fate(write, part) == KEPT for part in write.parts)

    def _change(self, kind, target):
        scope = self._ledger.scope_at(math.inf, target)
        if kind == "merge":
            yield from self._merge(scope)
            return True
        memory_id = None
        if kind in _ON_MEMORIES:
            memory_id = yield from self._find_memory(scope, target)
            if not memory_id:
                return False
        if kind in ("forget", "forget member"):
            kind, scope = "forget", Scope(scope.user)
        with self._lock:
            # A resend may have begun since the target was chosen. It would be a conflict.
            if kind == "edit" and target.sent_by == math.inf:
                return False
            self._ledger.add_removal(removal := Removal(kind, scope, target))
        if kind in ("edit", "reword"):
            yield from self._replace(removal, memory_id)
        else:
            yield from self._delete(removal, memory_id)
        removal.span.finish()
        return True

    def _find_memory(self, scope, write):
        """None if the worker has yet to learn it."""
        path = f"/v1/memories?q={write.word('m')}"
        page = yield from self._call(replace(scope, agent="*"), "GET", path)
        if page and page["memories"]:
            return page["memories"][0]["id"]
        if "q" not in write.parts:
            self._findings.add("lost", f"{write.word('m')} is not found by a search")
        return None

    def _replace(self, removal, memory_id):
        write = self._enter(removal.kind, removal.scope, removal.target.topic, removal.target)
        if removal.kind == "edit":
            yield from self._record(write)
        else:
            body = {"text": write.text("m")}
            yield from self._call(removal.scope, "PATCH", f"/v1/memories/{memory_id}", body)
        removal.rode = write.rode
        write.sends[0].finish()

    def _delete(self, removal, memory_id):
        scope, target = removal.scope, removal.target
        message = f"/v1/sessions/{scope.session}/messages/{_message_id(target, 'q')}"
        paths = {
            "forget": "/v1/me",
            "forget group": f"/v1/groups/{scope.group}",
            "delete agent": f"/v1/agents/{scope.agent}",
            "delete session": f"/v1/sessions/{scope.session}",
            "delete and later": f"{message}?and_later=true",
            "delete message": message,
            "delete memory": f"/v1/memories/{memory_id}",
            "delete fact": f"/v1/facts/{target.topic}",
            "erase fact": f"/v1/facts/{target.topic}?erase=true",
        }
        sender = Scope("") if removal.kind == "forget group" else scope
        # If a memory's delete was done but not answered, its repeat finds nothing.
        may_be = 404 if memory_id else None
        yield from self._call(sender, "DELETE", paths[removal.kind], may_be=may_be)

    def _merge(self, guest):
        with self._lock:
            self._guests[guest.account] += 1
            self._ledger.merges[guest.user] = merge = Merge()
        body = {"from_user_id": guest.user}
        reply = yield from self._call(Scope(guest.account), "POST", "/v1/merge", body)
        merge.renamed = reply["renamed"] if reply else {}
        merge.span.finish()


def _message_id(write, part):
    return f"{part}{write.versions[-1].number}"


def _search(scope):
    return {"agent": scope.agent, "groups": scope.reads}


def _keeping(scope):
    return {"agent": scope.agent} | ({"keep": "window"} if scope.incognito else {})
