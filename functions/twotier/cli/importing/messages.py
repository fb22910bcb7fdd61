"""Reads messages that stand one to a line or row, in our format or a vendor's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import Any

from twotier.cli.importing.batches import Batch, ReadOptions, check_role, in_batches, seconds
from twotier.cli.importing.csv_file import HEADINGS
from twotier.cli.importing.entries import Entry, as_stored
from twotier.cli.importing.metadata import fitted, metadata_of
from twotier.errors import InvalidInput
from twotier.formats import read_message
from twotier.formats.guessing import format_of, likely_vendor
from twotier.models.basics import EPOCH, Id, digest
from twotier.models.messages import Message, NewMessage, Title

TIME_FIELDS = (*HEADINGS["created_at"], "createdAt")
_ROLES = {"human": "user", "ai": "assistant"}


class Line(NewMessage):
    session_id: Id
    title: Title | None = None


@dataclass(frozen=True)
class Row:
    entry: Entry
    line: Line
    content: bytes
    """A hash of what it says."""
    said: bytes
    """A hash of what it says, and when."""


def matches(entry: Entry) -> bool:
    return (
        len(entry.fields.keys() & {"role", "content", "session_id"}) > 1
        or {"role", "tool_calls"} <= entry.fields.keys()
    )


def read(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Batch]:
    rows = list(Ids(options).given_to(row_of(entry, options) for entry in entries))
    sessions: dict[tuple[str | None, str], list[Row]] = defaultdict(list)
    for row in rows:
        sessions[session_of(row, options)].append(row)
    runs_back = _runs_back(rows)
    runs: Iterable[list[Row]] = (in_order(own, runs_back) for own in sessions.values())
    if not all(row.line.created_at for row in rows) and not runs_back:
        # Without times, the order of arrival decides which statement is the newest.
        ordered = {key: iter(in_order(own)) for key, own in sessions.items()}
        places = groupby(session_of(row, options) for row in rows)
        runs = ([next(ordered[key]) for _ in run] for key, run in places)
    for run in runs:
        yield from as_batches(run, options)


def session_of(row: Row, options: ReadOptions) -> tuple[str | None, str]:
    """A group's members share its sessions."""
    return None if options.in_group else row.entry.user_id, row.line.session_id


def as_batches(
    rows: Sequence[Row], options: ReadOptions, metadata: dict[str, Any] | None = None
) -> Iterator[Batch]:
    """Of rows that are one session's, and in order."""
    undated = [row.entry.place for row in rows if not row.line.created_at]
    if undated:
        notice = "Messages that have no time are given that of the import."
        options.notices.add(notice, undated[0], len(undated))
    shared = Batch(
        session_id=rows[0].line.session_id,
        title=next((row.line.title for row in reversed(rows) if row.line.title), None),
        metadata=metadata,
        started_seconds=None if undated else seconds(rows[0].line.created_at),
    )
    apart = {"session_id", "title"}
    items = [
        (r.entry, r.line.model_dump(mode="json", exclude=apart, exclude_unset=True)) for r in rows
    ]
    return in_batches(items, shared)


def in_order(rows: list[Row], file_runs_back: bool = False) -> list[Row]:
    """One session's rows, oldest first."""

    def by_time(rows: list[Row]) -> list[Row]:
        is_dated = all(row.line.created_at for row in rows)
        return sorted(rows, key=lambda row: row.line.created_at or EPOCH) if is_dated else rows

    if not (file_runs_back or _runs_back(rows)):
        return by_time(rows)
    # A question and its reply may share a time, and stand either way round. The user spoke first.
    return min(by_time(rows[::-1]), by_time(rows), key=_opens_with_a_reply)


def _runs_back(rows: Sequence[Row]) -> bool:
    times = [row.line.created_at for row in rows if row.line.created_at]
    return len(set(times)) > 1 and all(a >= b for a, b in pairwise(times))


def _opens_with_a_reply(rows: Sequence[Row]) -> bool:
    return next((row.line.role for row in rows if row.line.role != "system"), None) != "user"


class Ids:
    """Makes ids from what a line says, not where it stands, so a longer file keeps the same."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._repeats: Counter[tuple[object, bytes]] = Counter()
        self._known: dict[tuple[object, str], tuple[bytes, str]] = {}

    def given_to(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            session = session_of(row, self._options)
            if row.line.id is None:
                self._repeats[session, row.said] += 1
                made = f"import-{row.said.hex()}-{self._repeats[session, row.said]}"
                yield replace(row, line=row.line.model_copy(update={"id": made}))
                continue
            here = (row.content, row.entry.place)
            content, place = self._known.setdefault((session, row.line.id), here)
            if content != row.content:
                cause = f"{place} has it too, with other content; change one of them"
                raise row.entry.error("id", cause)
            yield row


def row_of(entry: Entry, options: ReadOptions) -> Row:
    dropped = ("user_id", "userId", *options.ignored)
    kept = {
        name: as_stored(entry, name, value) if name != "metadata" else value
        for name, value in entry.fields.items()
        if name not in dropped and entry.names.get(name) not in dropped
    }
    entry = replace(entry, fields=kept)
    entry = replace(entry, fields=_in_our_format(entry))
    fields = entry.fields | {
        "session_id": entry.identifier("session_id") or options.session_id,
        "created_at": options.times.read(entry, "created_at"),
        "metadata": fitted(entry, options.notices, metadata_of(entry)) or None,
    }
    fields = {k: v for k, v in fields.items() if v is not None and (v != "" or k == "content")}
    if unknown := [name for name in fields if name not in Line.model_fields]:
        ignoring = " ".join(f"--ignore {n!r}" if " " in n else f"--ignore {n}" for n in unknown)
        fix = f"rename it to one of {', '.join(Line.model_fields)}, or give {ignoring}"
        raise entry.error(unknown[0], f"is not a field of a message; {fix}")
    if "session_id" not in fields:
        raise entry.error("session_id", "is missing; add it, or give --session ID for such lines")
    line = entry.validated(Line, fields)
    check_role(entry, line.role, options)
    content = Message(**dict(line) | {"id": "", "created_at": EPOCH}).digest
    written = options.times.as_written(entry, "created_at")
    return Row(entry, line, content, digest(content.hex(), _time_key(written)))


def _in_our_format(entry: Entry) -> dict[str, Any]:
    fields = dict(entry.fields)
    if isinstance(role := fields.get("role"), str):
        fields["role"] = _ROLES.get(role.lower(), role.lower())
    # A null says nothing of the format: a table gives every row every column.
    present = {name: value for name, value in fields.items() if value not in (None, "")}
    vendor = format_of(present) or likely_vendor(present)
    is_empty_reply = fields.get("role") == "assistant" and fields.get("content", "") is None
    if vendor is None and (is_empty_reply or fields.get("role") == "function"):
        vendor = "openai"
    if vendor is None or vendor == "twotier":
        return fields
    try:
        ours: dict[str, Any] = read_message(vendor, present)
    except InvalidInput as error:
        raise InvalidInput(f"{entry.place}: {str(error).removeprefix('message.')}") from None
    # A vendor's other fields are dropped. A time under another name stays, to be refused.
    return ours | {k: fields[k] for k in ("session_id", "title", *TIME_FIELDS) if k in fields}


def _time_key(written: datetime | None) -> str:
    """The same for one instant in any offset, and whatever --timezone a rerun is given."""
    return str(written.astimezone(UTC) if written and written.tzinfo else written)
