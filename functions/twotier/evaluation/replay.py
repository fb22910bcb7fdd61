"""Plays a case through an extractor turn by turn, as the worker would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile

from twotier.core.extraction.numbered_batch import NumberedBatch, last_day
from twotier.core.extraction.review import review
from twotier.core.memory.current import decide_current, facts_to_store, newest
from twotier.evaluation.cases import Case
from twotier.models.basics import UserKey, digest
from twotier.models.batches import (
    Background,
    Batch,
    DueDigest,
    KnownMemory,
    SessionDigest,
    StoredMessage,
)
from twotier.models.chat import Usage
from twotier.models.claims import FactClaim, MemoryClaim, StoredClaim
from twotier.models.messages import Message
from twotier.ports import Extractor

# Fixed, so that a case without times gives the same result on any day.
_START = datetime(2025, 1, 6, 9, 0, tzinfo=UTC)
_EARLIER_MESSAGES = 10
_RELATED_MESSAGES = 4


@dataclass(frozen=True)
class Learned:
    """What is current at the time of a case's latest message."""

    facts: dict[str, str]
    memories: list[str]
    digests: list[str]
    usage: Usage


def replay(
    case: Case, extractor: Extractor, *, fact_keys: Sequence[str], timeout_seconds: float
) -> Learned:
    """Extracts after each user message and its replies. Raises ModelFailed."""
    claims: list[StoredClaim] = []
    digests: dict[str, SessionDigest] = {}
    messages, usage = _transcript(case), Usage()
    for turn in (stored for stored in messages if stored.message.role == "user"):
        background = _background(claims, messages[: turn.seq])
        due = _due_digest(turn, messages[turn.seq :], digests.get(turn.session_id))
        batch = NumberedBatch(Batch(UserKey(""), 0, [turn], None, [due]), background)
        extraction = extractor.extract(batch.request, timeout_seconds)
        result = batch.result(review(batch.request, extraction.proposals, fact_keys=fact_keys))
        new_facts = facts_to_store(result.facts, claims, background.facts)
        claims = decide_current(_stored(claims, [*new_facts, *result.memories]), result.memories)
        digests |= result.digests
        usage += extraction.usage
    facts, memories = (_holding(_current(claims, kind), messages) for kind in ("fact", "memory"))
    return Learned(
        facts={fact.topic: _describe(fact) for fact in facts},
        memories=list(map(_describe, memories)),
        digests=[f"{digest.title}: {digest.text}" for digest in digests.values()],
        usage=usage,
    )


def _background(claims: list[StoredClaim], so_far: list[StoredMessage]) -> Background:
    """With no search to ask, it has every current memory, and the latest of other sessions."""
    *before, turn = (stored for stored in so_far if stored.message.role != "system")
    facts = _holding(_current(claims, "fact"), so_far)
    return Background(
        neighbours=[m for m in before if m.session_id == turn.session_id][-_EARLIER_MESSAGES:],
        facts={fact.topic: str(fact.text) for fact in facts},
        memories=[
            KnownMemory(
                m.row, str(m.text), m.stated[0], m.ends_at, m.is_instruction, bool(m.fact_row)
            )
            for m in _current(claims, "memory")
        ],
        ending_facts=frozenset(fact.topic for fact in facts if fact.ends_at),
        related=[m for m in before if m.session_id != turn.session_id][-_RELATED_MESSAGES:],
    )


def _due_digest(
    turn: StoredMessage, later: list[StoredMessage], old: SessionDigest | None
) -> DueDigest:
    session = (m for m in later if m.session_id == turn.session_id and m.message.role != "system")
    exchange = [turn, *takewhile(lambda stored: stored.message.role != "user", session)]
    title, text = (old.title, old.text) if old else (None, None)
    return DueDigest(turn.session_id, title, text, None, exchange[-1].seq, exchange)


def _transcript(case: Case) -> list[StoredMessage]:
    # Undated messages before the first dated one must not count as newer than it.
    time = next((m.created_at for m in case.messages if m.created_at), _START)
    stored = []
    for n, m in enumerate(case.messages, start=1):
        time = m.created_at or time
        message = Message(id=str(n), role=m.role, content=m.content, name=m.name, created_at=time)
        # A case may name its sessions freely, but a source needs an id.
        stored.append(StoredMessage(n, n, digest(m.session).hex(), message))
    return stored


def _stored(claims: list[StoredClaim], new: Sequence[FactClaim | MemoryClaim]) -> list[StoredClaim]:
    """Stands in for the table: one row for each digest, dated by its newest statement."""
    table = {(claim.kind, claim.digest): claim for claim in claims}
    for claim in new:
        row, said = len(table) + 1, claim.statements[-1]
        if isinstance(claim, FactClaim):
            kind, topic, text = "fact", claim.key, claim.value
        else:
            kind, topic, text = "memory", str(row), claim.text
        fresh = StoredClaim(row, kind, topic, text, claim.digest, (said.said_at, said.seq))
        known = table.get((kind, claim.digest), fresh)
        if isinstance(claim, MemoryClaim) and claim.is_instruction:
            known = replace(known, is_instruction=True)
        if fresh.stated >= known.stated:
            table[kind, claim.digest] = replace(known, stated=fresh.stated, ends_at=said.ends_at)
    return list(table.values())


def _current(claims: list[StoredClaim], kind: str) -> list[StoredClaim]:
    current = (c for c in newest(claims, kind).values() if c.text and c.replaced_by is None)
    return sorted(current, key=lambda claim: (claim.stated, claim.row))


def _holding(claims: list[StoredClaim], messages: list[StoredMessage]) -> list[StoredClaim]:
    """Those that have not ended by the time of the latest message."""
    moment = max(stored.message.created_at for stored in messages)
    return [claim for claim in claims if claim.ends_at is None or moment < claim.ends_at]


def _describe(claim: StoredClaim) -> str:
    end = f" [ends {last_day(claim.ends_at, claim.stated[0])}]" if claim.ends_at else ""
    return f"{claim.text}{' [instruction]' * claim.is_instruction}{end}"
