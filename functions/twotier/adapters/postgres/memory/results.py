"""Writes the outcome of a model call, in the transaction that marks its messages done."""

from dataclasses import replace

from twotier.adapters.postgres.memory import check_results, digests
from twotier.adapters.postgres.memory.claims import still_wanted, store_claims, with_room
from twotier.adapters.postgres.memory.late_facts import late_facts, remove_late_facts
from twotier.adapters.postgres.memory.overtaken import after_deletes
from twotier.adapters.postgres.transcript.sessions import WindowRules, move_window
from twotier.adapters.postgres.users import LockedUser
from twotier.models.batches import Batch, DueSummary, ExtractionResult
from twotier.models.claims import AnyClaim, FactClaim, MemoryClaim
from twotier.models.mirror import Append, Change


def apply(
    user: LockedUser, batch: Batch, result: ExtractionResult, rules: WindowRules
) -> tuple[Change | None, Append | None]:
    if (standing := after_deletes(user, batch, result)) is None:
        return None, None
    batch, result = standing
    ids = [stored.row for stored in batch.messages]
    if _is_outdated(user, batch):
        return None, None
    if batch.check:
        return check_results.apply(user, batch.check, result), None
    # With no attempts, a failed message may still be shown: it did not make the call fail.
    user.db.execute(
        """
        UPDATE twotier.messages SET attempts = 0,
            extraction = CASE WHEN id = ANY(%(failed)s) THEN 'failed' ELSE 'done' END,
            failure = CASE WHEN id = ANY(%(failed)s) THEN %(flaw)s END
        WHERE id = ANY(%(ids)s)
        """,
        {"ids": ids, "failed": _perhaps_missed(batch, result), "flaw": result.flaw},
    )
    if result.forget or late_facts(user, result):
        return _apply_with_requests(user, batch, result), None
    has_facts = _store(user, result.facts, result.memories)
    digests.save(user, batch, result.digests)
    append = _summarise(user, batch.summary, result.summary, rules) if batch.summary else None
    return user.changed(facts=has_facts) if has_facts or append else None, append


def _is_outdated(user: LockedUser, batch: Batch) -> bool:
    """Whether another worker was quicker, or a message has other metadata or another author."""
    shown = {stored.row: (stored.metadata, stored.author) for stored in batch.shown_messages}
    found = user.db.execute(
        "SELECT id, extraction, metadata, author FROM twotier.messages WHERE id = ANY(%s)",
        [list(shown)],
    ).fetchall()
    pending = {row.id for row in found if row.extraction == "pending"}
    is_read = any(stored.row not in pending for stored in batch.messages)
    return is_read or any((row.metadata, row.author) != shown[row.id] for row in found)


def _perhaps_missed(batch: Batch, result: ExtractionResult) -> list[int]:
    """What was left out of an answer is taken to concern the messages that the rest passes over."""
    if not result.flaw:
        return []
    claims: list[FactClaim | MemoryClaim] = [*result.facts, *result.memories]
    cited = {statement.seq for claim in claims for statement in claim.statements}
    cited |= {request.message.seq for request in result.forget}
    return [m.row for m in [m for m in batch.messages if m.seq not in cited] or batch.messages]


def _apply_with_requests(user: LockedUser, batch: Batch, result: ExtractionResult) -> Change:
    """A request reaches what was said before it, but not the value that it gives instead."""
    facts, memories, sessions = result.facts, result.memories, set()
    for seq in sorted({request.message.seq for request in result.forget}):
        (early_facts, facts), (early_memories, memories) = _split(facts, seq), _split(memories, seq)
        _store(user, early_facts, early_memories)
        sessions |= check_results.forget(user, [r for r in result.forget if r.message.seq == seq])
    _store(user, facts, memories)
    sessions |= remove_late_facts(user, result)
    # Whatever this call wrote may carry the thing, so its digests and summary stay due.
    digests.save(user, replace(batch, digests=[]), {})
    return user.changed(sessions, facts=True, erased=True)


def _split(claims: list[AnyClaim], seq: int) -> tuple[list[AnyClaim], list[AnyClaim]]:
    early = [claim for claim in claims if all(s.seq < seq for s in claim.statements)]
    return early, [claim for claim in claims if claim not in early]


def _store(user: LockedUser, facts: list[FactClaim], memories: list[MemoryClaim]) -> bool:
    """Gives whether any fact was stored."""
    if facts := still_wanted(user, facts):
        facts = with_room(user, facts)
    store_claims(user, facts, still_wanted(user, memories))
    return bool(facts)


def _summarise(
    user: LockedUser, due: DueSummary, text: str | None, rules: WindowRules
) -> Append | None:
    session = user.db.execute(
        """
        UPDATE twotier.sessions
        SET summary = coalesce(%s, summary), summary_seq = %s, summary_attempts = 0
        WHERE user_id = %s AND name = %s AND summary_seq = %s
        RETURNING id, name, version
        """,
        [text, due.through_seq, user.id, due.session_id, due.covered_seq],
    ).fetchone()
    return move_window(user, session, rules) if session else None
