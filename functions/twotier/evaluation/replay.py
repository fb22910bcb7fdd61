"""Plays a case through an extractor turn by turn, as the worker would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from twotier.core.extraction.numbered_batch import NumberedBatch
from twotier.core.extraction.review import review
from twotier.core.memory.current import decide_current, facts_to_store, newest
from twotier.evaluation.cases import Case
from twotier.models.basics import UserKey, digest
from twotier.models.batches import Background, Batch, KnownMemory, StoredMessage
from twotier.models.chat import Usage
from twotier.models.claims import FactClaim, MemoryClaim, StoredClaim
from twotier.models.messages import Message
from twotier.ports import Extractor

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
    claims: list[StoredClaim] = []
    messages, usage = _transcript(case), Usage()
    for turn in (stored for stored in messages if stored.message.role == "user"):
        so_far = messages[: turn.seq]
        facts, memories = _current(claims, so_far)
        earlier = [stored for stored in so_far[:-1] if stored.session_id == turn.session_id]
        background = Background(
            earlier[-_EARLIER_MESSAGES:],
            {fact.topic: str(fact.text) for fact in facts},
            [KnownMemory(memory.row, str(memory.text), memory.stated[0]) for memory in memories],
        )
        batch = NumberedBatch(Batch(UserKey(""), 0, [turn], None), background)
        extraction = extractor.extract(batch.request, timeout_seconds)
        result = batch.result(review(batch.request, extraction.proposals, fact_keys=fact_keys))
        new_facts = facts_to_store(result.facts, claims, background.facts)
        claims = decide_current(_stored(claims, [*new_facts, *result.memories]), result.memories)
        usage += extraction.usage
    facts, memories = _current(claims, messages)
    return Learned({f.topic: _describe(f) for f in facts}, list(map(_describe, memories)), usage)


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
        row, [said] = len(table) + 1, claim.statements  # a batch of one message
        if isinstance(claim, FactClaim):
            kind, topic, text = "fact", claim.key, claim.value
        else:
            kind, topic, text = "memory", str(row), claim.text
        fresh = StoredClaim(row, kind, topic, text, claim.digest, (said.said_at, said.seq))
        known = table.get((kind, claim.digest), fresh)
        if fresh.stated >= known.stated:
            table[kind, claim.digest] = replace(known, stated=fresh.stated, ends_at=said.ends_at)
    return list(table.values())


def _current(
    claims: list[StoredClaim], messages: list[StoredMessage]
) -> tuple[list[StoredClaim], list[StoredClaim]]:
    """The facts and the memories that hold at the time of the latest message."""
    moment = max(stored.message.created_at for stored in messages)

    def holding(kind: str) -> list[StoredClaim]:
        current = (c for c in newest(claims, kind).values() if c.text and c.replaced_by is None)
        return [claim for claim in current if claim.ends_at is None or moment < claim.ends_at]

    return holding("fact"), sorted(holding("memory"), key=lambda claim: (claim.stated, claim.row))


def _describe(claim: StoredClaim) -> str:
    last_day = claim.ends_at and claim.ends_at.date() - timedelta(days=1)
    return f"{claim.text} [ends {last_day}]" if last_day else str(claim.text)
