"""What the reader of each format is given, and the requests that it gives back."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

from twotier.cli.importing.entries import Entry
from twotier.errors import InvalidInput
from twotier.models.basics import MAX_ITEMS

# Far below the 5 MB that a request may hold, so that each is stored well within its deadline.
_BATCH_BYTES = 500_000


@dataclass(frozen=True)
class ReadOptions:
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


def check_role(entry: Entry, role: str | None, options: ReadOptions) -> None:
    if role == "system" and not options.has_server_key:
        raise InvalidInput(f"{entry.place}: has a system message, which needs the server key.")


def in_batches(items: Sequence[tuple[Entry, Any]], session_id: str = "") -> Iterator[Batch]:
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
