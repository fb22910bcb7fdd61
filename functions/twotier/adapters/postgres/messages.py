"""Inserts messages and indexes them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from twotier.adapters.postgres import index, rows
from twotier.adapters.postgres.users import LockedUser
from twotier.models.messages import Message


@dataclass(frozen=True)
class MessageRow:
    message: Message
    seq: int
    extraction: str
    muted: bool = False


def insert_messages(user: LockedUser, session_row: int, new: Sequence[MessageRow]) -> None:
    if not new:
        return
    inserted = user.db.execute(
        """
        INSERT INTO twotier.messages (
            user_id, session_id, seq, said_at, utc_offset, size_bytes, extraction, muted,
            name, role, speaker, digest, text, parts
        )
        SELECT %s, %s, seq, said_at, utc_offset, size_bytes, extraction, muted,
            name, role, speaker, decode(digest, 'hex'), text, parts::json
        FROM json_to_recordset(%s::json) AS m (
            seq bigint, said_at timestamptz, utc_offset smallint, size_bytes integer,
            extraction text, muted boolean, name text, role text, speaker text, digest text,
            text text, parts text
        )
        RETURNING id, name
        """,
        [user.id, session_row, json.dumps([_columns(row) for row in new], ensure_ascii=False)],
    )
    ids = {row.name: row.id for row in inserted}
    searchable = [row.message for row in new if row.message.role != "system"]
    documents = [
        index.Document(ids[m.id], m.text, m.name, m.created_at, session_row) for m in searchable
    ]
    index.add_messages(user.db, user.id, documents)


def _columns(row: MessageRow) -> dict[str, Any]:
    message = row.message
    parts = None if isinstance(message.content, str) else message.model_dump()["content"]
    return {
        "seq": row.seq,
        "said_at": str(rows.in_utc(message.created_at)),
        "utc_offset": rows.offset_minutes(message.created_at),
        "size_bytes": len(message.model_dump_json().encode()),
        "extraction": row.extraction,
        "muted": row.muted,
        "name": message.id,
        "role": message.role,
        "speaker": message.name,
        "digest": message.digest.hex(),
        "text": message.text,
        "parts": parts and json.dumps(parts, ensure_ascii=False),
    }
