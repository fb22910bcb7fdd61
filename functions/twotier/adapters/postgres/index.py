"""Makes text searchable, inside the transaction that stores it and under its user's lock.

Nothing here removes: deleting a message or a claim takes its index rows with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from twotier.adapters.postgres.database import Connection
from twotier.text.passages import passages
from twotier.text.terms import words


@dataclass(frozen=True)
class Document:
    id: int
    """Of its row in `messages` or `claims`."""
    text: str
    speaker: str | None
    said_at: datetime
    session_id: int | None


def add_messages(db: Connection, user_id: int, documents: Sequence[Document]) -> None:
    """Takes them in the order in which they were said."""
    _add(db, user_id, documents, "message_id")


def add_memories(db: Connection, user_id: int, documents: Sequence[Document]) -> None:
    _add(db, user_id, documents, "claim_id")


def _add(db: Connection, user_id: int, documents: Sequence[Document], column: str) -> None:
    rows = [
        (d.id, start, end - start, " ".join(words(f"{d.speaker or ''} {d.text[start:end]}")))
        for d in documents
        for start, end in passages(d.text)
    ]
    if rows:
        db.execute(
            f"""
            INSERT INTO twotier.passages (user_id, {column}, start, chars, terms)
            SELECT %s, id, start, chars, twotier.terms(words)
            FROM unnest(%s::bigint[], %s::int[], %s::int[], %s::text[]) p(id, start, chars, words)
            """,
            [user_id, *map(list, zip(*rows, strict=True))],
        )
