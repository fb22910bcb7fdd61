"""Works out about how many model calls the worker will make for what is imported."""

from collections import Counter, defaultdict
from math import ceil

from twotier.cli.importing.batches import Batch
from twotier.models.messages import as_text

# What one call of the worker reads, and the default window. A test holds these to the worker's.
_CALL_MESSAGES = 40
_CALL_CHARS = 30_000
_CALL_SESSIONS = 10
_SUMMARISED_CHARS = 1_500
_WINDOW_MESSAGES = 20


class Estimate:
    def __init__(self) -> None:
        self._users: dict[str | None, dict[str, Counter[str]]] = defaultdict(
            lambda: defaultdict(Counter)
        )

    def add(self, batch: Batch) -> None:
        for item in batch.items:
            # An export says of each message whether it has been read.
            if "role" in item and (batch.session_id or item.get("extraction") == "pending"):
                chars = len(as_text(item["content"]))
                session = self._users[batch.user_id][batch.session_id or str(item["session_id"])]
                session.update(messages=1, chars=min(chars, _SUMMARISED_CHARS))
                if item["role"] == "user":
                    session.update(turns=1, turn_chars=min(chars, _CALL_CHARS))

    def calls(self) -> tuple[int, int]:
        """The fewest, if sessions share calls, and the most, if each is read as it arrives."""
        fewest = most = 0
        for sessions in self._users.values():
            reads = [_calls(s["turns"], s["turn_chars"]) for s in sessions.values()]
            summaries = [_summary_calls(session) for session in sessions.values()]
            shared = sum(map(bool, reads)) / _CALL_SESSIONS
            fewest += max(ceil(sum(reads)), ceil(shared), sum(summaries))
            most += sum(map(ceil, reads)) + sum(summaries)
        return fewest, most


def _calls(messages: float, chars: float) -> float:
    return max(messages / _CALL_MESSAGES, chars / _CALL_CHARS)


def _summary_calls(session: Counter[str]) -> int:
    outside = max(session["messages"] - _WINDOW_MESSAGES, 0)
    return ceil(_calls(outside, session["chars"] * outside / session["messages"]))
