"""Links memories to facts once the worker has read a correction. What is current then follows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from twotier.adapters.postgres.memory.claims import (
    read_profile,
    read_topics,
    read_topics_of,
    store_claims,
    update_current,
)
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import restated_by_wording
from twotier.core.memory.current import current_values, facts_to_store
from twotier.core.memory.items import items_of, without
from twotier.models.basics import now
from twotier.models.claims import FactClaim, Items, Statement


def retire_memories(user: LockedUser, memory_rows: Collection[int], fact_row: int) -> None:
    """These state a value that was replaced, so they become history, unless said again since."""
    claims = read_topics_of(user, [fact_row])
    for old in (claim for claim in claims if claim.row == fact_row):
        current = current_values(claims).get(old.topic)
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
    lists = read_topics(user, [fact.key for fact in facts if fact.extends])
    dated = [replace(fact, statements=[Statement(*memory.stated)]) for fact in facts]
    kept = facts_to_store(dated, lists, read_profile(user.db, user.id).at(now()))
    if stored := store_claims(user, kept):
        old_key = next((claim.topic for claim in claims if claim.row == memory.fact_row), None)
        place, items = restated_by_wording(kept, old_key, memory.items or ())
        _link(user, [memory_row], stored[place].id, items)
    return bool(stored)


def _link(user: LockedUser, memory_rows: Collection[int], fact_row: int, items: Items) -> None:
    linked = user.db.execute(
        "UPDATE twotier.claims SET fact_id = %s, items = %s"
        " WHERE user_id = %s AND kind = 'memory' AND id = ANY(%s) RETURNING id",
        [fact_row, list(items), user.id, list(memory_rows)],
    )
    update_current(user, [row.id for row in linked])
