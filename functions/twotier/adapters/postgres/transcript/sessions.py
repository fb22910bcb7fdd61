"""A session's row: where its window starts, and how far its summary reaches."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.users import LockedUser
from twotier.models.basics import microseconds, now
from twotier.models.messages import REPLY_PREFIX, Message
from twotier.models.mirror import Append, Window


@dataclass(frozen=True)
class WindowRules:
    messages: int
    ttl_seconds: int

    @property
    def ttl(self) -> timedelta:
        return timedelta(seconds=self.ttl_seconds)


def find_session(user: LockedUser, name: str) -> Any:
    return user.db.execute(
        "SELECT id, name, version FROM twotier.sessions WHERE user_id = %s AND name = %s",
        [user.id, name],
    ).fetchone()


def open_session(
    user: LockedUser, name: str, rules: WindowRules, received_at: datetime | None = None
) -> Any:
    """The session's row, created if need be and marked active. An expired state is dropped.

    `received_at` is that of the turn that it is opened for.
    """
    first_seq = received_at and microseconds(received_at)
    [row] = user.db.execute(
        """
        INSERT INTO twotier.sessions AS s (user_id, name, started_at, active_at, first_seq)
        VALUES (%(user_id)s, %(name)s, %(now)s, %(now)s, %(first)s)
        ON CONFLICT (user_id, name) DO UPDATE SET
            active_at = %(now)s,
            first_seq = least(s.first_seq, excluded.first_seq, nullif(s.last_seq, 0)),
            state = CASE WHEN s.active_at > %(now)s - %(ttl)s THEN s.state END
        RETURNING id, name, version, started_at, last_seq, digest_seq, agent, metadata,
            metadata_seqs, message_count,
            first_seq, incognito, incognito_seq,
            (SELECT active_at FROM twotier.sessions WHERE id = s.id) AS was_active_at
        """,
        {"user_id": user.id, "name": name, "now": now(), "ttl": rules.ttl, "first": first_seq},
    )
    return row


def start_no_later(user: LockedUser, session: Any, said_at: datetime) -> None:
    """A session starts with its earliest message, which need not be the first to arrive."""
    if not session.last_seq or said_at < session.started_at:
        update = "UPDATE twotier.sessions SET started_at = %s WHERE id = %s"
        user.db.execute(update, [rows.in_utc(said_at), session.id])


def move_window(
    user: LockedUser,
    session: Any,
    rules: WindowRules,
    added: Sequence[Message] = (),
    removed: int = 0,
) -> Append:
    """Brings the session's row up to date after any change to what its window shows.

    Once messages have left a window, it counts as starting at its first user message, and the
    summary is due for all before that. A chat's next question is stored before its context is
    built, so a place is kept for it: what it will push out is then in the summary already.
    """
    [row] = user.db.execute(
        """
        WITH latest AS (
            SELECT seq, role, first_value(starts_with(name, %(reply)s)) OVER newest AS is_chat,
                row_number() OVER newest AS place
            FROM (
                SELECT seq, role, name FROM twotier.messages WHERE session_id = %(id)s
                ORDER BY seq DESC LIMIT %(size)s + 1
            ) m WINDOW newest AS (ORDER BY seq DESC)
        ), edge AS (
            SELECT coalesce(max(seq), 0) AS last_seq, coalesce(
                CASE WHEN bool_and(stays) THEN min(seq) END,
                min(seq) FILTER (WHERE stays AND role = 'user'),
                min(seq) FILTER (WHERE stays AND NOT is_chat),
                max(seq) + 1,
                0
            ) AS first_seq
            FROM (SELECT *, place + is_chat::int <= %(size)s AS stays FROM latest) m
        )
        UPDATE twotier.sessions s SET
            version = %(version)s,
            message_count = message_count + %(grown)s,
            last_seq = greatest(s.last_seq, edge.last_seq),
            window_seq = edge.first_seq,
            summary_due_seq = coalesce((
                SELECT max(seq) FROM twotier.messages
                WHERE session_id = %(id)s AND seq < edge.first_seq AND seq > s.summary_seq
                    AND extraction <> 'skipped'
            ), s.summary_seq)
        FROM edge WHERE id = %(id)s
        RETURNING message_count, summary, CASE WHEN active_at > %(expired)s THEN state END AS state
        """,
        {
            "id": session.id,
            "size": rules.messages,
            "reply": REPLY_PREFIX,
            "version": user.version,
            "grown": len(added) - removed,
            "expired": now() - rules.ttl,
        },
    )
    latest = list(added[-rules.messages :])
    window = Window(session.name, user.version, latest, row.message_count, row.summary, row.state)
    return Append(session.version, window)


def restart_summary(user: LockedUser, session: Any, changed_seq: int) -> None:
    """Drops a summary that reaches `changed_seq`. The worker writes it again from what is left."""
    user.db.execute(
        """
        UPDATE twotier.sessions SET summary = NULL, summary_seq = 0, summary_attempts = 0
        WHERE id = %s AND summary_seq >= %s
        """,
        [session.id, changed_seq],
    )


def rewind_digest(user: LockedUser, session: Any, late_seq: int) -> None:
    """Has the worker read on from a message that was stored behind what the digest covers."""
    user.db.execute(
        "UPDATE twotier.sessions SET digest_seq = %s - 1 WHERE id = %s AND digest_seq >= %s",
        [late_seq, session.id, late_seq],
    )
