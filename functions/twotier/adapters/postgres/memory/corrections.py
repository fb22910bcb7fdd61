"""Links memories to facts once the worker has read a correction. What is current then follows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from twotier.adapters.postgres.memory.claims import (
    read_current,
    read_topics_of,
    read_value,
    store_claims,
    update_recent,
    with_room,
)
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import restated_by_wording
from twotier.core.memory.items import items_of, without
from twotier.models.claims import FactClaim, Items, Statement


def retire_memories(user: LockedUser, memory_rows: Collection[int], fact_row: int) -> None:
    """These state a value that was replaced, so they become history, unless said again since."""
    if old := read_value(user.db, user.id, fact_row):
        current = read_current(user.db, user.id, old.topic).get(old.topic)
        dropped = without(old.items or (), items_of(current) if current else ())
        _link(user, memory_rows, fact_row, dropped)


def follow_rewording(user: LockedUser, memory_row: int, facts: Sequence[FactClaim]) -> bool:
    """Stores the facts that a new wording states, as said at the edit, and links it to its own.

    Gives whether any fact was stored.
    """
    claims = read_topics_of(user, [memory_row])
    memory = next((claim for claim in claims if claim.row == memory_row), None)
    if memory is None or memory.is_hidden or not facts:
        return False
    query = "SELECT DISTINCT author FROM twotier.statements WHERE claim_id = %s AND seq = %s"
    authors = user.db.execute(query, [memory_row, memory.stated[1]])
    said = [Statement(*memory.stated, author=row.author) for row in authors]
    dated = [replace(fact, statements=said) for fact in facts]
    kept = with_room(user, dated)
    if stored := store_claims(user, kept):
        old_key = next((claim.topic for claim in claims if claim.row == memory.fact_row), None)
        place, items = restated_by_wording(kept, old_key, memory.items or ())
        _link(user, [memory_row], stored[place].id, items)
    return bool(stored)


def _link(user: LockedUser, memory_rows: Collection[int], fact_row: int, items: Items) -> None:
    linked = user.db.execute(
        "UPDATE twotier.claims SET fact_id = %s, items = %s"
        " WHERE user_id + 0 = %s AND kind = 'memory' AND id = ANY(%s) RETURNING id",
        [fact_row, list(items), user.id, list(memory_rows)],
    )
    update_recent(user, [row.id for row in linked])
