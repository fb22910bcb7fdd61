"""Reads the JSON of mem0's get_all."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from twotier.cli.importing.batches import Batch, ReadOptions, in_batches
from twotier.cli.importing.entries import Entry, as_stored
from twotier.models.memories import NewMemory


def matches(entries: Sequence[Entry]) -> bool:
    return "content" not in entries[0].fields and any("memory" in e.fields for e in entries)


def read(entries: Sequence[Entry], options: ReadOptions) -> Iterator[Batch]:
    return in_batches([(entry, _memory(entry, options.zone)) for entry in entries])


def _memory(entry: Entry, zone: tzinfo | None) -> dict[str, Any]:
    """mem0's TypeScript SDK spells the fields in camel case."""
    if "memory" not in entry.fields:
        raise entry.error("memory", "is required, as in the rest of this mem0 file")
    # mem0 rewrites a memory in place, so its text dates from the last update.
    stamps = ("updated_at", "updatedAt", "created_at", "createdAt")
    stamp = next((name for name in stamps if entry.fields.get(name)), "created_at")
    expiry = "expirationDate" if "expirationDate" in entry.fields else "expiration_date"
    fields = {
        "text": as_stored(entry, "memory", entry.fields["memory"]),
        "said_at": entry.time(stamp, zone),
        "ends_at": _end(entry, expiry),
    }
    memory = entry.validated(NewMemory, fields, text="memory", said_at=stamp, ends_at=expiry)
    return memory.model_dump(mode="json", exclude_defaults=True)


def _end(entry: Entry, field: str) -> datetime | None:
    """mem0 keeps a memory through the whole of its expiration date, in UTC."""
    last_day = entry.time(field, UTC)
    if last_day is None or last_day.year > 9000:
        return None
    return last_day + timedelta(days=1) if len(str(entry.fields[field])) <= 10 else last_day
