"""Deletes statements. A claim goes with its last statement, and what it replaced returns."""

from collections.abc import Iterable, Sequence
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.memory.claims import insert_claims, read_claims, update_current
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import goes_with_memory, shortened_lists
from twotier.models.claims import FactClaim, Statement
from twotier.models.memories import Counts, Source


def delete_statements(user: LockedUser, condition: str, values: Sequence[Any]) -> Counts:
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
        RETURNING kind, topic, text,
            topic || ARRAY(SELECT topic FROM twotier.claims WHERE fact_id = c.id) AS topics
        """,
        [touched],
    ).fetchall()
    facts = [row for row in gone if row.kind == "fact" and row.text is not None]
    for fact in facts:
        for old_row, value in shortened_lists(fact.text, _values_of(user, fact.topic)):
            touched.append(_change_value(user, old_row, FactClaim(fact.topic, value, [])))
    update_current(user, touched, [topic for row in gone for topic in row.topics])
    return Counts(memories=sum(row.kind == "memory" for row in gone), facts=len(facts))


def delete_learned_from(user: LockedUser, session_id: str, message_ids: Iterable[str]) -> Counts:
    condition = "session_name = %s AND message_name = ANY(%s)"
    return delete_statements(user, condition, [session_id, list(message_ids)])


def delete_learned_from_muted_replies(user: LockedUser, session_ids: Iterable[str]) -> int:
    """A memory of a reply may echo what was deleted, as the reply may. Counts those that go."""
    # A direct write that cites the reply has a `seq` of its own, and stays.
    condition = """(session_name, message_name, seq) IN (
        SELECT s.name, m.name, m.seq
        FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
        WHERE s.user_id = %s AND s.name = ANY(%s) AND m.muted AND m.role = 'assistant'
    )"""
    return delete_statements(user, condition, [user.id, list(session_ids)]).memories


def statements_behind(user: LockedUser, memory_id: str) -> list[tuple[Any, bytes]]:
    """Those that go with a memory and its earlier wordings, each with its claim's digest."""
    found = user.db.execute(
        """
        SELECT t.claim_id, t.session_name, t.message_name, c.id AS wording,
            EXISTS (SELECT FROM twotier.claims WHERE fact_id = t.claim_id) AS is_restated
        FROM twotier.claims c JOIN twotier.statements own ON own.claim_id = c.id, LATERAL (
            SELECT own.* UNION SELECT * FROM twotier.statements
            WHERE user_id = own.user_id AND session_name = own.session_name
                AND message_name = own.message_name AND own.message_name <> ''
        ) t
        WHERE c.user_id = %s AND %s IN (c.name, c.wording_of)
        """,
        [user.id, memory_id],
    ).fetchall()
    claims = {c.row: c for c in read_claims(user, "id = ANY(%s)", [[t.claim_id for t in found]])}
    return [
        (t, claims[t.claim_id].digest)
        for t in found
        if goes_with_memory(claims[t.claim_id], claims[t.wording], is_restated=t.is_restated)
    ]


def _values_of(user: LockedUser, key: str) -> list[Any]:
    """Every value that a fact has had, oldest first, with the words that stated it."""
    return user.db.execute(
        """
        SELECT c.id, c.text,
            CASE WHEN every(m.id IS NOT NULL) THEN string_agg(m.text, ' ') END AS said
        FROM twotier.claims c JOIN twotier.statements t ON t.claim_id = c.id
        LEFT JOIN twotier.sessions s ON s.user_id = c.user_id AND s.name = t.session_name
        LEFT JOIN twotier.messages m ON m.session_id = s.id AND m.name = t.message_name
        WHERE c.user_id = %s AND c.kind = 'fact' AND c.topic = %s AND c.text IS NOT NULL
        GROUP BY c.id ORDER BY c.said_at, c.seq
        """,
        [user.id, key],
    ).fetchall()


def _change_value(user: LockedUser, old_row: int, fact: FactClaim) -> int:
    for row in user.db.execute("SELECT * FROM twotier.statements WHERE claim_id = %s", [old_row]):
        source = Source(session_id=row.session_name, message_id=row.message_name)
        fact.statements.append(Statement(rows.said_at(row), row.seq, source, row.ends_at))
    [new] = insert_claims(user, "fact", [fact])
    user.db.execute("UPDATE twotier.claims SET fact_id = %s WHERE fact_id = %s", [new.id, old_row])
    user.db.execute("DELETE FROM twotier.claims WHERE id = %s", [old_row])
    return int(new.id)
