"""What the reader of each format is given, and the requests that it gives back."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import IO, Any

from twotier.cli.importing.entries import Entry
from twotier.cli.importing.notices import Notices
from twotier.cli.importing.times import Times
from twotier.errors import InvalidInput
from twotier.models.basics import MAX_ITEMS
from twotier.models.scopes import Value

# Far below the 5 MB that a request may hold, so that each is stored well within its deadline.
_BATCH_BYTES = 500_000


@dataclass(frozen=True)
class ReadOptions:
    """What the user told us about the file, and where to tell them about it."""

    session_id: str | None
    times: Times
    ignored: Sequence[str]
    metadata: Mapping[str, Value]
    keep_agents: bool
    in_group: bool
    has_server_key: bool
    notices: Notices


@dataclass(frozen=True)
class Batch:
    """One request: a page of an export, some memories, or some messages of one session."""

    place: str = ""
    items: list[Any] = field(default_factory=list)
    user_id: str | None = None
    agent: str | None = None
    session_id: str = ""
    title: str | None = None
    metadata: Mapping[str, Value] | None = None
    started_seconds: float | None = None
    """When its session began, as a Unix time."""


def check_role(entry: Entry, role: str | None, options: ReadOptions) -> None:
    if role == "system" and not options.has_server_key:
        raise InvalidInput(f"{entry.place}: has a system message, which needs the server key.")


def seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


def in_batches(items: Iterable[tuple[Entry, Any]], shared: Batch) -> Iterator[Batch]:
    """Each is a copy of `shared` with some of the items, all of one user's."""
    batch, size_bytes = None, 0
    for entry, item in items:
        item_bytes = len(json.dumps(item))
        if batch and (
            len(batch.items) == MAX_ITEMS
            or size_bytes + item_bytes > _BATCH_BYTES
            or batch.user_id != entry.user_id
        ):
            yield replace(batch, title=None)  # the last one sets it
            batch, size_bytes = None, 0
        batch = batch or replace(shared, place=entry.place, items=[], user_id=entry.user_id)
        batch.items.append(item)
        size_bytes += item_bytes
    if batch:
        yield batch


class Spool:
    """Holds checked requests in a file until all are checked, so that memory stays small."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._index: list[tuple[float | None, int]] = []

    def add(self, batch: Batch) -> None:
        self._index.append((batch.started_seconds, self._file.tell()))
        self._file.write(json.dumps(vars(batch)).encode() + b"\n")

    def __iter__(self) -> Iterator[Batch]:
        """The oldest session first. If one has no time, the file's order says what is newest."""
        is_dated = all(started is not None for started, _ in self._index)
        for _, offset in sorted(self._index) if is_dated else self._index:
            self._file.seek(offset)
            yield Batch(**json.loads(self._file.readline()))
