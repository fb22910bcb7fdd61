"""Deletes statements. A claim goes with its last statement, and what it replaced returns."""

from collections.abc import Iterable, Sequence
from typing import Any

from twotier.adapters.postgres.memory.claims import update_current
from twotier.adapters.postgres.memory.removals import drop_carried_items
from twotier.adapters.postgres.users import LockedUser
from twotier.models.memories import Counts


def delete_statements(user: LockedUser, condition: str, values: Sequence[Any]) -> Counts:
    """Deletes the user's statements that meet an SQL condition, and counts the claims lost."""
    withdrawn = user.db.execute(
        f"DELETE FROM twotier.statements WHERE user_id = %s AND ({condition}) RETURNING claim_id",
        [user.id, *values],
    )
    touched = list({row.claim_id for row in withdrawn})
    if not touched:
        return Counts()
    unfounded = user.db.execute(
        """
        SELECT id, kind FROM twotier.claims c
        WHERE id = ANY(%s) AND NOT EXISTS (SELECT FROM twotier.statements WHERE claim_id = c.id)
        """,
        [touched],
    ).fetchall()
    shortened = drop_carried_items(user, {row.id for row in unfounded if row.kind == "fact"})
    return delete_claims(user, {row.id for row in unfounded} - set(shortened), touched + shortened)


def delete_claims(user: LockedUser, rows: Iterable[int], touched_rows: list[int]) -> Counts:
    """Then decides what is current, on their topics and on those of the touched claims."""
    gone = user.db.execute(
        """
        DELETE FROM twotier.claims c WHERE id = ANY(%s) RETURNING kind, text,
            topic || ARRAY(SELECT topic FROM twotier.claims WHERE fact_id = c.id) AS topics
        """,
        [list(rows)],
    ).fetchall()
    update_current(user, touched_rows, [topic for row in gone for topic in row.topics])
    return Counts(
        memories=sum(row.kind == "memory" for row in gone),
        facts=sum(row.kind == "fact" and row.text is not None for row in gone),
    )


def delete_learned_from(user: LockedUser, session_id: str, message_ids: Iterable[str]) -> Counts:
    condition = "session_name = %s AND message_name = ANY(%s)"
    return delete_statements(user, condition, [session_id, list(message_ids)])
