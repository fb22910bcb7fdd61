"""Forgets a user: now, or as of a request that failed. Erases what any large delete has left."""

import logging
from collections import defaultdict
from datetime import datetime
from typing import Any

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.detached import detach_sessions, detach_user, erase_batch
from twotier.adapters.postgres.lifecycle.members import note_departures
from twotier.adapters.postgres.listings import count_all
from twotier.adapters.postgres.memory.deletes import delete_statements
from twotier.adapters.postgres.merging.guests import forget_merges
from twotier.adapters.postgres.transcript.sessions import WindowRules, move_window
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import UserKey, microseconds
from twotier.models.memories import Counts
from twotier.models.messages import REPLY_PREFIX

logger = logging.getLogger("twotier")

_TIMEOUT_SECONDS = 20
_BATCH_TIMEOUT_SECONDS = 8
_WORKER_TIMEOUT_SECONDS = 60

_SINCE = """
    SELECT imported_version >= %(at)s AS imported,
        EXISTS (SELECT FROM twotier.sessions
            WHERE user_id = u.id AND greatest(last_seq, state_version) >= %(at)s)
        OR EXISTS (SELECT FROM twotier.statements WHERE user_id = u.id AND seq >= %(at)s)
        OR EXISTS (SELECT FROM twotier.tombstones WHERE user_id = u.id AND version >= %(at)s)
        AS written
    FROM twotier.users u WHERE id = %(user_id)s
"""

# Its summary and digest may hold anything, so they stay behind, as does the older metadata.
_REOPEN = """
    WITH new AS (
        INSERT INTO twotier.sessions (
            user_id, name, started_at, active_at, message_count, digest_seq, state, state_version,
            agent, incognito, incognito_seq, metadata_seqs, metadata
        )
        SELECT %(user_id)s, %(name)s, coalesce(
                (SELECT min(said_at) FROM twotier.messages WHERE id = ANY(%(rows)s)), active_at
            ), active_at, cardinality(%(rows)s::bigint[]), 0 * digest_seq,
            CASE WHEN state_version >= %(at)s THEN state END, state_version,
            agent, incognito, incognito_seq, (
                SELECT jsonb_object_agg(key, value) FROM jsonb_each(metadata_seqs)
                WHERE value::bigint >= %(at)s
            ), (
                SELECT jsonb_object_agg(key, value) FROM jsonb_each(metadata)
                WHERE (metadata_seqs -> key)::bigint >= %(at)s
            )
        FROM twotier.sessions WHERE id = %(old)s RETURNING id, name, version
    ), messages AS (
        UPDATE twotier.messages SET session_id = (SELECT id FROM new) WHERE id = ANY(%(rows)s)
    ), passages AS (
        UPDATE twotier.passages SET session_id = (SELECT id FROM new)
        WHERE message_id = ANY(%(rows)s)
    ), archived AS (
        UPDATE twotier.archived SET session_id = (SELECT id FROM new)
        WHERE session_id = %(old)s AND seq >= %(at)s
    )
    TABLE new
"""


class PostgresForget:
    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def forget(self, user: UserKey) -> Counts:
        """Leaves the user's rows detached, for `erase_batch`."""

        def write(db: Connection) -> Counts:
            locked = lock_user(db, user)
            counts = count_all(db, locked.id)
            note_departures(locked)
            forget_merges(locked, locked.version)
            detach_user(locked, locked.version)
            return counts

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def forget_late(self, user: UserKey, requested_at: datetime) -> None:
        """Likewise, but spares whatever the user has stored since the request."""
        at = microseconds(requested_at)

        def write(db: Connection) -> None:
            locked = lock_user(db, user)
            if locked.forgotten_version >= at:
                return
            note_departures(locked, at)
            [since] = db.execute(_SINCE, {"user_id": locked.id, "at": at})
            if since.imported:
                # An import or a merge keeps its old times, so it looks like what was there before.
                logger.warning("forget_overtaken_by_import")
                return
            forget_merges(locked, at)
            if since.written:
                self._forget_before(locked, at)
            else:
                detach_user(locked, at)

        self._database.transact(write, _WORKER_TIMEOUT_SECONDS)

    def erase_batch(self, user: UserKey) -> bool:
        """Gives whether there is more to erase."""
        query = "SELECT FROM twotier.detached WHERE user_key = %s LIMIT 1"
        if not self._database.run(lambda db: db.execute(query, [user]).rowcount):
            return False
        return self._database.transact(
            lambda db: erase_batch(lock_user(db, user)), _BATCH_TIMEOUT_SECONDS
        )

    def users_with_detached(self) -> list[UserKey]:
        query = "SELECT DISTINCT user_key FROM twotier.detached"
        return self._database.run(
            lambda db: [row.user_key for row in db.execute(query)], _WORKER_TIMEOUT_SECONDS
        )

    def _forget_before(self, user: LockedUser, at: int) -> None:
        db, values = user.db, {"user_id": user.id, "at": at}
        sessions = db.execute(
            "SELECT id, name, greatest(last_seq, state_version) >= %(at)s AS is_in_use"
            " FROM twotier.sessions WHERE user_id = %(user_id)s",
            values,
        ).fetchall()
        later = _messages_since(user, at)
        for old in (session for session in sessions if session.is_in_use or session.id in later):
            # No session's id can hold a slash, so this frees the name for what is kept.
            db.execute("UPDATE twotier.sessions SET name = '/' || id WHERE id = %s", [old.id])
            kept = {"old": old.id, "name": old.name, "rows": [m.id for m in later[old.id]]}
            [new] = db.execute(_REOPEN, values | kept)
            move_window(user, new, self._rules)
        detach_sessions(user, [session.id for session in sessions], at)
        sources = [(m.session, m.name) for messages in later.values() for m in messages]
        delete_statements(
            user,
            "seq < %s AND (session_name, message_name)"
            " NOT IN (SELECT * FROM unnest(%s::text[], %s::text[]))",
            [at, [session for session, _ in sources], [name for _, name in sources]],
        )
        db.execute(
            """
            WITH older AS (
                DELETE FROM twotier.tombstones WHERE user_id = %(user_id)s AND version < %(at)s
            )
            UPDATE twotier.users SET forgotten_version = %(at)s WHERE id = %(user_id)s
            """,
            values,
        )
        user.changed(facts=True, erased=True)


def _messages_since(user: LockedUser, at: int) -> dict[int, list[Any]]:
    """By their session's row. An edit has its old place, but has left a newer tombstone."""
    values = {"user_id": user.id, "at": at}
    tombstones = user.db.execute(
        "SELECT subject FROM twotier.tombstones WHERE user_id = %(user_id)s AND version >= %(at)s",
        values,
    )
    edited = {row.subject for row in tombstones}
    found = user.db.execute(
        """
        SELECT m.id, m.name, seq, session_id, s.name AS session
        FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
        WHERE s.user_id = %(user_id)s AND s.version >= %(at)s AND (seq >= %(at)s OR %(edits)s)
        ORDER BY seq
        """,
        values | {"edits": bool(edited)},
    )
    later: dict[int, list[Any]] = defaultdict(list)
    for m in found:
        # A chat's reply that comes first was still being written, and goes with its question.
        is_due = m.session_id in later or not m.name.startswith(REPLY_PREFIX)
        if (m.seq >= at and is_due) or user.subject("message", m.session, m.name) in edited:
            later[m.session_id].append(m)
    return later
