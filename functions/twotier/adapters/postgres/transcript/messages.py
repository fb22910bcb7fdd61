"""Inserts and deletes messages, so that each is stored once and a deleted one stays deleted."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.lifecycle.detached import deleted_contents
from twotier.adapters.postgres.search import index
from twotier.adapters.postgres.users import LockedUser
from twotier.errors import IdTaken
from twotier.models.basics import UserKey, digest
from twotier.models.messages import Message, Turn
from twotier.models.scopes import Metadata

_ONE_EDIT = "Send each id once. Only a system message can replace a system message."


@dataclass(frozen=True)
class MessageRow:
    message: Message
    seq: int
    extraction: str
    muted: bool = False
    metadata: Metadata | None = None
    author: UserKey | None = None
    incognito: bool = False


def unseen(user: LockedUser, session: Any, turn: Turn) -> list[Message]:
    """The turn's messages that are neither stored nor deleted."""
    subjects = {m.id: user.subject("message", turn.session_id, m.id) for m in turn.messages}
    deleted = deleted_contents(user, turn.session_id, subjects)
    stored = _digests(user, session, turn)
    new = []
    for message in turn.messages:
        subject, content = subjects[message.id], message.digest
        # A regenerated reply may well say the same as the deleted one.
        if (subject, content) in deleted and not (turn.reply_to or turn.replace):
            continue
        if stored.get(message.id, content) != content and not turn.reply_to:
            if turn.began_at is None:
                raise IdTaken(
                    f"id: message {message.id} of this session is stored with other content. "
                    + (_ONE_EDIT if turn.replace else 'Use a new id, or send "replace": true.'),
                    message.id,
                    content,
                )
            # It was acknowledged, and it is too late to say 409. Keep both.
            message = message.model_copy(update={"id": spare_id(message)})
        if message.id not in stored:
            stored[message.id] = content
            new.append(message)
    return new


def spare_id(message: Message) -> str:
    return f"conflict-{digest(message.id, message.digest.hex()).hex()}"


def _digests(user: LockedUser, session: Any, turn: Turn) -> dict[str, bytes]:
    names = [message.id for message in turn.messages]
    if turn.began_at:
        names += map(spare_id, turn.messages)
    found = user.db.execute(
        "SELECT name, digest FROM twotier.messages WHERE session_id = %s AND name = ANY(%s)",
        [session.id, names],
    )
    return {row.name: row.digest for row in found}


def insert_messages(user: LockedUser, session_row: int, new: Sequence[MessageRow]) -> None:
    if not new:
        return
    inserted = user.db.execute(
        """
        INSERT INTO twotier.messages (
            user_id, session_id, seq, said_at, utc_offset, size_bytes, extraction, muted,
            name, role, speaker, digest, text, parts, metadata, author, incognito
        )
        SELECT %s, %s, seq, said_at, utc_offset, size_bytes, extraction, muted,
            name, role, speaker, decode(digest, 'hex'), text, parts::json, metadata, author,
            incognito
        FROM json_to_recordset(%s::json) AS m (
            seq bigint, said_at timestamptz, utc_offset smallint, size_bytes integer,
            extraction text, muted boolean, name text, role text, speaker text, digest text,
            text text, parts text, metadata jsonb, author text, incognito boolean
        )
        RETURNING id, name
        """,
        [user.id, session_row, json.dumps([_columns(row) for row in new], ensure_ascii=False)],
    )
    ids = {row.name: row.id for row in inserted}
    searchable = [r.message for r in new if r.message.role != "system" and not r.incognito]
    documents = [
        index.Document(ids[m.id], m.content, m.name, m.created_at, session_row, m.role)
        for m in searchable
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
        "extraction": "skipped" if row.incognito else row.extraction,
        "muted": row.muted or row.incognito,
        "incognito": row.incognito,
        "name": message.id,
        "role": message.role,
        "speaker": message.name,
        "digest": message.digest.hex(),
        "text": message.text,
        "parts": parts and json.dumps(parts, ensure_ascii=False),
        "metadata": row.metadata or None,
        "author": row.author,
    }


def delete_messages(
    user: LockedUser, session: Any, condition: str, values: dict[str, Any]
) -> list[str]:
    """Deletes the session's messages that meet an SQL condition, and gives their ids."""
    deleted = user.db.execute(
        f"""
        DELETE FROM twotier.messages WHERE session_id = %(session)s AND {condition}
        RETURNING name, digest
        """,
        {**values, "session": session.id},
    ).fetchall()
    user.add_tombstones(
        (user.subject("message", session.name, row.name), row.digest) for row in deleted
    )
    return [row.name for row in deleted]
