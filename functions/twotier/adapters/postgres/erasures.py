"""Deletes messages, sessions, memories and whole users."""

from collections.abc import Sequence
from typing import Any

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.listings import count_all, find_memory
from twotier.adapters.postgres.messages import delete_messages
from twotier.adapters.postgres.segments import strike
from twotier.adapters.postgres.sessions import (
    WindowRules,
    find_session,
    move_window,
    restart_summary,
)
from twotier.adapters.postgres.unlearn import unlearn
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import UserKey
from twotier.models.memories import Counts
from twotier.models.mirror import Change

# A large user takes longer to delete than a turn takes to store.
_TIMEOUT_SECONDS = 20


class PostgresErasures:
    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def delete_session(self, user: UserKey, session_id: str) -> tuple[Counts, Change]:
        def write(db: Connection) -> tuple[Counts, Change]:
            locked = lock_user(db, user)
            # Buried even if unknown: its first turn may still be waiting in the queue.
            locked.bury([(locked.subject("session", session_id), b"")])
            learned = unlearn(locked, "session_name = %s", [session_id])
            deleted: set[str] = set()
            if session := find_session(locked, session_id):
                archived = strike(locked, "session_id = %(id)s", {"id": session.id})
                deleted = {*delete_messages(locked, session, "true", {}), *archived}
                db.execute("DELETE FROM twotier.sessions WHERE id = %s", [session.id])
            counts = {"sessions": int(session is not None), "messages": len(deleted)}
            change = locked.changed([session_id], facts=True, erased=True)
            return learned.model_copy(update=counts), change

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def delete_message(
        self, user: UserKey, session_id: str, message_id: str, *, and_later: bool, with_system: bool
    ) -> tuple[Counts, Change]:
        def write(db: Connection) -> tuple[Counts, Change]:
            locked = lock_user(db, user)
            locked.bury([(locked.subject("message", session_id, message_id), b"")])
            if and_later:
                locked.bury([(locked.subject("session", session_id), b"")])
            session = find_session(locked, session_id)
            deleted = self._cut(locked, session, message_id, and_later, with_system)
            learned = unlearn(
                locked,
                "session_name = %s AND message_name = ANY(%s)",
                [session_id, [message_id, *deleted]],
            )
            change = locked.changed([session_id], facts=True, erased=True)
            return learned.model_copy(update={"messages": len(deleted)}), change

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def delete_memory(self, user: UserKey, memory_id: str) -> tuple[Counts, Change]:
        def write(db: Connection) -> tuple[Counts, Change]:
            locked = lock_user(db, user)
            memory = find_memory(db, user, memory_id)
            which = {"user_id": locked.id, "name": memory.name}
            statements = db.execute(_STATEMENTS_BEHIND_MEMORY, which).fetchall()
            locked.bury((locked.subject("claim", row.digest.hex()), b"") for row in statements)
            sessions = {row.session_name for row in statements} - {""}
            for name in sessions:
                sources = [row.message_name for row in statements if row.session_name == name]
                if session := find_session(locked, name):
                    _mute(locked, session, sources)
                    move_window(locked, session, self._rules)
            counts = unlearn(
                locked,
                "(claim_id, session_name, message_name)"
                " IN (SELECT * FROM unnest(%s::bigint[], %s::text[], %s::text[]))",
                [[row[column] for row in statements] for column in range(3)],
            )
            return counts, locked.changed(sessions, facts=True, erased=True)

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def forget(self, user: UserKey) -> Counts:
        def write(db: Connection) -> Counts:
            locked = lock_user(db, user)
            counts = count_all(db, locked.id)
            for table in ("sessions", "claims", "tombstones"):
                db.execute(f"DELETE FROM twotier.{table} WHERE user_id = %s", [locked.id])
            db.execute(
                "UPDATE twotier.segments SET deletes = deletes + 1 WHERE user_id = %s", [locked.id]
            )
            # The row stays, a hash and some times, to turn away whatever is still in flight.
            db.execute(
                """
                UPDATE twotier.users SET facts_version = 0,
                    erased_version = version, forgotten_version = version, stale_version = version
                WHERE id = %s
                """,
                [locked.id],
            )
            return counts

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def _cut(
        self, user: LockedUser, session: Any, message_id: str, and_later: bool, with_system: bool
    ) -> set[str]:
        """Deletes from the transcript and from the archive's contents alike."""
        if session is None:
            return set()
        _mute(user, session, [message_id])
        values = {"session": session.id, "name": message_id, "with_system": with_system}
        [target] = user.db.execute(_SEQ_OF_MESSAGE, values)
        values["seq"] = target.seq
        which = "seq >= %(seq)s" if and_later else "name = %(name)s"
        archived = f"session_id = %(session)s AND {which} AND (%(with_system)s OR NOT is_system)"
        stored = f"{which} AND (%(with_system)s OR role <> 'system')"
        deleted = delete_messages(user, session, stored, values)
        move_window(user, session, self._rules, removed=len(deleted))
        return {*deleted, *strike(user, archived, values)}


_SEQ_OF_MESSAGE = """
    SELECT coalesce(
        (SELECT seq FROM twotier.messages WHERE session_id = %(session)s AND name = %(name)s),
        (SELECT max(seq) FROM twotier.archived WHERE session_id = %(session)s AND name = %(name)s)
    ) AS seq
"""

# Those of the memory, of its earlier wordings, and of the fact that the same messages set.
_STATEMENTS_BEHIND_MEMORY = """
    WITH own AS (
        SELECT t.*, c.digest, c.fact_id
        FROM twotier.claims c JOIN twotier.statements t ON t.claim_id = c.id
        WHERE c.user_id = %(user_id)s AND %(name)s IN (c.name, c.wording_of)
    )
    SELECT claim_id, session_name, message_name, digest FROM own
    UNION
    SELECT t.claim_id, session_name, message_name, f.digest
    FROM own JOIN twotier.statements t USING (session_name, message_name)
    JOIN twotier.claims f ON f.id = t.claim_id
    WHERE t.claim_id = own.fact_id AND message_name <> ''
"""


def _mute(user: LockedUser, session: Any, message_ids: Sequence[str]) -> None:
    """Hides messages from the extractor and the summary, with the replies that may echo them."""
    muted = user.db.execute(
        """
        UPDATE twotier.messages m SET muted = true
        FROM twotier.messages target LEFT JOIN LATERAL (
            SELECT id, role FROM twotier.messages
            WHERE session_id = target.session_id AND seq > target.seq ORDER BY seq LIMIT 1
        ) next ON next.role = 'assistant'
        WHERE target.session_id = %s AND target.name = ANY(%s) AND m.id IN (target.id, next.id)
        RETURNING m.name, m.seq
        """,
        [session.id, list(message_ids)],
    )
    seqs = {row.name: row.seq for row in muted}
    # A message that retention has removed may still be in the summary.
    restart_summary(user, session, min(seqs.get(name, 0) for name in message_ids))
