"""A memory's metadata. Its statements hold it, each with that of the message that it cites."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.memory.inserts import insert_claims
from twotier.adapters.postgres.scopes import merged, statements_of
from twotier.adapters.postgres.users import LockedUser
from twotier.models.claims import MemoryClaim, Statement
from twotier.models.memories import Source
from twotier.models.scopes import Metadata

# Retention may have left only the archive's entry, or only the session.
_SOURCES = """
    SELECT session_name, message_name, s.agent, m.said_at, m.utc_offset,
        coalesce(m.metadata, a.metadata) AS metadata, coalesce(m.author, a.author) AS author
    FROM unnest(%s::text[], %s::text[]) AS given (session_name, message_name)
    JOIN twotier.sessions s ON s.user_id = %s AND s.name = session_name
    LEFT JOIN twotier.messages m ON m.session_id = s.id AND m.name = message_name
    LEFT JOIN LATERAL (
        SELECT metadata, author FROM twotier.archived
        WHERE session_id = s.id AND name = message_name AND m.id IS NULL ORDER BY seq DESC LIMIT 1
    ) a ON true
"""


def read_sources(user: LockedUser, sources: Sequence[Source]) -> dict[Source | None, Any]:
    """The agent, time, author and own metadata of each message whose session is known."""
    names = [[s.session_id for s in sources], [s.message_id for s in sources]]
    return {rows.source(row): row for row in user.db.execute(_SOURCES, [*names, user.id])}


def with_sources(own: Metadata | None, source: Any) -> Metadata | None:
    """`source` is what `read_sources` found, if anything."""
    return ((source and source.metadata) or {}) | (own or {}) or None


def carried_over(user: LockedUser, memory_row: int, said: Statement) -> list[Statement]:
    """For a new wording, which cites nothing: one for each metadata that the old one had.

    If the edit names no author, the old wording's stay, so that forgetting them still finds it.
    """
    found = user.db.execute(
        f"SELECT DISTINCT {merged('s', 't')} AS metadata, coalesce(%s, t.author) AS author"
        f" {statements_of('%s')}",
        [said.author, memory_row],
    )
    return [replace(said, metadata=row.metadata, author=row.author) for row in found]


def set_metadata(user: LockedUser, name: str, own: Metadata) -> None:
    """The statements are written anew, since a direct one is named after its metadata."""
    found = user.db.execute(
        """
        DELETE FROM twotier.statements t USING twotier.claims c
        WHERE c.user_id = %s AND c.name = %s AND t.claim_id = c.id
        RETURNING t.*, c.text, c.agent
        """,
        [user.id, name],
    ).fetchall()
    old = [rows.statement(row) for row in found]
    sources = read_sources(user, [s.source for s in old if s.source])
    new = [replace(s, metadata=with_sources(own, sources.get(s.source))) for s in old]
    insert_claims(user, "memory", [MemoryClaim(found[0].text, new, agent=found[0].agent)])
