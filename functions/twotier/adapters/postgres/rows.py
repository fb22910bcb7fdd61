"""Turns rows into models, and times into columns."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from twotier.models.messages import Message


def offset_minutes(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(minutes=1)


def said_at(row: Any) -> datetime:
    """The time of a row, on the speaker's own clock."""
    moment: datetime = row.said_at
    return moment.astimezone(timezone(timedelta(minutes=row.utc_offset)))


def in_utc(moment: datetime | None) -> datetime | None:
    return moment.astimezone(UTC) if moment else None


def message(row: Any) -> Message:
    return Message(
        id=row.name,
        role=row.role,
        content=row.text if row.parts is None else row.parts,
        name=row.speaker,
        created_at=said_at(row),
    )
