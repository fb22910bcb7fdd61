"""Reads lines of {"messages": [...]}, each of which is a conversation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from twotier.cli.importing.batches import Batch, ReadOptions
from twotier.cli.importing.entries import Entry
from twotier.cli.importing.messages import (
    TIME_FIELDS,
    Ids,
    Row,
    as_batches,
    in_order,
    row_of,
    session_of,
)
from twotier.cli.importing.metadata import fitted, metadata_of
from twotier.errors import InvalidInput
from twotier.models.basics import digest

_ID_FIELDS = ("session_id", "conversation_id", "thread_id", "chat_id", "sessionId", "id")
_UNNAMED = "import-unnamed"  # until its opening has been read


def matches(entry: Entry) -> bool:
    messages = entry.fields.get("messages")
    return isinstance(messages, list) and any(isinstance(m, dict) and "role" in m for m in messages)


def read(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Batch]:
    ids = Ids(options)
    openings: Counter[tuple[str | None, bytes]] = Counter()
    last_lines: dict[object, tuple[int, bytes]] = {}
    for entry in entries:
        entry = replace(
            entry, fields={k: v for k, v in entry.fields.items() if k not in options.ignored}
        )
        if not (rows := in_order(list(_rows(entry, options)))):
            continue
        if rows[0].line.session_id == _UNNAMED:
            opening = _hash(_opening(rows))
            openings[entry.user_id, opening] += 1
            name = {"session_id": f"import-{opening.hex()[:16]}-{openings[entry.user_id, opening]}"}
            rows = [replace(row, line=row.line.model_copy(update=name)) for row in rows]
        # A log of requests gives the whole conversation again with each turn.
        session = session_of(rows[0], options)
        count, earlier = last_lines.get(session, (0, b""))
        last_lines[session] = len(rows), _hash(rows)
        if count < len(rows) and _hash(rows[:count]) == earlier:
            rows = rows[count:]
        metadata = fitted(entry, options.notices, options.metadata, metadata_of(entry))
        yield from as_batches(list(ids.given_to(rows)), options, metadata)


def _rows(entry: Entry, options: ReadOptions) -> Iterator[Row]:
    if not isinstance(messages := entry.fields.get("messages"), list):
        raise entry.error("messages", "must be a list, as in the rest of this file")
    id_field, time_field = entry.first_of(*_ID_FIELDS), entry.first_of(*TIME_FIELDS)
    known = ("messages", "title", "metadata", "user_id", "userId", id_field, time_field)
    for name, value in entry.fields.items():
        if name not in known and value is not None:
            options.notices.add(f"A conversation's field {name:.60} is left out.", entry.place)
    options.times.read(entry, time_field)
    time = entry.fields.get(time_field)
    shared = {"title": entry.fields.get("title"), "session_id": entry.identifier(id_field)}
    for number, message in enumerate(messages, start=1):
        place = f"{entry.place}, message {number}"
        if not isinstance(message, dict):
            raise InvalidInput(f"{place}: must be a JSON object, in braces.")
        session_id = shared["session_id"] or message.get("session_id") or options.session_id
        shared["session_id"] = session_id or _UNNAMED
        own = Entry(place, message, user_id=entry.user_id)
        field = own.first_of(*(name for name in TIME_FIELDS if name not in options.ignored))
        time = message.get(field) or time
        # `weight` marks the replies that a fine-tuning learns from.
        fields = {k: v for k, v in message.items() if k not in ("weight", field)}
        fields |= shared | {"created_at": time}
        yield row_of(replace(own, fields=fields, names={"created_at": field}), options)


def _opening(rows: Sequence[Row]) -> Sequence[Row]:
    """Up to the first reply. It stays the same when the conversation goes on."""
    asked = next((n for n, row in enumerate(rows) if row.line.role == "user"), 0)
    return rows[: asked + 2]


def _hash(rows: Sequence[Row]) -> bytes:
    return digest(*(row.said.hex() for row in rows))
