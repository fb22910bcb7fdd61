"""Reads JSON Lines of messages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from twotier.cli.importing.batches import Batch, ReadOptions, check_role, in_batches
from twotier.cli.importing.entries import Entry, as_stored
from twotier.models.basics import EPOCH, Id, digest
from twotier.models.messages import Message, NewMessage


class _Line(NewMessage):
    session_id: Id


def read(entries: Sequence[Entry], options: ReadOptions) -> Iterator[Batch]:
    lines = list(_messages(entries, options))
    # Without times, the order of arrival decides which statement is the newest.
    if all("created_at" in message for _, _, message in lines):
        lines.sort(key=lambda line: line[0])
    for session_id, run in groupby(lines, key=lambda line: line[0]):
        yield from in_batches([(entry, message) for _, entry, message in run], session_id)


def _messages(
    entries: Sequence[Entry], options: ReadOptions
) -> Iterator[tuple[str, Entry, dict[str, Any]]]:
    repeats: Counter[tuple[str, bytes]] = Counter()
    known: dict[tuple[str, str], tuple[bytes, str]] = {}
    for entry in entries:
        line = _line(entry, options)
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


def _line(entry: Entry, options: ReadOptions) -> _Line:
    dropped = ("user_id", *options.ignored)
    entry = Entry(entry.place, {k: v for k, v in entry.fields.items() if k not in dropped})
    fields = entry.fields | {
        "id": entry.identifier("id"),
        "session_id": entry.identifier("session_id") or options.session_id,
        "created_at": entry.time("created_at", options.zone),
    }
    fields = {
        name: as_stored(entry, name, value)
        for name, value in fields.items()
        if value is not None and (value != "" or name == "content")
    }
    if unknown := [name for name in fields if name not in _Line.model_fields]:
        fix = f"rename it to one of {', '.join(_Line.model_fields)}, or give --ignore {unknown[0]}"
        raise entry.error(unknown[0], f"is not a field of a message; {fix}")
    if "session_id" not in fields:
        raise entry.error("session_id", "is missing; add it, or give --session ID for such lines")
    line = entry.validated(_Line, fields)
    check_role(entry, line.role, options)
    return line
