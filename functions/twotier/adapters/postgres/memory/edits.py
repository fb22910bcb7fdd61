"""Facts and memories that the user writes directly."""

from collections.abc import Mapping, Sequence
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.listings import find_memory
from twotier.adapters.postgres.memory.checks import (
    queue_old_value,
    queue_old_wording,
    queue_rewording,
)
from twotier.adapters.postgres.memory.claims import (
    read_claims,
    read_current,
    read_profile,
    read_recent,
    read_topics_of,
    store_claims,
    update_current,
)
from twotier.adapters.postgres.memory.metadata import (
    carried_over,
    read_sources,
    set_metadata,
    with_sources,
)
from twotier.adapters.postgres.memory.withdrawals import sources_of, withdraw_sources
from twotier.adapters.postgres.users import LockedUser
from twotier.adapters.postgres.writers import lock_to_write
from twotier.core.memory.changes import id_after_rewording, in_doubt_after, reword
from twotier.core.memory.items import items_of, list_fact, lists_all
from twotier.core.memory.keys import stored_key
from twotier.errors import Conflict, TooLarge
from twotier.models.basics import MAX_FACTS, UserKey, capped, new_id, now
from twotier.models.claims import FactClaim, MemoryClaim, Statement, StoredClaim
from twotier.models.memories import EditRequest, MemoryType, NewMemory, Source
from twotier.models.mirror import Change


class PostgresEdits:
    """Direct writes. Each counts as a statement made now."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def set_fact(self, user: UserKey, key: str, value: str | Sequence[str] | None) -> Change:
        """A string is one value, and a sequence is a list. None, or no items, unsets it."""

        def write(db: Connection) -> Change:
            locked = lock_to_write(db, user)
            store_fact(locked, key, value)
            return locked.changed(facts=True)

        return self._database.transact(write)

    def add_memories(
        self,
        user: UserKey,
        memories: Sequence[NewMemory],
        agent: str | None = None,
    ) -> list[str]:
        """With no `agent`, each has that of the sessions that it cites."""

        def write(db: Connection) -> list[str]:
            locked = lock_to_write(db, user)
            known = read_sources(locked, [s for memory in memories for s in memory.sources])
            claims = [_claim(locked, memory, known, agent) for memory in memories]
            return [row.name for row in store_claims(locked, memories=claims)]

        sent = (memory.model_dump_json() for memory in memories)
        return self._database.transact(write, self._database.time_to_store(sent))

    def edit_memory(
        self, user: UserKey, memory_id: str, edit: EditRequest
    ) -> tuple[str, Change | None]:
        """Gives the memory's id, which changes only if another memory already has the new text."""

        def write(db: Connection) -> tuple[str, Change | None]:
            locked = lock_to_write(db, user)
            found = find_memory(db, user, memory_id)
            name, change = found.name, None
            if edit.text:
                name, change = _reword(locked, found, edit.text)
            if edit.type:
                _set_type(locked, name, edit.type)
            if edit.pinned is not None:
                _set_pin(locked, name, edit.pinned)
            if edit.metadata is not None:
                set_metadata(locked, name, edit.metadata)
            return name, change

        return self._database.transact(write)


def store_fact(user: LockedUser, key: str, value: str | Sequence[str] | None) -> None:
    facts = read_profile(user.db, user.id).at(now())
    key, said = stored_key(key, facts), [Statement(now(), user.version, author=user.author)]
    old = read_current(user.db, user.id, key).get(key) if key in facts else None
    if old and old.items and value == old.text:  # a list is read as text, and may be sent back so
        value = old.items
    if value is None or isinstance(value, str):
        fact = FactClaim(key, value, said)
    else:
        fact = list_fact(key, value, said)
    if fact.value is not None and key not in facts and len(facts) >= MAX_FACTS:
        raise TooLarge(f"A user can have {MAX_FACTS} facts. Delete one, or save a memory.")
    if old and isinstance(value, str) and "," in value:
        # Unlinked, they stay current until the check of the old value has found them untrue.
        user.db.execute(
            "UPDATE twotier.claims SET fact_id = NULL, items = '{}' WHERE id = ANY(%s)",
            [in_doubt_after(read_recent(user, key), fact)],
        )
    [new] = store_claims(user, [fact])
    # The value may be known in another spelling: "ada" for "Ada".
    user.db.execute("UPDATE twotier.claims SET text = %s WHERE id = %s", [fact.value, new.id])
    if old and fact.value and old.row != new.id and not lists_all(items_of(fact), items_of(old)):
        queue_old_value(user, old.row)


def _set_type(user: LockedUser, name: str, memory_type: MemoryType) -> None:
    """Of its earlier wordings too, since an edit may return to one."""
    user.db.execute(
        "UPDATE twotier.claims SET is_instruction = %s"
        " WHERE user_id = %s AND %s IN (name, wording_of)",
        [memory_type == "instruction", user.id, name],
    )


def _set_pin(user: LockedUser, name: str, pinned: bool) -> None:
    """On its whole topic, so that it holds whichever of those memories is current."""
    user.db.execute(
        """
        UPDATE twotier.claims c SET pinned = %s FROM twotier.claims own
        WHERE own.user_id = %s AND own.name = %s
            AND c.kind = own.kind
            AND twotier.of_user(c.user_id, c.topic) = twotier.of_user(own.user_id, own.topic)
        """,
        [pinned, user.id, name],
    )


def _reword(user: LockedUser, found: Any, text: str) -> tuple[str, Change | None]:
    claims = read_topics_of(user, [found.id])
    [old] = [claim for claim in claims if claim.row == found.id]
    duplicate = user.db.execute(
        "SELECT id FROM twotier.claims WHERE (user_id, kind, digest) = (%s, 'memory', %s)",
        [user.id, MemoryClaim(text, [], agent=old.agent).digest],
    )
    same_text = next(iter(read_claims(user, [row.id for row in duplicate])), None)
    said = carried_over(user, old.row, Statement(now(), user.version, author=user.author))
    memory = reword(old, text, claims, said, same_text)
    name = id_after_rewording(old, same_text)
    respelt = memory.digest == old.digest and text != old.text
    if respelt:  # so that it is not taken for a duplicate of itself
        user.db.execute("UPDATE twotier.claims SET digest = '' WHERE id = %s", [old.row])
    [new] = store_claims(user, memories=[memory])
    if new.id != old.row:
        _keep_as_earlier_wording(user, old, new.id, name)
    if respelt:
        _drop_old_spelling(user, old, new.id)
    elif new.id != old.row:
        queue_rewording(user, new.id)
        queue_old_wording(user, old.row, old.agent)
        # They would go on giving the old wording, and so would the replies and the summaries.
        if sources := sources_of(user, [old.row]):
            sessions = withdraw_sources(user, sources).sessions
            return name, user.changed(sessions, facts=True, erased=True)
    return name, None


def _claim(
    user: LockedUser,
    memory: NewMemory,
    known: Mapping[Source | None, Any],
    agent: str | None,
) -> MemoryClaim:
    found = [known[source] for source in memory.sources if source in known]
    agents = {agent, *(row.agent for row in found)} - {None}
    if len(agents) > 1:
        raise Conflict(
            "sources: a memory belongs to one agent, and these include another's session. "
            "Leave that source out, or save the memory for that agent."
        )
    times = [rows.said_at(row) for row in found if row.said_at]
    said_at = capped(memory.said_at or max(times, default=now()))

    def said(source: Source | None) -> Statement:
        cited = known.get(source)
        metadata, author = with_sources(memory.metadata, cited), cited and cited.author
        return Statement(
            said_at, user.version, source, memory.ends_at, metadata, user.author or author
        )

    sources: Sequence[Source | None] = memory.sources or [None]
    return MemoryClaim(
        memory.text,
        [said(source) for source in sources],
        is_instruction=memory.type == "instruction",
        pinned=memory.pinned,
        agent=next(iter(agents), None),
    )


def _keep_as_earlier_wording(user: LockedUser, old: StoredClaim, new_row: int, name: str) -> None:
    user.db.execute(
        """
        UPDATE twotier.claims SET wording_of = %(name)s,
            name = CASE WHEN id = %(old)s THEN %(spare)s ELSE name END
        WHERE user_id = %(user_id)s AND (id = %(old)s OR wording_of = %(old_name)s)
        """,
        {"name": name, "old": old.row, "old_name": old.name, "spare": new_id(), "user_id": user.id},
    )
    user.db.execute(
        "UPDATE twotier.claims SET name = %s, wording_of = NULL WHERE id = %s", [name, new_row]
    )


def _drop_old_spelling(user: LockedUser, old: StoredClaim, new_row: int) -> None:
    """A change of case or punctuation replaces nothing: the sources stay, with no history."""
    user.db.execute(
        "UPDATE twotier.statements SET claim_id = %s WHERE claim_id = %s AND message_name <> ''",
        [new_row, old.row],
    )
    user.db.execute("DELETE FROM twotier.claims WHERE id = %s", [old.row])
    update_current(user, [new_row])
