"""Writes the outcome of a model call, in the transaction that marks its messages done."""

from dataclasses import replace

from twotier.adapters.postgres.memory import check_results, digests
from twotier.adapters.postgres.memory.claims import (
    read_profile,
    read_topics,
    still_wanted,
    store_claims,
)
from twotier.adapters.postgres.transcript.sessions import WindowRules, move_window
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.current import facts_to_store
from twotier.models.basics import now
from twotier.models.batches import Batch, DueSummary, ExtractionResult
from twotier.models.claims import AnyClaim, FactClaim, MemoryClaim
from twotier.models.mirror import Append, Change


def apply(
    user: LockedUser, batch: Batch, result: ExtractionResult, rules: WindowRules
) -> tuple[Change | None, Append | None]:
    ids = [stored.row for stored in batch.messages]
    still_pending = user.db.execute(
        "SELECT FROM twotier.messages WHERE id = ANY(%s) AND extraction = 'pending'", [ids]
    )
    # The model may have drawn on something deleted since, or another worker was quicker.
    if user.erased_version != batch.erased_version or still_pending.rowcount != len(ids):
        return None, None
    if batch.check:
        return check_results.apply(user, batch.check, result), None
    user.db.execute(
        "UPDATE twotier.messages SET extraction = 'done', failure = NULL WHERE id = ANY(%s)", [ids]
    )
    if result.forget:
        return _apply_with_requests(user, batch, result), None
    has_facts = _store(user, result.facts, result.memories)
    digests.save(user, batch, result.digests)
    append = _summarise(user, batch.summary, result.summary, rules) if batch.summary else None
    return user.changed(facts=has_facts) if has_facts or append else None, append


def _apply_with_requests(user: LockedUser, batch: Batch, result: ExtractionResult) -> Change:
    """A request reaches what was said before it, but not the value that it gives instead."""
    facts, memories, sessions = result.facts, result.memories, set()
    for seq in sorted({request.message.seq for request in result.forget}):
        (early_facts, facts), (early_memories, memories) = _split(facts, seq), _split(memories, seq)
        _store(user, early_facts, early_memories)
        sessions |= check_results.forget(user, [r for r in result.forget if r.message.seq == seq])
    _store(user, facts, memories)
    # Whatever this call wrote may carry the thing, so its digests and summary stay due.
    digests.save(user, replace(batch, digests=[]), {})
    return user.changed(sessions, facts=True, erased=True)


def _split(claims: list[AnyClaim], seq: int) -> tuple[list[AnyClaim], list[AnyClaim]]:
    early = [claim for claim in claims if all(s.seq < seq for s in claim.statements)]
    return early, [claim for claim in claims if claim not in early]


def _store(user: LockedUser, facts: list[FactClaim], memories: list[MemoryClaim]) -> bool:
    """Gives whether any fact was stored."""
    if facts := still_wanted(user, facts):
        lists = read_topics(user, [fact.key for fact in facts if fact.extends])
        facts = facts_to_store(facts, lists, read_profile(user.db, user.id).at(now()))
    store_claims(user, facts, still_wanted(user, memories))
    return bool(facts)


def fail(user: LockedUser, batch: Batch, cause: str, max_attempts: int, give_up: bool) -> int:
    if user.erased_version != batch.erased_version:
        return 0
    if batch.check:
        return check_results.fail(user, batch.check, max_attempts, give_up)
    values = {"max": max_attempts, "give_up": give_up, "user_id": user.id}
    counted = user.db.execute(
        """
        UPDATE twotier.messages SET
            attempts = greatest(attempts, least(attempts + 1, %(max)s)),
            extraction = CASE WHEN %(give_up)s THEN 'failed' ELSE extraction END,
            failure = %(cause)s
        WHERE id = ANY(%(ids)s) AND extraction = 'pending'
        """,
        {**values, "cause": cause, "ids": [stored.row for stored in batch.messages]},
    )
    if summary := batch.summary:
        # Giving up steps over the message, so that the summary goes on without it.
        user.db.execute(
            """
            UPDATE twotier.sessions SET
                summary_seq = CASE WHEN %(give_up)s THEN %(through)s ELSE summary_seq END,
                summary_attempts = CASE WHEN %(give_up)s THEN 0
                    ELSE greatest(summary_attempts, least(summary_attempts + 1, %(max)s)) END
            WHERE user_id = %(user_id)s AND name = %(name)s AND summary_seq = %(covered)s
            """,
            {
                **values,
                "name": summary.session_id,
                "covered": summary.covered_seq,
                "through": summary.through_seq,
            },
        )
    if not batch.messages:
        digests.fail(user, batch.digests, max_attempts, give_up)
    return counted.rowcount if give_up else 0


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
