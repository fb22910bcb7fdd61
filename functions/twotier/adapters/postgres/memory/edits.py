"""Facts and memories that the user writes directly."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.listings import find_memory
from twotier.adapters.postgres.memory.claims import (
    join_topic,
    read_profile,
    state_facts,
    state_memories,
    update_current,
)
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.errors import TooLarge
from twotier.models.basics import MAX_FACTS, UserKey, capped, new_id, now
from twotier.models.claims import FactClaim, MemoryClaim, Statement, items_of
from twotier.models.memories import NewMemory, Source
from twotier.models.mirror import Change


class PostgresEdits:
    """Direct writes. Each counts as a statement made now."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def set_fact(self, user: UserKey, key: str, value: str | None) -> Change:
        def write(db: Connection) -> Change:
            locked = lock_user(db, user)
            facts = read_profile(db, locked.id).at(now())
            if value is not None and key not in facts and len(facts) >= MAX_FACTS:
                raise TooLarge(f"A user can have {MAX_FACTS} facts. Delete one, or save a memory.")
            [row] = state_facts(locked, [FactClaim(key, value, _made_now(locked))])
            # The value may be known in another spelling: "ada" for "Ada".
            db.execute("UPDATE twotier.claims SET text = %s WHERE id = %s", [value, row.id])
            update_current(locked, [row.id])
            return locked.changed(facts=True)

        return self._database.transact(write)

    def add_memories(self, user: UserKey, memories: Sequence[NewMemory]) -> list[str]:
        def write(db: Connection) -> list[str]:
            locked = lock_user(db, user)
            times = _source_times(locked, [s for memory in memories for s in memory.sources])
            stated = state_memories(locked, [_claim(locked, m, times) for m in memories])
            update_current(locked, [row.id for row in stated])
            return [row.name for row in stated]

        sent = (memory.model_dump_json() for memory in memories)
        return self._database.transact(write, self._database.time_to_store(sent))

    def reword_memory(self, user: UserKey, memory_id: str, text: str) -> tuple[str, Change | None]:
        """Gives the memory's id, which changes only if another memory already says this."""

        def write(db: Connection) -> tuple[str, Change | None]:
            locked = lock_user(db, user)
            old = find_memory(db, user, memory_id)
            claim = MemoryClaim(text, _made_now(locked, old.ends_at))
            respelt = claim.digest == old.digest and text != old.text
            if respelt:  # so that it is not taken for a duplicate of itself
                db.execute("UPDATE twotier.claims SET digest = '' WHERE id = %s", [old.id])
            earlier = _earlier_wordings(locked, old)
            [new] = state_memories(locked, [claim])
            name = old.name if new.id == old.id else _succeed(locked, old, new, earlier)
            unset = _unset_contradicted_fact(locked, old, new, text)
            if respelt:
                _absorb(locked, old, new)
            update_current(locked, [new.id, *unset])
            return name, locked.changed(facts=True) if unset else None

        return self._database.transact(write)


def _made_now(user: LockedUser, ends_at: datetime | None = None) -> list[Statement]:
    moment = now()
    return [
        Statement(moment, user.version, None, ends_at if ends_at and ends_at > moment else None)
    ]


def _source_times(user: LockedUser, sources: Sequence[Source]) -> dict[tuple[str, str], datetime]:
    found = user.db.execute(
        """
        SELECT s.name AS session_name, m.name, m.said_at, m.utc_offset
        FROM unnest(%s::text[], %s::text[]) AS given (session_name, name)
        JOIN twotier.sessions s ON s.user_id = %s AND s.name = given.session_name
        JOIN twotier.messages m ON m.session_id = s.id AND m.name = given.name
        """,
        [[s.session_id for s in sources], [s.message_id for s in sources], user.id],
    )
    return {(row.session_name, row.name): rows.said_at(row) for row in found}


def _claim(
    user: LockedUser, memory: NewMemory, times: dict[tuple[str, str], datetime]
) -> MemoryClaim:
    known = [time for s in memory.sources if (time := times.get((s.session_id, s.message_id)))]
    said_at = capped(memory.said_at or max(known, default=now()))
    sources: Sequence[Source | None] = memory.sources or [None]
    statements = [Statement(said_at, user.version, source, memory.ends_at) for source in sources]
    return MemoryClaim(memory.text, statements)


def _earlier_wordings(user: LockedUser, memory: Any) -> set[int]:
    query = "SELECT id FROM twotier.claims WHERE user_id = %s AND wording_of = %s"
    return {row.id for row in user.db.execute(query, [user.id, memory.name])}


def _succeed(user: LockedUser, old: Any, new: Any, earlier: set[int]) -> str:
    """Makes `old` an earlier wording of `new`, and gives the id that the memory has from now on."""
    # The id stays, unless the new text is that of another memory, which has its own.
    keeps_id = new.is_new or new.id in earlier
    name: str = old.name if keeps_id else new.name
    join_topic(user, new.id, old.id)
    user.db.execute(
        """
        UPDATE twotier.claims SET wording_of = %(name)s,
            name = CASE WHEN id = %(old)s THEN %(spare)s ELSE name END
        WHERE user_id = %(user_id)s AND (id = %(old)s OR wording_of = %(old_name)s)
        """,
        {"name": name, "old": old.id, "old_name": old.name, "spare": new_id(), "user_id": user.id},
    )
    user.db.execute(
        "UPDATE twotier.claims SET name = %s, wording_of = NULL WHERE id = %s", [name, new.id]
    )
    return name


def _absorb(user: LockedUser, old: Any, new: Any) -> None:
    """A change of case or punctuation replaces nothing: the sources stay, with no history."""
    user.db.execute(
        "UPDATE twotier.statements SET claim_id = %s WHERE claim_id = %s AND message_name <> ''",
        [new.id, old.id],
    )
    user.db.execute("DELETE FROM twotier.claims WHERE id = %s", [old.id])


def _unset_contradicted_fact(user: LockedUser, old: Any, new: Any, text: str) -> list[int]:
    """A fact follows the memory that restates it, for as long as the memory names its value."""
    fact = user.db.execute(
        "SELECT id, topic, text FROM twotier.claims WHERE id = %s", [old.fact_id]
    ).fetchone()
    if fact is None or fact.text is None:
        return []
    before, after = old.text.casefold(), text.casefold()
    lost = {item for item in items_of(fact.text.casefold()) if item in before and item not in after}
    if not lost:
        user.db.execute("UPDATE twotier.claims SET fact_id = %s WHERE id = %s", [fact.id, new.id])
        return []
    items = items_of(read_profile(user.db, user.id).values.get(fact.topic, ""))
    kept = [item for item in items if item.casefold() not in lost]
    if kept == items:
        return []
    claim = FactClaim(fact.topic, ", ".join(kept) or None, _made_now(user))
    return [row.id for row in state_facts(user, [claim])]
