"""What the clients sent and when, and from that what the stores must hold.

Requests overlap, so the order of two is known only if one ended before the other began.
"""

import math
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace

from twotier.models.basics import group_key, user_key

KEPT, FORGOTTEN, DELETED, EITHER = "kept", "forgotten", "deleted", "kept or gone"
HIDDEN, MAYBE_HIDDEN = "hidden", "kept or hidden"
STORED = (KEPT, HIDDEN, MAYBE_HIDDEN)

# A word that only one text has: the number of its write, and which part of that it is.
MARKER = re.compile(r"mk(\d+)([qamf])")
PARTS = {"q": "questions", "a": "answers", "m": "memories", "f": "facts"}

# What each kind of removal does to the parts of a write that it reaches.
_EFFECTS = {
    "forget": dict.fromkeys("qamf", FORGOTTEN),
    "forget group": dict.fromkeys("qamf", FORGOTTEN),
    "delete agent": dict.fromkeys("qamf", DELETED),
    "delete session": dict.fromkeys("qamf", DELETED),
    "delete and later": dict.fromkeys("qamf", DELETED),
    "delete message": dict.fromkeys("qmf", DELETED),
    "edit": dict.fromkeys("qmf", DELETED),
    "delete memory": {"m": DELETED, "q": HIDDEN},
    "reword": {"m": HIDDEN, "q": HIDDEN},
    "erase fact": {"f": DELETED, "q": HIDDEN},
    "delete fact": {"f": HIDDEN, "q": MAYBE_HIDDEN},
}


@dataclass
class Span:
    """From a request's first try to the answer that ended its tries."""

    start: float = field(default_factory=time.monotonic)
    end: float = math.inf

    def finish(self):
        self.end = time.monotonic()


@dataclass(frozen=True)
class Scope:
    """Who sends a request, and where to. In a group, the user is the author."""

    user: str
    group: str | None = None
    agent: str | None = None
    session: str | None = None
    incognito: bool = False
    reads: tuple[str, ...] = ()
    """The groups that its searches draw on."""

    @property
    def account(self):
        """The user, or the one whom this guest is to be merged into."""
        return self.user.partition(".")[0]

    @property
    def owner(self):
        return group_key(self.group) if self.group else user_key(self.user)

    @property
    def parties(self):
        return {self.account, self.owner} if self.group else {self.account}


@dataclass(eq=False)
class Write:
    """A turn or an edit with what it teaches, a saved or reworded memory, or a fact that is set."""

    kind: str
    number: int
    scope: Scope
    topic: str
    parts: str
    replaces: "Write | None" = None
    sends: list[Span] = field(default_factory=lambda: [Span()])
    rode: bool = False
    """Whether it was acknowledged while it was only in the queue."""
    was_refused: bool = False

    def word(self, part):
        return f"mk{self.number}{part}"

    def text(self, part):
        return f"{self.word(part)} is about {self.topic}."

    @property
    def versions(self):
        """Itself, and all that it has replaced, back to the first."""
        return [self, *(self.replaces.versions if self.replaces else [])]

    @property
    def sent_by(self):
        return max(span.end for span in self.sends)

    @property
    def place(self):
        """When it took its place in the session. A resend or an edit can overtake a riding turn."""
        first = self.versions[-1]
        return Span(first.sends[0].start, self.sent_by if first.rode else first.sends[0].end)


@dataclass
class Merge:
    span: Span = field(default_factory=Span)
    renamed: dict[str, str] = field(default_factory=dict)


@dataclass
class Removal:
    kind: str
    scope: Scope
    target: Write
    span: Span = field(default_factory=Span)
    rode: bool = False


class Ledger:
    """An account's removals and merges come one at a time, as do a group's. Writes overlap them."""

    def __init__(self):
        self.writes = {}
        self.merges = {}
        """By guest."""
        self._removals = defaultdict(list)

    def __str__(self):
        removals = (removal for listed in self._removals.values() for removal in listed)
        return "\n".join(map(repr, [*self.writes.values(), *removals, *self.merges.items()]))

    def add_removal(self, removal):
        scope = removal.scope
        self._removals[scope.owner if scope.group else scope.account].append(removal)

    def words_in(self, text):
        """The write and the part of each marker."""
        return [(self.writes[int(number)], part) for number, part in MARKER.findall(text)]

    def straddles_merge(self, write):
        """Then it may be the guest's, the account's, or both if it was tried twice."""
        merge = self.merges.get(write.scope.user)
        return bool(merge) and merge.span.start < write.sent_by

    def scope_at(self, moment, write):
        scope, merge = write.scope, self.merges.get(write.scope.user)
        if not merge or moment < merge.span.end:
            return scope
        session = scope.session if scope.group else merge.renamed.get(scope.session, scope.session)
        return replace(scope, user=scope.account, session=session)

    def owners(self, write, moment):
        """Whose it may be at that moment or later."""
        if write.scope.group or write.scope.user not in self.merges:
            return {write.scope.owner}
        scope = write.scope if self.straddles_merge(write) else self.scope_at(moment, write)
        return {scope.owner, user_key(scope.account)}

    def fate(self, write, part, moment=None):
        """In the end, or for a request that began at `moment`."""
        reaching = [
            (removal, _EFFECTS[removal.kind].get(part), reaches)
            for removal in self._removals_since(write)
            if (reaches := self._reaches(removal, write)) is not False
        ]
        # A resend cannot bring a stored message back, unless the tombstones have gone as well.
        may_return = write.rode or self.straddles_merge(write)
        may_return |= any(effect == FORGOTTEN for _, effect, _ in reaching)
        settled = write.sent_by if may_return else write.sends[0].end
        certain = {
            effect
            for removal, effect, reaches in reaching
            if reaches and settled < removal.span.start
            if removal.span.end < (moment or math.inf) and not (moment and removal.rode)
        }
        possible = {effect for _, effect, _ in reaching if effect}
        if gone := certain & {FORGOTTEN, DELETED}:
            return FORGOTTEN if FORGOTTEN in gone else DELETED
        if possible & {FORGOTTEN, DELETED} or (write.was_refused and self.straddles_merge(write)):
            return EITHER
        return HIDDEN if HIDDEN in certain else MAYBE_HIDDEN if possible else KEPT

    def was_forgotten_by(self, moment, write):
        """As `fate` would say, but quick enough for every word of every reply."""
        return any(
            removal.kind.startswith("forget")
            and write.sent_by < removal.span.start
            and removal.span.end < moment
            and self._reaches(removal, write)
            for removal in self._removals_since(write)
        )

    def was_edited(self, write):
        return any(r.kind == "edit" and r.target is write for r in self._removals_since(write))

    def _removals_since(self, write):
        began = write.sends[0].start
        return [r for p in write.scope.parties for r in self._removals[p] if r.span.end > began]

    def _reaches(self, removal, write):
        """True, False, or None if that depends on the order of overlapping requests."""
        kind, by, scope = removal.kind, removal.scope, self.scope_at(removal.span.start, write)
        has_moved = scope.user != write.scope.user
        yes = None if has_moved and self.straddles_merge(write) else True
        if kind == "forget":
            return scope.user == by.user and yes
        if kind in ("edit", "delete message", "reword"):
            return write is removal.target
        if kind == "delete memory":
            return write in _wordings(removal.target)
        if kind.endswith("fact"):
            if "f" not in write.parts or (write.topic, scope.group) != _fact_of(removal):
                return False
            # A merge applies the delete to what the other side had stated.
            return yes if scope.owner == by.owner else None
        if scope.owner != by.owner:
            return False
        if kind == "forget group":
            return True
        if kind == "delete agent":
            return scope.agent == by.agent and yes
        if has_moved and not scope.group and write is not removal.target:
            # A turn that came late may have gone to a session that the merge did not name.
            return None if scope.session and by.session.startswith(write.scope.session) else False
        if scope.session != by.session:
            return False
        return kind == "delete session" or _is_from(removal.target, write)


def _fact_of(removal):
    return removal.target.topic, removal.scope.group


def _wordings(write):
    return [write, *(_wordings(write.replaces) if write.kind == "reword" else [])]


def _is_from(first, write):
    if write is first or first.place.end < write.place.start:
        return True
    return False if write.place.end < first.place.start else None
