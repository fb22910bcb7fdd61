"""Makes text searchable, inside the transaction that stores it and under its user's lock.

Nothing here removes: deleting a message or a claim takes its index rows with it, and a trigger
keeps a withdrawn message out. A large write indexes only each text's first passage, which gives the
text its place in the conversation, and unfinished.py adds the others.
"""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.search.functions import versioned
from twotier.models.messages import Content, Role, bytes_to_index, stretches_of, text_of
from twotier.text.dates import Days, named_days
from twotier.text.passages import passages
from twotier.text.questions import asking_share, fingerprint
from twotier.text.secrets import find_secrets, redacted_slice
from twotier.text.terms import keywords

# The ids leave room for this many to a text: twice what the longest run of words can need.
_MAX_PASSAGES = 1024
_KEPT_STRETCHES = 256
_MAX_MENTIONS = 6
# Reading dates is slow, and those deep in a pasted document are seldom the user's own.
_DATED_PASSAGES = 4
# As in the SQL function `is_unspaced`.
_FIRST_UNSPACED_LETTER = "\u0e00"

# Follows a query named `document`, which has a row for each text.
INSERT_PASSAGES = """
    INSERT INTO twotier.passages (
        id, user_id, message_id, claim_id, said_at, utc_offset, replaced, session_id, turn, speaker,
        start, chars, asks, question, mentions, terms, is_tool, redacted, unfinished, salt
    )
    SELECT first_id + part, user_id, message_id, claim_id, said_at, utc_offset, replaced,
        session_id, turn, speaker, start, chars, asks, question, mentions, twotier.terms(words),
        is_tool, redacted, unfinished IS TRUE, CASE WHEN may_be_unspaced THEN coalesce(
            (SELECT salt FROM twotier.collections WHERE user_id = d.user_id), %(salt)s
        ) END
    FROM document d, json_to_recordset(d.passages) AS p (
        part integer, start integer, chars smallint, asks real, question integer,
        mentions datemultirange, words text, is_tool boolean, redacted text,
        unfinished boolean, may_be_unspaced boolean
    )
"""
_INSERT = f"""
    WITH document AS MATERIALIZED (
        SELECT nextval('twotier.passage_ids') AS first_id, %(user_id)s AS user_id, {{owner}},
            d.passages, copied.*
        FROM json_to_recordset(%(documents)s::json)
                AS d (id bigint, n integer, speaker text, passages json),
            LATERAL ({{copied}}) copied
        ORDER BY d.n
    ) {INSERT_PASSAGES}
"""
_INSERT_MEMORIES = _INSERT.format(
    owner="NULL::bigint AS message_id, d.id AS claim_id",
    copied="SELECT * FROM search.memory_columns(d.id)",
)
_INSERT_MESSAGES = _INSERT.format(
    owner="d.id AS message_id, NULL::bigint AS claim_id",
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


def new_salt() -> int:
    """For a user who has none yet. Migration 0017 explains it."""
    return secrets.randbits(63)


def _add(db: Connection, sql: str, user_id: int, documents: Sequence[Document]) -> None:
    db.index_bytes_left -= bytes_to_index(d.content for d in documents)
    first_only = db.index_bytes_left < 0
    indexed = [(d, found) for d in documents if (found := list(passages_of(d, first_only)))]
    rows = [
        {"id": d.id, "n": n, "speaker": _joined(d.speaker or ""), "passages": found}
        for n, (d, found) in enumerate(indexed, start=1)
    ]
    if rows:
        as_json = json.dumps(rows, ensure_ascii=False)
        db.execute(versioned(sql), {"user_id": user_id, "documents": as_json, "salt": new_salt()})


def passages_of(document: Document, first_only: bool = False) -> Iterator[dict[str, Any]]:
    whole = text_of(document.content)
    hidden = find_secrets(whole)
    spans = _spans(whole, list(stretches_of(document.role, document.content)))
    for part, (is_tool, start, end) in enumerate(spans[: 1 if first_only else _MAX_PASSAGES]):
        text = whole[start:end]
        redacted = redacted_slice(whole, (start, end), hidden)
        asks = asking_share(text)
        words = _joined(f"{document.speaker or ''} {text}")
        yield {
            "part": part,
            "start": start,
            "chars": end - start,
            "asks": asks,
            "question": fingerprint(text) if asks > 0.5 else None,
            "mentions": _mentions(text, document.said_at.date())
            if part < _DATED_PASSAGES
            else None,
            "words": words,
            "may_be_unspaced": not words.isascii() and max(words) >= _FIRST_UNSPACED_LETTER,
            "unfinished": first_only and len(spans) > 1,
            "is_tool": is_tool,
            "redacted": None if redacted == text else redacted,
        }


def _spans(whole: str, stretches: list[tuple[int, int, bool]]) -> list[tuple[bool, int, int]]:
    """A search takes the first passage to stand for its text, so words come before tool traffic."""
    spans = sorted(
        (is_tool, first + start, first + end)
        for first, last, is_tool in stretches
        for start, end in passages(whole[first:last])
    )
    if len(spans) > _MAX_PASSAGES and len(stretches) > _KEPT_STRETCHES + 1:
        # Words and tool traffic take turns too often for a passage each. The rest counts as tools'.
        rest = (stretches[_KEPT_STRETCHES][0], len(whole), True)
        return _spans(whole, [*stretches[:_KEPT_STRETCHES], rest])
    return spans


def _joined(text: str) -> str:
    return " ".join(keywords(text))


def _mentions(text: str, said_on: date) -> str | None:
    """None if it names no time. Seasons and years are too wide to match a query by."""
    if not (spans := named_days(text, said_on, years_back=1)):
        return None
    narrow = [(first, end) for first, end in spans if (end - first).days <= 31]
    return multirange(narrow[:_MAX_MENTIONS])
