"""What the clients sent and when, and from that what the stores must hold.

Requests overlap, so the order of two is known only if one ended before the other began.
"""

import math
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

KEPT, FORGOTTEN, DELETED, EITHER = "kept", "forgotten", "deleted", "either"

# A word that only one message has: its user, its turn, and whether it is question or answer.
MARKER = re.compile(r"mk(\d+)n(\d+)([qa])")


def marker(user, number, side):
    return f"mk{user}n{number}{side}"


@dataclass
class Span:
    """From a request's first try to the answer that ended its tries."""

    start: float = field(default_factory=time.monotonic)
    end: float = math.inf

    def finish(self):
        self.end = time.monotonic()


@dataclass(eq=False)
class Turn:
    user: int
    session: str
    number: int
    is_chat: bool
    sends: list[Span] = field(default_factory=lambda: [Span()])
    rode: bool = False
    """Whether it was acknowledged while it was only in the queue."""

    @property
    def sent_by(self):
        return max(span.end for span in self.sends)

    @property
    def place(self):
        """When it took its place in the session. A resend can overtake a turn that rides."""
        return Span(self.sends[0].start, self.sent_by if self.rode else self.sends[0].end)


@dataclass
class Erasure:
    kind: str
    """`message` (a question), `and_later`, `session` or `forget`."""
    target: Turn
    span: Span = field(default_factory=Span)

    def covers(self, turn, side):
        """True, False, or None if that depends on the order of two overlapping turns."""
        if self.kind == "forget":
            return True
        if self.kind == "message":
            return turn is self.target and side == "q"
        if turn.session != self.target.session:
            return False
        if self.kind == "session" or turn is self.target:
            return True
        if turn.place.end < self.target.place.start:
            return False
        return True if self.target.place.end < turn.place.start else None


class Ledger:
    def __init__(self):
        self.turns = {}
        self.turns_of = defaultdict(list)
        self.erasures_of = defaultdict(list)

    def add(self, turn):
        self.turns[turn.number] = turn
        self.turns_of[turn.user].append(turn)

    def fate(self, turn, side):
        erasures = [e for e in self.erasures_of[turn.user] if e.span.end > turn.sends[0].start]
        forgets = [erasure.span for erasure in erasures if erasure.kind == "forget"]
        if any(turn.sent_by < span.start and span.end < math.inf for span in forgets):
            return FORGOTTEN
        # Forget takes the tombstones too. Otherwise a resend cannot bring a stored message back.
        settled = turn.sent_by if forgets or turn.rode else turn.sends[0].end
        verdicts = [(erasure.covers(turn, side), erasure.span) for erasure in erasures]
        if any(covers and settled < span.start for covers, span in verdicts):
            return DELETED
        return KEPT if all(covers is False for covers, _ in verdicts) else EITHER

    def was_forgotten_by(self, moment, turn):
        return any(
            e.kind == "forget" and turn.sent_by < e.span.start and e.span.end < moment
            for e in self.erasures_of[turn.user]
        )

    def is_erasing(self, user):
        return any(erasure.span.end == math.inf for erasure in self.erasures_of[user])
