"""Reads the messages that a session's digest has yet to cover, and writes the next digest."""

from collections.abc import Mapping
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.scopes import of_agent
from twotier.adapters.postgres.users import USER_ID, LockedUser
from twotier.models.batches import Batch, DueDigest, SessionDigest

_MESSAGES = 200
_SESSIONS_ALONE = 5
_OTHER_SESSIONS = 2

# Of a message: it may go into a summary or a digest. One that made the model fail may not.
MAY_BE_NOTED = "NOT muted AND extraction <> 'skipped' AND (extraction <> 'failed' OR attempts = 0)"

# Of a session `s`. A last reply is not worth a call: it waits for the user's next message.
IS_DUE = """(s.digest_seq < s.last_seq AND (s.digest_seq = 0 OR EXISTS (
    SELECT FROM twotier.messages WHERE session_id = s.id AND seq > s.digest_seq
        AND role = 'user' AND extraction = 'done' AND NOT muted
)))"""

# A digest stops short of a message that a later call will read.
_SESSIONS = f"""
    SELECT s.*, least(s.last_seq, (
        SELECT min(seq) - 1 FROM twotier.messages
        WHERE user_id = s.user_id AND session_id = s.id AND extraction = 'pending'
            AND id <> ALL(%(new)s::bigint[])
    )) AS through_seq
    FROM twotier.sessions s WHERE user_id = {USER_ID}
"""


def due(db: Connection, user: str) -> list[DueDigest]:
    """One agent's that need a call of their own. One that has made the model fail goes alone."""
    found = db.execute(
        f"{_SESSIONS} AND {IS_DUE} ORDER BY digest_attempts, last_seq DESC LIMIT {_SESSIONS_ALONE}",
        {"user": user, "new": []},
    ).fetchall()
    together = [s for s in found if not s.digest_attempts and s.agent == found[0].agent]
    return [_read(db, s) for s in together or found[:1]]


def beside(db: Connection, batch: Batch, *, with_others: bool) -> list[DueDigest]:
    """Those of the batch's sessions, and of a few others that ended on a reply not yet read."""
    values = {
        "user": batch.user,
        "agent": batch.agent,
        "new": [stored.row for stored in batch.messages],
        "names": list({stored.session_id for stored in batch.messages}),
        "others": _OTHER_SESSIONS if with_others else 0,
    }
    # A muted message that is still pending is shown, so its session's digest must wait.
    own = db.execute(
        f"""
        {_SESSIONS} AND name = ANY(%(names)s) AND id NOT IN (
            SELECT session_id FROM twotier.messages WHERE id = ANY(%(new)s) AND muted
        ) ORDER BY id
        """,
        values,
    ).fetchall()
    others = db.execute(
        f"""
        {_SESSIONS} AND name <> ALL(%(names)s) AND digest_seq < last_seq AND NOT {IS_DUE}
            AND {of_agent("s")}
        ORDER BY last_seq DESC LIMIT %(others)s
        """,
        values,
    ).fetchall()
    return [_read(db, session) for session in own + others]


def _read(db: Connection, session: Any) -> DueDigest:
    # Starting from the summary keeps the first digest of a long session to one call.
    text = session.digest if session.digest_seq else session.summary
    after_seq = session.digest_seq or session.summary_seq
    found = db.execute(
        f"""
        SELECT * FROM twotier.messages WHERE session_id = %s AND seq > %s AND seq <= %s
            AND role <> 'tool' AND {MAY_BE_NOTED}
        ORDER BY seq LIMIT {_MESSAGES}
        """,
        [session.id, after_seq, session.through_seq],
    )
    messages = [rows.stored_message(row, session.name) for row in found]
    through_seq = messages[-1].seq if len(messages) == _MESSAGES else session.through_seq
    return DueDigest(
        session_id=session.name,
        title=session.title,
        text=text,
        covered_seq=session.digest_seq,
        through_seq=max(through_seq, after_seq),
        messages=messages,
        attempts=session.digest_attempts,
    )


_UNCHANGED = """
    user_id = %(user_id)s AND name = %(session_id)s
        AND digest_seq IS NOT DISTINCT FROM %(covered_seq)s
"""


def save(user: LockedUser, batch: Batch, written: Mapping[str, SessionDigest]) -> None:
    """The messages count as covered even if the model gave no digest, so nothing waits on one."""
    for digest in batch.digests:
        new = written.get(digest.session_id, SessionDigest("", ""))
        user.db.execute(
            f"""
            UPDATE twotier.sessions SET digest_seq = %(through_seq)s, digest_attempts = 0,
                title = coalesce(nullif(%(title)s, ''), title),
                digest = coalesce(nullif(%(text)s, ''), digest)
            WHERE {_UNCHANGED}
            """,
            vars(digest) | vars(new) | {"user_id": user.id},
        )
    if left_out := {m.session_id for m in batch.messages} - {d.session_id for d in batch.digests}:
        user.db.execute(
            "UPDATE twotier.sessions SET digest_seq = 0"
            " WHERE user_id = %s AND name = ANY(%s) AND digest_seq IS NULL",
            [user.id, list(left_out)],
        )
