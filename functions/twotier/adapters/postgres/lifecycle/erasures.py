"""Deletes messages, sessions, memories and facts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.agents import delete_agent
from twotier.adapters.postgres.lifecycle.detached import detach_sessions
from twotier.adapters.postgres.lifecycle.previews import Delete, Deleted, preview
from twotier.adapters.postgres.listings import find_memory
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
from twotier.adapters.postgres.memory.late_facts import note_fact_delete
from twotier.adapters.postgres.memory.other_agents import shared_texts
from twotier.adapters.postgres.memory.withdrawals import (
    erase_claims,
    erase_statements,
    sources_of,
    withdraw_sources,
)
from twotier.adapters.postgres.merging.guests import refuse_during_merge
from twotier.adapters.postgres.transcript.cuts import Cut, delete_one, remove_from, seq_of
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


class PostgresErasures:
    """Deletes. Each takes along what was learned only from its target.

    `session`, `agent`, `message`, `memory` and `fact` each give a delete, to `apply` or `preview`.
    """

    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def session(self, session_id: str) -> Delete:
        return partial(_delete_session, session_id)

    def agent(self, agent: str) -> Delete:
        return partial(delete_agent, agent)

    def message(
        self, session_id: str, message_id: str, *, and_later: bool, with_system: bool
    ) -> Delete:
        return partial(self._delete_message, session_id, message_id, and_later, with_system)

    def memory(self, memory_id: str) -> Delete:
        return partial(_delete_memory, memory_id)

    def fact(self, key: str, *, erase: bool) -> Delete:
        return partial(_erase_fact if erase else _unset_fact, key)

    def apply(self, user: UserKey, delete: Delete) -> tuple[Deleted, Change]:
        def write(db: Connection) -> tuple[Deleted, Change]:
            locked = lock_user(db, user)
            refuse_during_merge(locked)
            deleted = delete(locked)
            change = locked.changed(deleted.sessions, facts=deleted.found, erased=deleted.found)
            # Even if Postgres had nothing, Redis may be showing a turn that rides in the queue.
            is_behind = change.missed_earlier or deleted.in_any_window
            return deleted, replace(change, raises_fence=True, missed_earlier=is_behind)

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def preview(self, user: UserKey, delete: Delete, *, with_system: bool = False) -> DeletePreview:
        return self._database.transact(
            lambda db: preview(db, user, delete, with_system=with_system), _TIMEOUT_SECONDS
        )

    def _delete_message(
        self, session_id: str, message_id: str, and_later: bool, with_system: bool, user: LockedUser
    ) -> Deleted:
        session = find_session(user, session_id)
        seq = seq_of(user, session, message_id) if session and and_later else None
        marks = [(user.subject("message", session_id, message_id), b"")]
        if seq is not None:
            cut = Cut(seq, with_system)
            marks.append((user.subject("cut", session_id), bytes(cut)))
            names = remove_from(user, session, cut, self._rules)
            learned = delete_learned_from(user, session_id, names)
            counts = learned.model_copy(update={"messages": len(names)}) if names else None
        else:
            if and_later:
                # It may be waiting in the queue. Then the cut is made when it arrives.
                subject = user.subject("and_later", session_id, message_id)
                marks.append((subject, bytes(Cut(0, with_system))))
            counts = delete_one(user, session_id, message_id, with_system, self._rules)
        user.add_tombstones(marks)
        return Deleted(counts or Counts(), {session_id}, found=counts is not None)


def _delete_session(session_id: str, user: LockedUser) -> Deleted:
    # A tombstone even if unknown: its first turn may still be waiting in the queue.
    user.add_tombstones([(user.subject("session", session_id), b"")])
    session = find_session(user, session_id)
    [held] = user.db.execute(
        """
        SELECT count(*) AS messages, EXISTS (
            SELECT FROM twotier.statements WHERE user_id = %(user_id)s AND session_name = %(name)s
        ) AS taught FROM (
            SELECT name FROM twotier.messages WHERE session_id = %(id)s
            UNION SELECT name FROM twotier.archived WHERE session_id = %(id)s
        ) m
        """,
        {"user_id": user.id, "name": session_id, "id": session and session.id},
    )
    learned = delete_statements(user, "session_name = %s", [session_id])
    if session:
        detach_sessions(user, [session.id], user.version)
    counts = {"sessions": int(session is not None), "messages": held.messages}
    return Deleted(learned.model_copy(update=counts), {session_id}, bool(session or held.taught))


def _delete_memory(memory_id: str, user: LockedUser) -> Deleted:
    memory = find_memory(user.db, user.key, memory_id)
    wordings = user.db.execute(
        "SELECT text FROM twotier.claims WHERE user_id = %s AND wording_of = %s ORDER BY seq DESC",
        [user.id, memory.name],
    )
    _search_for_repeats(user, [memory.text, *(row.text for row in wordings)], memory.agent)
    if memory.agent:  # every agent saw the fact that goes with it
        _search_for_repeats(user, shared_texts(user, [memory.id]))
    return Deleted(*erase_claims(user, [memory.id]))


def _unset_fact(key: str, user: LockedUser) -> Deleted:
    """The value becomes history, as do the memories that restate it."""
    key = key_in_use(user.db, user.id, key)
    note_fact_delete(user, key, erase=False)
    values = read_values(user.db, user.id, key)
    # If it is unset already, the last value that it had is meant.
    last = [value for value in values if value.text is not None][:1]
    rows = {value.row for value in values if value.replaced_by is None or value in last}
    held = key in read_profile(user.db, user.id).at(now())
    stating = taken_with(read_topics(user, [key]), rows).stating
    withdrawn = withdraw_sources(user, sources_of(user, stating))
    echoes = erase_statements(user, withdrawn.reply_statements)
    found = bool(withdrawn.sessions or (last and not _was_deleted(user, values[0])))
    # Even with nothing to unset, this outranks a statement that the worker has yet to read.
    store_fact(user, key, None)
    if found:
        _search_for_repeats(user, _stated([value for value in values if value.row in rows]))
    return Deleted(Counts(memories=echoes.memories, facts=int(held)), withdrawn.sessions, found)


def _was_deleted(user: LockedUser, newest: StoredClaim) -> bool:
    """Whether a request unset the fact, and not something that the user said."""
    query = "SELECT FROM twotier.statements WHERE claim_id = %s AND seq = %s AND message_name = ''"
    return newest.text is None and bool(
        user.db.execute(query, [newest.row, newest.stated[1]]).rowcount
    )


def _erase_fact(key: str, user: LockedUser) -> Deleted:
    key = key_in_use(user.db, user.id, key)
    note_fact_delete(user, key, erase=True)
    values = read_values(user.db, user.id, key)
    _search_for_repeats(user, _stated(values), erases=True)
    rows = [value.row for value in values]
    # Or else a memory that gave way to one of these would be current again.
    replaced = user.db.execute(
        """
        SELECT old.id FROM twotier.claims new JOIN twotier.claims old USING (user_id, kind, topic)
        WHERE new.fact_id = ANY(%s) AND (old.said_at, old.seq) < (new.said_at, new.seq)
        """,
        [rows],
    )
    counts, sessions = erase_claims(user, rows + [row.id for row in replaced])
    # A list that has lost all its items is left as unset.
    delete_claims(user, [value.row for value in read_values(user.db, user.id, key)], [])
    return Deleted(counts, sessions, bool(sessions or any(value.text for value in values)))


def _stated(values: Sequence[StoredClaim]) -> list[str]:
    return [f"{value.topic}: {item}" for value in values for item in items_of(value)]


def _search_for_repeats(
    user: LockedUser, texts: Sequence[str], agent: str | None = None, *, erases: bool = False
) -> None:
    for text in list(dict.fromkeys(texts))[:_MAX_REPEAT_SEARCHES]:
        queue_repeat_search(user, text, erases=erases, agent=agent)
