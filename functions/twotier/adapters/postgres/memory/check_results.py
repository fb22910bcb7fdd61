"""Acts on the extractor's answer to a check, and on a request in a chat to forget something."""

from collections.abc import Collection, Sequence
from typing import Any

from twotier.adapters.postgres.memory import checks
from twotier.adapters.postgres.memory.claims import read_values
from twotier.adapters.postgres.memory.corrections import follow_rewording, retire_memories
from twotier.adapters.postgres.memory.other_agents import pass_on_request, shared_texts
from twotier.adapters.postgres.memory.removals import hiding_as_of, mark_hidden, request_in
from twotier.adapters.postgres.memory.repeats import claims_in_reach, facts_in_reach
from twotier.adapters.postgres.memory.withdrawals import (
    erase_claims,
    withdraw_claims,
    withdraw_messages,
    withdraw_notes,
    withdraw_sources,
)
from twotier.adapters.postgres.users import LockedUser
from twotier.models.batches import (
    ExtractionResult,
    Failure,
    ForgetRequest,
    Hit,
    RepeatSearch,
    Rewording,
)
from twotier.models.memories import Source
from twotier.models.mirror import Change

# A search that reaches one of these limits counts as failed.
_MAX_JUDGED = 1_000
_MAX_REPEATS_OF_REQUEST = 50
_MAX_SKIPPED = 3


def apply(
    user: LockedUser, due: RepeatSearch | Rewording, result: ExtractionResult
) -> Change | None:
    if (check := _row(user, due)) is None:
        return None
    if isinstance(due, Rewording):
        checks.close(user.db, check.id, failed=bool(result.flaw))
        stored = follow_rewording(user, check.claim_id, result.facts)
        return user.changed(facts=True) if stored else None
    room = _MAX_REPEATS_OF_REQUEST - check.repeats if check.message_name else None
    repeats = result.repeats[:room]
    change = _act_on(user, check, repeats) if repeats else None
    if check.kind == "repeats":
        _leave_withdrawn_unread(user, check)
    # A page that was cut short after a failure says nothing about the rest.
    is_over = not due.hits or not (result.repeats or due.attempts)
    is_capped = repeats != result.repeats or len(check.judged) + len(due.hits) >= _MAX_JUDGED
    if is_over or is_capped:
        checks.close(user.db, check.id, failed=check.skipped > 0 or not is_over)
    else:
        user.db.execute(
            """
            UPDATE twotier.checks SET judged = judged || %s::text[], repeats = repeats + %s,
                attempts = greatest(attempts - 1, 0)
            WHERE id = %s
            """,
            [[hit.key for hit in due.hits], len(repeats), check.id],
        )
    return change


def fail(user: LockedUser, due: RepeatSearch | Rewording, failure: Failure) -> int:
    """Giving up steps over the one hit that was shown, so that the search goes on without it."""
    if (check := _row(user, due)) is None:
        return 0
    if not failure.give_up:
        update = "UPDATE twotier.checks SET attempts = %s WHERE id = %s"
        user.db.execute(update, [failure.attempts, check.id])
        return 0
    if isinstance(due, Rewording) or check.skipped + 1 >= _MAX_SKIPPED:
        checks.close(user.db, check.id, failed=True)
    else:
        user.db.execute(
            """
            UPDATE twotier.checks
            SET judged = judged || %s::text[], skipped = skipped + 1, attempts = 0 WHERE id = %s
            """,
            [[hit.key for hit in due.hits], check.id],
        )
    return int(not check.skipped)


def forget(user: LockedUser, requests: Sequence[ForgetRequest]) -> set[str]:
    """Hides what they name, and withdraws them. A search for each subject finds the rest.

    Gives the sessions that it touched.
    """
    rows = [request.message.row for request in requests]
    sessions = withdraw_messages(user, rows)
    user.db.execute(
        "UPDATE twotier.messages SET failure = 'It asked to forget something.' WHERE id = ANY(%s)",
        [rows],
    )
    for request in requests:
        check = checks.queue_request(user, request)
        sessions |= _withdraw_claims(user, check, request.memories, request.facts)
    return sessions


def _row(user: LockedUser, due: RepeatSearch | Rewording) -> Any:
    """None if a later edit has superseded it, or another worker was quicker."""
    query = "SELECT * FROM twotier.checks WHERE id = %s AND NOT failed"
    return user.db.execute(query, [due.row]).fetchone()


def _leave_withdrawn_unread(user: LockedUser, check: Any) -> None:
    """Past the allowance a search runs ahead of extraction, which could teach the thing again."""
    user.db.execute(
        """
        UPDATE twotier.messages
        SET extraction = 'done', failure = 'It was withdrawn before it could be read.'
        WHERE user_id = %s AND extraction = 'pending' AND muted AND seq < %s
        """,
        [user.id, check.seq],
    )


def _act_on(user: LockedUser, check: Any, repeats: Sequence[Hit]) -> Change | None:
    memories = [hit.row for hit in repeats if hit.role == "memory"]
    if check.kind == "old_value":
        retire_memories(user, claims_in_reach(user.db, check.id, memories), check.claim_id)
        return None
    summaries = user.db.execute(
        "SELECT name FROM twotier.sessions WHERE id = ANY(%s)",
        [[hit.row for hit in repeats if hit.role == "summary"]],
    )
    sessions = withdraw_notes(user, [session.name for session in summaries])
    messages = [hit.row for hit in repeats if hit.role not in ("memory", "fact", "summary")]
    sessions |= withdraw_messages(user, messages)
    if check.message_name and check.agent is None and sessions:  # every agent could see those
        pass_on_request(user, check, [check.text])
    sessions |= _withdraw_claims(user, check, memories, [hit.fact for hit in repeats if hit.fact])
    return user.changed(sessions, facts=True, erased=True)


def _withdraw_claims(
    user: LockedUser,
    check: Any,
    memories: Collection[int],
    facts: Collection[tuple[str, str | None]],
) -> set[str]:
    """Only those that are within the check's reach now, under the lock.

    The extractor can misjudge, so they are only hidden unless the user asked to erase.
    """
    items: dict[str, list[str]] = {}
    for key, item in facts_in_reach(user.db, check) if facts else ():
        if (key, item) in facts or (key, None) in facts:
            items.setdefault(key, []).append(item)
    rows = claims_in_reach(user.db, check.id, memories)
    if not rows and not items:
        return set()
    if check.kind == "old_wording":  # a fact that they are linked to may still be true
        sources = mark_hidden(user, rows, hiding_as_of(user, check.seq, rows))
        return withdraw_sources(user, [(s.session_id, s.message_id) for s in sources]).sessions
    if check.erases:
        return erase_claims(user, rows, items, check.seq)[1]
    if check.message_name:
        pass_on_request(user, check, shared_texts(user, rows, items))
        by = request_in(user, Source(session_id=check.session_name, message_id=check.message_name))
    else:
        values = [value.row for key in items for value in read_values(user.db, user.id, key)]
        by = hiding_as_of(user, check.seq, rows + claims_in_reach(user.db, check.id, values))
    return withdraw_claims(user, rows, by, items)
