"""Turns rows into models, and times into columns."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from twotier.models.batches import StoredMessage
from twotier.models.claims import Statement
from twotier.models.memories import MemoryType, Source
from twotier.models.messages import Message
from twotier.models.transfer import MessageRecord, StatementRecord


def offset_minutes(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(minutes=1)


def said_at(row: Any) -> datetime:
    """The time of a row, on the speaker's own clock."""
    moment: datetime = row.said_at
    return moment.astimezone(timezone(timedelta(minutes=row.utc_offset)))


def in_utc(moment: datetime | None) -> datetime | None:
    return moment.astimezone(UTC) if moment else None


def memory_type(row: Any) -> MemoryType:
    return "instruction" if row.is_instruction else "note"


def source(row: Any) -> Source | None:
    """Of a statement. A direct write has none."""
    if not row.message_name:
        return None
    return Source(session_id=row.session_name, message_id=row.message_name)


def hidden_by(row: Any) -> Statement | None:
    """What last hid a claim, unless it was stated after that. Only a request has a source."""
    if row.hidden_at is None:
        return None
    return Statement(row.hidden_at.astimezone(UTC), row.hidden_seq, hiding_message(row))


def hiding_message(row: Any) -> Source | None:
    if not row.hidden_message:
        return None
    return Source(session_id=row.hidden_session, message_id=row.hidden_message)


def hidden_columns(request: Statement | None) -> dict[str, Any]:
    if request is None:
        return {}
    return {
        "hidden_at": in_utc(request.said_at),
        "hidden_seq": request.seq,
        "hidden_session": request.source and request.source.session_id,
        "hidden_message": request.source and request.source.message_id,
    }


def message(row: Any) -> Message:
    return Message(
        id=row.name,
        role=row.role,
        content=row.text if row.parts is None else row.parts,
        name=row.speaker,
        created_at=said_at(row),
    )


def message_record(row: Any, session_name: str) -> MessageRecord:
    place = {"session_id": session_name, "seq": row.seq}
    state = {"extraction": row.extraction, "muted": row.muted}
    origin = {"metadata": row.metadata, "author": row.author}
    return MessageRecord(**dict(message(row)), **place, **state, **origin)


def statement(row: Any) -> Statement:
    return Statement(said_at(row), row.seq, source(row), row.ends_at, row.metadata, row.author)


def statement_record(found: dict[str, Any]) -> StatementRecord:
    """From a statement's row as JSON."""
    zone = timezone(timedelta(minutes=found["utc_offset"]))
    names = {"session_id": found["session_name"], "message_id": found["message_name"]}
    return StatementRecord(
        said_at=datetime.fromisoformat(found["said_at"]).astimezone(zone),
        seq=found["seq"],
        ends_at=found["ends_at"],
        source=Source(**names) if found["message_name"] else None,
        metadata=found["metadata"],
        author=found["author"],
    )


def stored_message(row: Any, session_name: str) -> StoredMessage:
    return StoredMessage(
        row.id, row.seq, session_name, message(row), row.attempts, row.metadata, row.author
    )
