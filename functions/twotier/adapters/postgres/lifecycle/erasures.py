"""Deletes messages, sessions, memories and whole users."""

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.listings import count_all, find_memory
from twotier.adapters.postgres.memory.deletes import (
    delete_learned_from,
    delete_learned_from_muted_replies,
    delete_statements,
    statements_behind,
)
from twotier.adapters.postgres.transcript.cuts import Cut, mute, remove_from, remove_one, seq_of
from twotier.adapters.postgres.transcript.messages import delete_messages
from twotier.adapters.postgres.transcript.sessions import WindowRules, find_session, move_window
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import UserKey
from twotier.models.memories import Counts
from twotier.models.mirror import Change

# A large user takes longer to delete than a turn takes to store.
_TIMEOUT_SECONDS = 20


class PostgresErasures:
    """Deletes. Each takes along what was learned only from its target."""

    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def delete_session(self, user: UserKey, session_id: str) -> tuple[Counts, Change]:
        def write(db: Connection) -> tuple[Counts, Change]:
            locked = lock_user(db, user)
            # A tombstone even if unknown: its first turn may still be waiting in the queue.
            locked.add_tombstones([(locked.subject("session", session_id), b"")])
            learned = delete_statements(locked, "session_name = %s", [session_id])
            deleted: set[str] = set()
            if session := find_session(locked, session_id):
                archived = unlist_archived(locked, "session_id = %(id)s", {"id": session.id})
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
            locked.add_tombstones([(locked.subject("message", session_id, message_id), b"")])
            deleted = self._remove(locked, session_id, message_id, and_later, with_system)
            learned = delete_learned_from(locked, session_id, {message_id, *deleted})
            memories = learned.memories + delete_learned_from_muted_replies(locked, [session_id])
            counts = Counts(messages=len(deleted), memories=memories, facts=learned.facts)
            return counts, locked.changed([session_id], facts=True, erased=True)

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def delete_memory(self, user: UserKey, memory_id: str) -> tuple[Counts, Change]:
        def write(db: Connection) -> tuple[Counts, Change]:
            locked = lock_user(db, user)
            behind = statements_behind(locked, find_memory(db, user, memory_id).name)
            locked.add_tombstones(
                (locked.subject("claim", digest.hex()), b"") for _, digest in behind
            )
            statements = [row for row, _ in behind]
            sessions = {row.session_name for row in statements} - {""}
            for name in sessions:
                sources = [row.message_name for row in statements if row.session_name == name]
                if session := find_session(locked, name):
                    mute(locked, session, sources)
                    move_window(locked, session, self._rules)
            counts = delete_statements(
                locked,
                "(claim_id, session_name, message_name)"
                " IN (SELECT * FROM unnest(%s::bigint[], %s::text[], %s::text[]))",
                [[row[column] for row in statements] for column in range(3)],
            )
            memories = counts.memories + delete_learned_from_muted_replies(locked, sessions)
            counts = Counts(memories=memories, facts=counts.facts)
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

    def _remove(
        self, user: LockedUser, session_id: str, message_id: str, and_later: bool, with_system: bool
    ) -> set[str]:
        session = find_session(user, session_id)
        seq = seq_of(user, session, message_id) if session and and_later else None
        if seq is not None:
            cut = Cut(seq, with_system)
            user.add_tombstones([(user.subject("cut", session_id), bytes(cut))])
            return remove_from(user, session, cut, self._rules)
        if and_later:
            # It may be waiting in the queue. Then the cut is made when it arrives.
            subject = user.subject("and_later", session_id, message_id)
            user.add_tombstones([(subject, bytes(Cut(0, with_system)))])
        return remove_one(user, session, message_id, with_system, self._rules) if session else set()
