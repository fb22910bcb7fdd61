"""Deletes messages, sessions, memories, facts and whole users."""

from collections.abc import Sequence
from functools import partial

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.previews import Delete, preview
from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.listings import count_all, find_memory
from twotier.adapters.postgres.memory.checks import queue_repeat_search
from twotier.adapters.postgres.memory.claims import (
    key_in_use,
    read_profile,
    read_topics,
    read_values,
)
from twotier.adapters.postgres.memory.deletes import (
    delete_claims,
    delete_learned_from,
    delete_statements,
)
from twotier.adapters.postgres.memory.edits import store_fact
from twotier.adapters.postgres.memory.withdrawals import (
    erase_claims,
    erase_statements,
    sources_of,
    withdraw_sources,
)
from twotier.adapters.postgres.transcript.cuts import Cut, delete_one, remove_from, seq_of
from twotier.adapters.postgres.transcript.messages import delete_messages
from twotier.adapters.postgres.transcript.sessions import WindowRules, find_session
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.core.memory.changes import taken_with
from twotier.core.memory.items import items_of
from twotier.models.basics import UserKey, now
from twotier.models.claims import StoredClaim
from twotier.models.memories import Counts
from twotier.models.mirror import Change
from twotier.models.previews import DeletePreview

# A large user takes longer to delete than a turn takes to store.
_TIMEOUT_SECONDS = 20
# Each of a memory's wordings or a fact's values costs the worker a search and a model call.
_MAX_REPEAT_SEARCHES = 20

_Deleted = tuple[Counts, set[str]]


class PostgresErasures:
    """Deletes. Each takes along what was learned only from its target.

    `session`, `message`, `memory` and `fact` each give a delete, to `apply` or to `preview`.
    """

    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def session(self, session_id: str) -> Delete:
        return partial(_delete_session, session_id)

    def message(
        self, session_id: str, message_id: str, *, and_later: bool, with_system: bool
    ) -> Delete:
        return partial(self._delete_message, session_id, message_id, and_later, with_system)

    def memory(self, memory_id: str) -> Delete:
        return partial(_delete_memory, memory_id)

    def fact(self, key: str, *, erase: bool) -> Delete:
        return partial(_erase_fact if erase else _unset_fact, key)

    def apply(self, user: UserKey, delete: Delete) -> tuple[Counts, Change]:
        def write(db: Connection) -> tuple[Counts, Change]:
            locked = lock_user(db, user)
            counts, sessions = delete(locked)
            return counts, locked.changed(sessions, facts=True, erased=True)

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def preview(self, user: UserKey, delete: Delete, *, with_system: bool = False) -> DeletePreview:
        return self._database.transact(
            lambda db: preview(db, user, delete, with_system=with_system), _TIMEOUT_SECONDS
        )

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

    def _delete_message(
        self, session_id: str, message_id: str, and_later: bool, with_system: bool, user: LockedUser
    ) -> _Deleted:
        user.add_tombstones([(user.subject("message", session_id, message_id), b"")])
        session = find_session(user, session_id)
        seq = seq_of(user, session, message_id) if session and and_later else None
        if seq is not None:
            cut = Cut(seq, with_system)
            user.add_tombstones([(user.subject("cut", session_id), bytes(cut))])
            deleted = remove_from(user, session, cut, self._rules)
            learned = delete_learned_from(user, session_id, {message_id, *deleted})
            return learned.model_copy(update={"messages": len(deleted)}), {session_id}
        if and_later:
            # It may be waiting in the queue. Then the cut is made when it arrives.
            subject = user.subject("and_later", session_id, message_id)
            user.add_tombstones([(subject, bytes(Cut(0, with_system)))])
        return delete_one(user, session_id, message_id, with_system, self._rules), {session_id}


def _delete_session(session_id: str, user: LockedUser) -> _Deleted:
    # A tombstone even if unknown: its first turn may still be waiting in the queue.
    user.add_tombstones([(user.subject("session", session_id), b"")])
    learned = delete_statements(user, "session_name = %s", [session_id])
    deleted: set[str] = set()
    if session := find_session(user, session_id):
        archived = unlist_archived(user, "session_id = %(id)s", {"id": session.id})
        deleted = {*delete_messages(user, session, "true", {}), *archived}
        user.db.execute("DELETE FROM twotier.sessions WHERE id = %s", [session.id])
    counts = {"sessions": int(session is not None), "messages": len(deleted)}
    return learned.model_copy(update=counts), {session_id}


def _delete_memory(memory_id: str, user: LockedUser) -> _Deleted:
    memory = find_memory(user.db, user.key, memory_id)
    wordings = user.db.execute(
        "SELECT text FROM twotier.claims WHERE user_id = %s AND wording_of = %s ORDER BY seq DESC",
        [user.id, memory.name],
    )
    _search_for_repeats(user, [memory.text, *(row.text for row in wordings)])
    return erase_claims(user, [memory.id])


def _unset_fact(key: str, user: LockedUser) -> _Deleted:
    """The value becomes history, as do the memories that restate it."""
    key = key_in_use(user.db, user.id, key)
    values = read_values(user.db, user.id, key)
    # If it is unset already, the last value that it had is meant.
    last = [value for value in values if value.text is not None][:1]
    rows = {value.row for value in values if value.replaced_by is None or value in last}
    held = key in read_profile(user.db, user.id).at(now())
    stating = taken_with(read_topics(user, [key]), rows).stating
    withdrawn = withdraw_sources(user, sources_of(user, stating))
    echoes = erase_statements(user, withdrawn.reply_statements)
    store_fact(user, key, None)
    _search_for_repeats(user, _stated([value for value in values if value.row in rows]))
    return Counts(memories=echoes.memories, facts=int(held)), withdrawn.sessions


def _erase_fact(key: str, user: LockedUser) -> _Deleted:
    key = key_in_use(user.db, user.id, key)
    values = read_values(user.db, user.id, key)
    _search_for_repeats(user, _stated(values))
    rows = [value.row for value in values]
    # Or else a memory that gave way to one of these would be current again.
    replaced = user.db.execute(
        """
        SELECT old.id FROM twotier.claims new JOIN twotier.claims old USING (user_id, kind, topic)
        WHERE new.fact_id = ANY(%s) AND (old.said_at, old.seq) < (new.said_at, new.seq)
        """,
        [rows],
    )
    deleted = erase_claims(user, rows + [row.id for row in replaced])
    # A list that has lost all its items is left as unset.
    delete_claims(user, [value.row for value in read_values(user.db, user.id, key)], [])
    return deleted


def _stated(values: Sequence[StoredClaim]) -> list[str]:
    return [f"{value.topic}: {item}" for value in values for item in items_of(value)]


def _search_for_repeats(user: LockedUser, texts: Sequence[str]) -> None:
    for text in list(dict.fromkeys(texts))[:_MAX_REPEAT_SEARCHES]:
        queue_repeat_search(user, text)
