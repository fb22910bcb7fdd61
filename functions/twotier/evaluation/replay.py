"""Plays a case through an extractor turn by turn, as the worker would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from twotier.core.extraction.review import review
from twotier.evaluation.cases import Case
from twotier.evaluation.ledger import Claim, Ledger
from twotier.models.chat import Usage
from twotier.models.extraction import ExtractionRequest, ShownMemory, ShownMessage
from twotier.models.messages import text_of
from twotier.ports import Extractor
from twotier.text.secrets import redact

# Fixed, so that a case without times gives the same result on any day.
_START = datetime(2025, 1, 6, 9, 0, tzinfo=UTC)
_EARLIER_MESSAGES = 10


@dataclass(frozen=True)
class Learned:
    """What is current at the time of a case's latest message."""

    facts: dict[str, str]
    memories: list[str]
    usage: Usage


def replay(
    case: Case, extractor: Extractor, *, fact_keys: Sequence[str], timeout_seconds: float
) -> Learned:
    """Extracts after each user message. Raises ModelFailed."""
    ledger, usage = Ledger(), Usage()
    messages = _transcript(case)
    moments = {message.number: (message.said_at, message.number) for message in messages}
    for turn in (message for message in messages if message.role == "user"):
        so_far = messages[: turn.number]
        today = max(message.said_at for message in so_far).date()
        known = ledger.memories(today)
        earlier = [message for message in so_far[:-1] if message.session == turn.session]
        request = ExtractionRequest(
            [*earlier[-_EARLIER_MESSAGES:], replace(turn, is_new=True)],
            {key: str(claim.text) for key, claim in ledger.facts(today).items()},
            [ShownMemory(n, str(claim.text), claim.stated[0]) for n, claim in enumerate(known, 1)],
        )
        extraction = extractor.extract(request, timeout_seconds)
        ledger.apply(review(request, extraction.proposals, fact_keys=fact_keys), moments, known)
        usage += extraction.usage
    today = max(message.said_at for message in messages).date()
    facts = {key: _describe(claim) for key, claim in ledger.facts(today).items()}
    return Learned(facts, [_describe(claim) for claim in ledger.memories(today)], usage)


def _transcript(case: Case) -> list[ShownMessage]:
    sessions: dict[str, int] = {}
    # Undated messages before the first dated one must not count as newer than it.
    said_at = next((m.created_at for m in case.messages if m.created_at), _START)
    shown = []
    for number, message in enumerate(case.messages, start=1):
        said_at = message.created_at or said_at
        session = sessions.setdefault(message.session, len(sessions) + 1)
        text = redact(text_of(message.content))
        shown.append(
            ShownMessage(number, session, message.role, message.name, text, said_at, is_new=False)
        )
    return shown


def _describe(claim: Claim) -> str:
    return f"{claim.text} [ends {claim.ends_on}]" if claim.ends_on else str(claim.text)
