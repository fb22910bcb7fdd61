"""Takes statements back. A claim goes with its last statement, and what it replaced returns."""

from collections.abc import Iterable, Sequence
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.memory.claims import state_facts, update_current
from twotier.adapters.postgres.users import LockedUser
from twotier.models.claims import FactClaim, Statement, items_of
from twotier.models.memories import Counts, Source


def unlearn(user: LockedUser, condition: str, values: Sequence[Any]) -> Counts:
    """Deletes the user's statements that meet an SQL condition, and counts the claims lost."""
    withdrawn = user.db.execute(
        f"DELETE FROM twotier.statements WHERE user_id = %s AND ({condition}) RETURNING claim_id",
        [user.id, *values],
    )
    touched = list({row.claim_id for row in withdrawn})
    if not touched:
        return Counts()
    gone = user.db.execute(
        """
        DELETE FROM twotier.claims c WHERE id = ANY(%s)
            AND NOT EXISTS (SELECT FROM twotier.statements WHERE claim_id = c.id)
        RETURNING kind, topic, text
        """,
        [touched],
    ).fetchall()
    facts = [row for row in gone if row.kind == "fact" and row.text is not None]
    for fact in facts:
        touched += _drop_from_lists(user, fact.topic, fact.text)
    update_current(user, touched)
    return Counts(memories=sum(row.kind == "memory" for row in gone), facts=len(facts))


def unlearn_messages(user: LockedUser, session_id: str, message_ids: Iterable[str]) -> Counts:
    condition = "session_name = %s AND message_name = ANY(%s)"
    return unlearn(user, condition, [session_id, list(message_ids)])


def _drop_from_lists(user: LockedUser, key: str, value: str) -> list[int]:
    """With "nuts" gone, a later "nuts, shellfish" that only carried it along loses it too."""
    lost = {item.casefold() for item in items_of(value)}
    restated = []
    for claim in _values_of(user, key):
        items = items_of(claim.text)
        said = (claim.said or "").casefold()
        carried = set() if claim.is_direct else {item for item in lost if item not in said}
        kept = [item for item in items if item.casefold() not in carried]
        if 0 < len(kept) < len(items):
            restated.append(_restate(user, claim, FactClaim(key, ", ".join(kept), [])))
        lost -= {item.casefold() for item in kept}
    return restated


def _values_of(user: LockedUser, key: str) -> list[Any]:
    """Every value that a fact has had, oldest first, with the words that stated it."""
    return user.db.execute(
        """
        SELECT c.id, c.text, string_agg(m.text, ' ') AS said, bool_or(m.id IS NULL) AS is_direct
        FROM twotier.claims c JOIN twotier.statements t ON t.claim_id = c.id
        LEFT JOIN twotier.sessions s ON s.user_id = c.user_id AND s.name = t.session_name
        LEFT JOIN twotier.messages m ON m.session_id = s.id AND m.name = t.message_name
        WHERE c.user_id = %s AND c.kind = 'fact' AND c.topic = %s AND c.text IS NOT NULL
        GROUP BY c.id ORDER BY c.said_at, c.seq
        """,
        [user.id, key],
    ).fetchall()


def _restate(user: LockedUser, old: Any, fact: FactClaim) -> int:
    for row in user.db.execute("SELECT * FROM twotier.statements WHERE claim_id = %s", [old.id]):
        source = Source(session_id=row.session_name, message_id=row.message_name)
        fact.statements.append(Statement(rows.said_at(row), row.seq, source, row.ends_at))
    [new] = state_facts(user, [fact])
    user.db.execute("UPDATE twotier.claims SET fact_id = %s WHERE fact_id = %s", [new.id, old.id])
    user.db.execute("DELETE FROM twotier.claims WHERE id = %s", [old.id])
    return int(new.id)
