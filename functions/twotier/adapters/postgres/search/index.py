"""Makes text searchable, inside the transaction that stores it and under its user's lock.

Nothing here removes: deleting a message or a claim takes its index rows with it, and a trigger
keeps a withdrawn message out.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.search.functions import versioned
from twotier.models.messages import Content, Role, stretches_of, text_of
from twotier.text.dates import Days, named_days
from twotier.text.passages import passages
from twotier.text.questions import asking_share, fingerprint
from twotier.text.secrets import find_secrets, redacted_slice
from twotier.text.terms import keywords

# The ids leave room for this many to a text: twice what the longest run of words can need.
_MAX_PASSAGES = 1024
_MAX_MENTIONS = 6
# Reading dates is slow, and those deep in a pasted document are seldom the user's own.
_DATED_PASSAGES = 4

_INSERT = """
    WITH document AS MATERIALIZED (
        SELECT nextval('twotier.passage_ids') AS first_id, d.id, d.passages, copied.*
        FROM json_to_recordset(%(documents)s::json)
                AS d (id bigint, n integer, speaker text, passages json),
            LATERAL ({copied}) copied
        ORDER BY d.n
    )
    INSERT INTO twotier.passages (
        id, user_id, {column}, said_at, utc_offset, replaced, session_id, turn, speaker,
        start, chars, asks, question, mentions, terms, is_tool, redacted
    )
    SELECT first_id + part, %(user_id)s, d.id, said_at, utc_offset, replaced, session_id, turn,
        speaker, start, chars, asks, question, mentions, twotier.terms(words), is_tool, redacted
    FROM document d, json_to_recordset(d.passages) AS p (
        part integer, start integer, chars smallint, asks real, question integer,
        mentions datemultirange, words text, is_tool boolean, redacted text
    )
"""
_INSERT_MEMORIES = _INSERT.format(
    column="claim_id", copied="SELECT * FROM search.memory_columns(d.id)"
)
_INSERT_MESSAGES = _INSERT.format(
    column="message_id",
    copied="""
        SELECT said_at, utc_offset, false AS replaced, session_id, d.n + coalesce((
            SELECT turn FROM twotier.passages WHERE session_id = m.session_id AND id %% 1024 = 0
            ORDER BY turn DESC LIMIT 1
        ), 0) AS turn, twotier.terms(d.speaker) AS speaker
        FROM twotier.messages m WHERE id = d.id LIMIT 1
    """,
)


@dataclass(frozen=True)
class Document:
    id: int
    """Of its row in `messages` or `claims`."""
    content: Content
    speaker: str | None
    said_at: datetime
    session_id: int | None
    role: Role = "user"


def add_messages(db: Connection, user_id: int, documents: Sequence[Document]) -> None:
    """Takes each session's messages together, in the order in which they were said."""
    _add(db, _INSERT_MESSAGES, user_id, documents)


def add_memories(db: Connection, user_id: int, documents: Sequence[Document]) -> None:
    _add(db, _INSERT_MEMORIES, user_id, documents)


def multirange(spans: Iterable[Days]) -> str:
    return "{" + ",".join(f"[{first},{end})" for first, end in spans) + "}"


def _add(db: Connection, sql: str, user_id: int, documents: Sequence[Document]) -> None:
    indexed = [(d, found) for d in documents if (found := list(_passages(d)))]
    rows = [
        {"id": d.id, "n": n, "speaker": _joined(d.speaker or ""), "passages": found}
        for n, (d, found) in enumerate(indexed, start=1)
    ]
    if rows:
        db.execute(
            versioned(sql), {"user_id": user_id, "documents": json.dumps(rows, ensure_ascii=False)}
        )


def _passages(document: Document) -> Iterator[dict[str, Any]]:
    whole = text_of(document.content)
    secrets = find_secrets(whole)
    # A search takes the first passage to stand for its message, so words come before tool traffic.
    spans = sorted(
        (is_tool, first + start, first + end)
        for first, last, is_tool in stretches_of(document.role, document.content)
        for start, end in passages(whole[first:last])
    )
    for part, (is_tool, start, end) in enumerate(spans[:_MAX_PASSAGES]):
        text = whole[start:end]
        redacted = redacted_slice(whole, (start, end), secrets)
        asks = asking_share(text)
        yield {
            "part": part,
            "start": start,
            "chars": end - start,
            "asks": asks,
            "question": fingerprint(text) if asks > 0.5 else None,
            "mentions": _mentions(text, document.said_at.date())
            if part < _DATED_PASSAGES
            else None,
            "words": _joined(f"{document.speaker or ''} {text}"),
            "is_tool": is_tool,
            "redacted": None if redacted == text else redacted,
        }


def _joined(text: str) -> str:
    return " ".join(keywords(text))


def _mentions(text: str, said_on: date) -> str | None:
    """None if it names no time. Seasons and years are too wide to match a query by."""
    if not (spans := named_days(text, said_on, years_back=1)):
        return None
    narrow = [(first, end) for first, end in spans if (end - first).days <= 31]
    return multirange(narrow[:_MAX_MENTIONS])
