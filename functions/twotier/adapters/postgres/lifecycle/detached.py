"""Puts the rows of a large delete out of reach at once, and erases them in batches.

Until then they lie under a `user_id` that no user has, which `twotier.detached` lists.
"""

from collections.abc import Mapping

from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.users import LockedUser

# A batch holds the user's lock, so it must end well within the deadline of a turn.
_ROWS_AT_ONCE = 1_000
_BYTES_AT_ONCE = 500_000
_TOMBSTONES_AT_ONCE = 50_000

_FIRST_SESSIONS = (
    "SELECT id FROM twotier.sessions WHERE user_id = %(id)s ORDER BY name LIMIT %(rows)s"
)
_FIRST_MESSAGES = f"""
    SELECT m.* FROM ({_FIRST_SESSIONS}) s, LATERAL (
        SELECT id, size_bytes FROM twotier.messages WHERE session_id = s.id
        ORDER BY seq LIMIT %(rows)s
    ) m LIMIT %(rows)s
"""
# Memories first, or each would be updated as it loses its fact.
_FIRST_CLAIMS = """
    SELECT id, coalesce(octet_length(text), 0) AS size_bytes FROM twotier.claims
    WHERE user_id = %(id)s ORDER BY kind DESC, digest DESC LIMIT %(rows)s
"""


def detach_sessions(user: LockedUser, rows: list[int], version: int) -> int:
    """Frees their names, and gives the id that holds them. `version` is that of the delete."""
    values = {"rows": rows, "key": user.key, "user_id": user.id, "version": version}
    unlist_archived(user, "session_id = ANY(%(rows)s)", values)
    # The worker finds what is unread by its user, and not by its session.
    [holder] = user.db.execute(
        """
        WITH holder AS (
            INSERT INTO twotier.detached (user_key, user_id, version)
            VALUES (%(key)s, %(user_id)s, %(version)s) RETURNING id
        ), moved AS (
            UPDATE twotier.sessions SET user_id = (TABLE holder) WHERE id = ANY(%(rows)s)
        ), unread AS (
            UPDATE twotier.messages SET extraction = 'skipped'
            WHERE user_id = %(user_id)s AND extraction IN ('pending', 'failed')
                AND session_id = ANY(%(rows)s)
        )
        TABLE holder
        """,
        values,
    )
    return int(holder.id)


def detach_memories(user: LockedUser, agent: str, holder: int) -> int:
    """Counts them. No topic spans two agents, so nothing else becomes current."""
    return user.db.execute(
        "UPDATE twotier.claims SET user_id = %s, fact_id = NULL"
        " WHERE user_id + 0 = %s AND agent = %s",
        [holder, user.id, agent],
    ).rowcount


def detach_user(user: LockedUser, version: int) -> None:
    """Gives the user a new `id`, so `user` is of no further use. `version` dates the forget."""
    values = {"key": user.key, "id": user.id, "version": version}
    sessions = "SELECT id FROM twotier.sessions WHERE user_id = %(id)s"
    unlist_archived(user, f"session_id IN ({sessions})", values)
    # The row stays, a hash and some times, to turn away whatever is still in flight.
    user.db.execute(
        """
        WITH renewed AS (
            UPDATE twotier.users SET id = DEFAULT, facts_version = 0, name = NULL, active_at = NULL,
                erased_version = version, forgotten_version = %(version)s, stale_version = version
            WHERE id = %(id)s RETURNING id
        ), objects AS (
            UPDATE twotier.segments SET user_id = (TABLE renewed), deletes = deletes + 1
            WHERE user_id = %(id)s
        )
        INSERT INTO twotier.detached (id, user_key, user_id, version)
        VALUES (%(id)s, %(key)s, %(id)s, %(version)s)
        """,
        values,
    )


def deleted_contents(
    user: LockedUser, session_id: str, subjects: Mapping[str, bytes]
) -> set[tuple[bytes, bytes]]:
    """The tombstones of these messages, given by id, with those that a batch has yet to leave."""
    session = user.subject("session", session_id)
    found = set(user.tombstones([session, *subjects.values()]))
    if (session, b"") in found:
        unerased = user.db.execute(
            """
            SELECT m.name, digest
            FROM twotier.detached_sessions s JOIN twotier.messages m USING (session_id)
            WHERE s.user_id = %s AND version > %s AND s.name = %s AND m.name = ANY(%s)
            """,
            [user.id, user.forgotten_version, session_id, list(subjects)],
        )
        found |= {(subjects[row.name], row.digest) for row in unerased}
    return found


def erase_batch(user: LockedUser) -> bool:
    """Gives whether any of the user's detached rows are left."""
    query = "SELECT id, version FROM twotier.detached WHERE user_key = %s ORDER BY version"
    waiting = user.db.execute(query, [user.key]).fetchall()
    if not waiting:
        return False
    values = {"id": waiting[0].id, "rows": _ROWS_AT_ONCE, "bytes": _BYTES_AT_ONCE}
    messages = user.db.execute(
        f"""
        DELETE FROM twotier.messages m WHERE id = ANY({_within_size(_FIRST_MESSAGES)})
        RETURNING name, digest, (SELECT name FROM twotier.sessions WHERE id = session_id) AS session
        """,
        values,
    )
    if waiting[0].version > user.forgotten_version:
        gone = ((user.subject("message", m.session, m.name), m.digest) for m in messages)
        user.add_tombstones(gone, waiting[0].version)
    user.db.execute(
        f"DELETE FROM twotier.claims WHERE id = ANY({_within_size(_FIRST_CLAIMS)})", values
    )
    user.db.execute(
        f"""
        WITH emptied AS (
            DELETE FROM twotier.sessions s WHERE id = ANY(ARRAY({_FIRST_SESSIONS}))
                AND NOT EXISTS (SELECT FROM twotier.messages WHERE session_id = s.id OFFSET 0)
        )
        DELETE FROM twotier.tombstones WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM twotier.tombstones WHERE user_id = %(id)s LIMIT {_TOMBSTONES_AT_ONCE}
        ))
        """,
        values,
    )
    finished = user.db.execute(
        """
        DELETE FROM twotier.detached d WHERE user_key = %s
            AND NOT EXISTS (SELECT FROM twotier.sessions WHERE user_id = d.id OFFSET 0)
            AND NOT EXISTS (SELECT FROM twotier.claims WHERE user_id = d.id OFFSET 0)
            AND NOT EXISTS (SELECT FROM twotier.tombstones WHERE user_id = d.id OFFSET 0)
        """,
        [user.key],
    )
    return len(waiting) > finished.rowcount


def _within_size(rows: str) -> str:
    """An array of the first ids, and of at least one."""
    return f"""ARRAY(
        SELECT id FROM (
            SELECT id, sum(size_bytes) OVER (ROWS UNBOUNDED PRECEDING) - size_bytes AS before
            FROM ({rows}) first
        ) sized WHERE before < %(bytes)s
    )"""
