"""Notes failed attempts, counts what the worker has set aside, and has that tried again."""

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory import check_results, checks
from twotier.adapters.postgres.users import LockedUser
from twotier.models.basics import UserKey
from twotier.models.batches import Batch, DueDigest, DueSummary, Failure

# Besides messages, for the user whose row is %(id)s.
SET_ASIDE = f"""(
    {checks.FAILED_CHECKS} + (
        SELECT count(*) FROM twotier.sessions
        WHERE user_id = %(id)s AND (summary_failed OR digest_failed)
    ) + (
        SELECT count(DISTINCT passage_id / 1024) FROM twotier.vectors
        WHERE refused AND space_id IN (SELECT id FROM twotier.spaces WHERE user_id = %(id)s)
    )
)"""


def note(user: LockedUser, batch: Batch, failure: Failure) -> int:
    """Gives how many things were set aside."""
    if user.erased_version != batch.erased_version:  # its cause may be gone
        return 0
    if batch.check:
        return check_results.fail(user, batch.check, failure)
    count = user.db.execute(
        """
        UPDATE twotier.messages SET attempts = %(attempts)s, failure = %(cause)s,
            extraction = CASE WHEN %(give_up)s THEN 'failed' ELSE extraction END
        WHERE id = ANY(%(ids)s) AND extraction = 'pending'
        """,
        vars(failure) | {"ids": [stored.row for stored in batch.messages]},
    ).rowcount
    if batch.summary:
        count += _note_on_session(user, "summary", batch.summary, failure)
    elif not batch.messages:
        count += sum(_note_on_session(user, "digest", due, failure) for due in batch.digests)
    return count if failure.give_up else 0


def _note_on_session(
    user: LockedUser, kind: str, due: DueSummary | DueDigest, failure: Failure
) -> int:
    """Giving up steps over the messages that were shown, so that it goes on without them."""
    return user.db.execute(
        f"""
        UPDATE twotier.sessions SET {kind}_attempts = %(attempts)s,
            {kind}_seq = CASE WHEN %(give_up)s THEN %(through_seq)s ELSE {kind}_seq END,
            {kind}_failed = {kind}_failed OR %(give_up)s
        WHERE user_id = %(user_id)s AND name = %(session_id)s AND {kind}_seq = %(covered_seq)s
        """,
        vars(due) | vars(failure) | {"user_id": user.id},
    ).rowcount


def users_with_failed_notes_or_vectors(db: Connection) -> list[UserKey]:
    found = db.execute(
        """
        SELECT key FROM twotier.users WHERE id IN (
            SELECT user_id FROM twotier.sessions WHERE summary_failed OR digest_failed
            UNION SELECT user_id FROM twotier.spaces
            WHERE id IN (SELECT space_id FROM twotier.vectors WHERE refused)
        )
        """
    )
    return [row.key for row in found]


def retry_notes_and_vectors(user: LockedUser) -> None:
    user.db.execute(
        """
        DELETE FROM twotier.vectors
        WHERE refused AND space_id IN (SELECT id FROM twotier.spaces WHERE user_id = %s)
        """,
        [user.id],
    )
    # A summary is written again from the start, unless it holds messages that have expired.
    user.db.execute(
        """
        UPDATE twotier.sessions s SET summary = NULL, summary_seq = 0, summary_attempts = 0
        WHERE user_id = %s AND summary_failed AND (summary IS NULL OR EXISTS (
            SELECT FROM twotier.messages WHERE session_id = s.id AND said_at <= s.started_at
        ))
        """,
        [user.id],
    )
    user.db.execute(
        """
        UPDATE twotier.sessions SET summary_failed = false, digest_failed = false,
            digest_seq = CASE WHEN digest_seq IS NOT NULL THEN 0 END, digest_attempts = 0
        WHERE user_id = %s AND (summary_failed OR digest_failed)
        """,
        [user.id],
    )


def retry_messages_and_checks(db: Connection) -> int:
    """Of every user. Counts the messages."""
    checks.retry_failed(db)
    # The search that would catch what a withdrawn message teaches again is over by now.
    return db.execute(
        """
        UPDATE twotier.messages SET attempts = 0,
            extraction = CASE WHEN muted THEN 'done' ELSE 'pending' END,
            failure = CASE WHEN muted THEN 'It was withdrawn before it could be read.' END
        WHERE extraction = 'failed'
        """
    ).rowcount
