"""Checks every entry of a file, and lays out the requests that will import it."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import groupby
from typing import Any, Literal

from twotier.cli.importing.entries import Entry, sendable
from twotier.errors import InvalidInput
from twotier.models.basics import EPOCH, MAX_ITEMS, Id, digest
from twotier.models.memories import NewMemory
from twotier.models.messages import Message, NewMessage
from twotier.models.transfer import ExportPage

Kind = Literal["record", "memory", "message"]

# Far below the 5 MB that a request may hold, so that each is stored well within its deadline.
_BATCH_BYTES = 500_000


class _Line(NewMessage):
    session_id: Id


@dataclass(frozen=True)
class Reading:
    """What the user told us about the file."""

    session_id: str | None
    zone: tzinfo | None
    ignored: Sequence[str]
    has_server_key: bool


@dataclass
class Batch:
    """One request: a page of an export, some memories, or some messages of one session."""

    place: str
    items: list[Any] = field(default_factory=list)
    session_id: str = ""
    page: dict[str, Any] | None = None


def kind_of(entries: Sequence[Entry]) -> Kind:
    first = entries[0].fields
    if "records" in first:
        return "record"
    is_mem0 = "content" not in first and any("memory" in entry.fields for entry in entries)
    return "memory" if is_mem0 else "message"


def plan(kind: Kind, entries: Sequence[Entry], reading: Reading) -> list[Batch]:
    if kind == "record":
        return list(_pages(entries, reading))
    if kind == "memory":
        return list(_batches([(entry, _memory(entry, reading.zone)) for entry in entries]))
    lines = list(_messages(entries, reading))
    # Without times, the order of arrival decides which statement is the newest.
    if all("created_at" in message for _, _, message in lines):
        lines.sort(key=lambda line: line[0])
    return [
        batch
        for session_id, run in groupby(lines, key=lambda line: line[0])
        for batch in _batches([(entry, message) for _, entry, message in run], session_id)
    ]


def _pages(entries: Sequence[Entry], reading: Reading) -> Iterator[Batch]:
    for entry in entries:
        if entry.fields.get("version") != 1:
            raise entry.error("version", "must be 1. For a later format, upgrade twotier")
        page = entry.validated(ExportPage, sendable(entry, "records", entry.fields, depth=1))
        if page.next_cursor is None and entry is not entries[-1]:
            raise entry.error("next_cursor", "ends the export, yet more follows; split the file")
        if page.next_cursor is not None and entry is entries[-1]:
            cause = "names a page that is missing, so the file was cut short; export it again"
            raise entry.error("next_cursor", cause)
        for record in page.records:
            _check_role(entry, getattr(record, "role", None), reading)
        yield Batch(entry.place, entry.fields["records"], page=entry.fields)


def _memory(entry: Entry, zone: tzinfo | None) -> dict[str, Any]:
    """One of mem0's. Its TypeScript SDK spells the fields in camel case."""
    if "memory" not in entry.fields:
        raise entry.error("memory", "is required, as in the rest of this mem0 file")
    # mem0 rewrites a memory in place, so its text dates from the last update.
    stamps = ("updated_at", "updatedAt", "created_at", "createdAt")
    stamp = next((name for name in stamps if entry.fields.get(name)), "created_at")
    expiry = "expirationDate" if "expirationDate" in entry.fields else "expiration_date"
    fields = {
        "text": sendable(entry, "memory", entry.fields["memory"]),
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


def _messages(
    entries: Sequence[Entry], reading: Reading
) -> Iterator[tuple[str, Entry, dict[str, Any]]]:
    repeats: Counter[tuple[str, bytes]] = Counter()
    known: dict[tuple[str, str], tuple[bytes, str]] = {}
    for entry in entries:
        line = _line(entry, reading)
        content = Message(**dict(line) | {"id": "", "created_at": EPOCH}).digest
        if (message_id := line.id) is None:
            # From what the line says, not where it stands: a longer file keeps the same ids.
            said = digest(content.hex(), _time_key(entry.written_time("created_at")))
            repeats[line.session_id, said] += 1
            message_id = f"import-{said.hex()}-{repeats[line.session_id, said]}"
        first_content, place = known.setdefault(
            (line.session_id, message_id), (content, entry.place)
        )
        if first_content != content:
            raise entry.error("id", f"{place} has it too, with other content; change one of them")
        message = line.model_dump(mode="json", exclude={"session_id"}, exclude_unset=True)
        yield line.session_id, entry, message | {"id": message_id}


def _time_key(written: datetime | None) -> str:
    """The same for one instant in any offset, and whatever --timezone a rerun is given."""
    return str(written.astimezone(UTC) if written and written.tzinfo else written)


def _line(entry: Entry, reading: Reading) -> _Line:
    dropped = ("user_id", *reading.ignored)
    entry = Entry(entry.place, {k: v for k, v in entry.fields.items() if k not in dropped})
    fields = entry.fields | {
        "id": entry.identifier("id"),
        "session_id": entry.identifier("session_id") or reading.session_id,
        "created_at": entry.time("created_at", reading.zone),
    }
    fields = {
        name: sendable(entry, name, value)
        for name, value in fields.items()
        if value is not None and (value != "" or name == "content")
    }
    if unknown := [name for name in fields if name not in _Line.model_fields]:
        fix = f"rename it to one of {', '.join(_Line.model_fields)}, or give --ignore {unknown[0]}"
        raise entry.error(unknown[0], f"is not a field of a message; {fix}")
    if "session_id" not in fields:
        raise entry.error("session_id", "is missing; add it, or give --session ID for such lines")
    line = entry.validated(_Line, fields)
    _check_role(entry, line.role, reading)
    return line


def _check_role(entry: Entry, role: str | None, reading: Reading) -> None:
    if role == "system" and not reading.has_server_key:
        raise InvalidInput(f"{entry.place}: has a system message, which needs the server key.")


def _batches(items: Sequence[tuple[Entry, Any]], session_id: str = "") -> Iterator[Batch]:
    batch, size_bytes = None, 0
    for entry, item in items:
        item_bytes = len(json.dumps(item))
        if batch and (len(batch.items) == MAX_ITEMS or size_bytes + item_bytes > _BATCH_BYTES):
            yield batch
            batch, size_bytes = None, 0
        batch = batch or Batch(entry.place, session_id=session_id)
        batch.items.append(item)
        size_bytes += item_bytes
    if batch:
        yield batch
