"""Incognito messages are stored for their own session's window, and go when that expires.

A turn that waited in the queue was acknowledged, so it is treated as of the time it was received.
A session can therefore hold both kinds of message, and each message says which it is.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.memory.deletes import delete_statements
from twotier.adapters.postgres.transcript.replacements import Edit
from twotier.adapters.postgres.transcript.sessions import WindowRules, move_window, open_session
from twotier.adapters.postgres.users import LockedUser
from twotier.errors import Conflict
from twotier.models.basics import microseconds, now
from twotier.models.messages import Turn

EXPIRED = "incognito_seq IS NOT NULL AND active_at <= %(expired)s"


def open_unexpired(
    user: LockedUser, name: str, rules: WindowRules, received_at: datetime | None = None
) -> Any:
    """Like `open_session`, but a write cannot revive what the sweep has yet to remove."""
    session = open_session(user, name, rules, received_at)
    if session.incognito_seq and session.was_active_at + rules.ttl <= (received_at or now()):
        _end(user, session, session.was_active_at, rules)
        return open_session(user, name, rules, received_at)
    return session


def incognito_ids(
    user: LockedUser,
    session: Any,
    turn: Turn,
    edits: Sequence[Edit],
    rules: WindowRules,
    *,
    queued: bool,
) -> set[str]:
    """Which of the turn's messages are incognito. A session's first turn decides for the rest."""
    seq, is_late = microseconds(turn.received_at), turn.began_at is not None
    every_id = {message.id for message in turn.messages}
    if session.incognito and not (is_late and seq < session.incognito_seq):
        return every_id
    # Its session may have expired while it waited, and the id may be in use again.
    ended = user.tombstones([user.subject("incognito", session.name)]) if queued else {}
    outlived = any(seq < end for end in ended.values())
    if turn.keep != "window" and not outlived:
        if edited := {edit.message.id for edit in edits if edit.incognito}:
            _mark(user, session, seq, whole=False)
        return edited
    is_first = seq == session.first_seq
    if not (is_first or is_late):
        raise Conflict(
            'keep: this session began without "window", so it cannot become incognito. '
            "Use a new session. Nothing was stored."
        )
    if is_first and session.last_seq:
        is_first = not outlived and _hide_overtakers(user, session, seq, rules)
    _mark(user, session, seq, whole=is_first)
    return every_id


def _mark(user: LockedUser, session: Any, seq: int, *, whole: bool) -> None:
    user.db.execute(
        "UPDATE twotier.sessions SET incognito = incognito OR %s,"
        " incognito_seq = least(incognito_seq, %s) WHERE id = %s",
        [whole, seq, session.id],
    )


def _hide_overtakers(user: LockedUser, session: Any, first_seq: int, rules: WindowRules) -> bool:
    """Undoes what was done with the turns that were stored ahead of an incognito first turn.

    False if they came after its window had expired, and so began a session of their own.
    """
    values = {
        "id": session.id,
        "first": first_seq,
        "end": first_seq + rules.ttl_seconds * 1_000_000,
    }
    hidden = user.db.execute(
        """
        UPDATE twotier.messages SET incognito = true, muted = true, extraction = 'skipped'
        WHERE session_id = %(id)s AND seq >= %(first)s AND EXISTS (
            SELECT FROM twotier.messages
            WHERE session_id = %(id)s AND seq BETWEEN %(first)s AND %(end)s
        )
        RETURNING seq
        """,
        values,
    )
    if not (places := [row.seq for row in hidden]):
        return not session.message_count
    user.db.execute(
        """
        UPDATE twotier.sessions SET summary = NULL, summary_seq = 0, summary_due_seq = 0,
            title = NULL, digest = NULL, digest_seq = NULL
        WHERE id = %(id)s
        """,
        values,
    )
    unlist_archived(user, "session_id = %(id)s AND seq >= %(first)s", values)
    delete_statements(user, "session_name = %s AND seq = ANY(%s)", [session.name, places])
    user.changed(facts=True, erased=True)
    return True


def end_expired(user: LockedUser, rules: WindowRules) -> list[str]:
    """Gives the ids of the sessions that changed."""
    found = user.db.execute(
        "SELECT id, name, version, active_at FROM twotier.sessions"
        f" WHERE user_id = %(user_id)s AND {EXPIRED}",
        {"user_id": user.id, "expired": now() - rules.ttl},
    ).fetchall()
    for session in found:
        _end(user, session, session.active_at, rules)
    return [session.name for session in found]


def check_import(user: LockedUser, session_ids: list[str]) -> None:
    """What went into an incognito session would be lost with it."""
    taken = user.db.execute(
        "SELECT name FROM twotier.sessions WHERE user_id = %s AND name = ANY(%s) AND incognito",
        [user.id, session_ids],
    ).fetchone()
    if taken:
        raise Conflict(
            f"records: session {taken.name} is incognito here. Delete it or let it expire, "
            "then send this page again."
        )


def _end(user: LockedUser, session: Any, active_at: datetime, rules: WindowRules) -> None:
    """Leaves only a hash of the session's id, for turns that are still in the queue."""
    ended = microseconds(active_at + rules.ttl)
    user.add_tombstones([(user.subject("incognito", session.name), b"")], ended)
    removed = user.db.execute(
        "DELETE FROM twotier.messages WHERE session_id = %s AND incognito", [session.id]
    )
    emptied = user.db.execute(
        """
        DELETE FROM twotier.sessions s WHERE id = %s AND incognito AND digest IS NULL
            AND NOT EXISTS (SELECT FROM twotier.messages WHERE session_id = s.id)
            AND NOT EXISTS (SELECT FROM twotier.archived WHERE session_id = s.id)
        """,
        [session.id],
    )
    if not emptied.rowcount:
        user.db.execute(
            "UPDATE twotier.sessions SET incognito = false, incognito_seq = NULL, state = NULL"
            " WHERE id = %s",
            [session.id],
        )
        move_window(user, session, rules, removed=removed.rowcount)
