"""What ChatGPT's and Claude's exports share. Each holds a conversation as a tree of messages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from twotier.cli.importing.batches import Batch, ReadOptions, in_batches, seconds
from twotier.cli.importing.entries import Entry
from twotier.cli.importing.messages import Line
from twotier.cli.importing.times import Times
from twotier.formats import reading
from twotier.formats.reading import Node
from twotier.models.basics import MAX_TEXT_CHARS
from twotier.models.messages import FilePart, Role
from twotier.text.clean import storable

HIDDEN = "Hidden and system messages are left out."
REASONING = "Reasoning is left out."
TOOLS = "Tool calls and their results are left out."
_OTHER_BRANCHES = "Messages that were edited or regenerated away are left out."
_FILES = "Of attachments and images, only the name and the type are kept."
_SPLIT = f"A message of over {MAX_TEXT_CHARS:,} characters becomes several."
_TITLE_CHARS = 1_000
_MAX_FILES = 100  # so many placeholders fit in one message
_TIMES = Times(UTC)


@dataclass(frozen=True)
class Said:
    """A message as the person saw it."""

    id: str
    role: Role
    text: str
    files: list[FilePart]
    created_at: datetime | None


def node_of(entry: Entry, field: str) -> Node:
    """Its `field` is what marks the format."""
    if field not in entry.fields:
        raise entry.error(field, "is missing, though the rest of the export has it; export again")
    return Node(entry.fields, entry.place)


def time_of(node: Node, field: str) -> datetime | None:
    return _TIMES.read(Entry(node.path, dict(node.fields)), field) if node.get(field) else None


def file_of(name: str, media_type: str) -> FilePart:
    known = media_type if "/" in media_type else reading.UNKNOWN_MEDIA
    return reading.file(storable(known), name=storable(name))


def branch_to(
    leaf: str | None, parents: Mapping[str, str], place: str, options: ReadOptions
) -> list[str]:
    """The ids from the root to `leaf`."""
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in branch:
        branch[leaf] = None
        leaf = parents[leaf]
    options.notices.add(_OTHER_BRANCHES, place, len(parents) - len(branch))
    return list(reversed(branch))


def as_batches(
    entry: Entry,
    session_id: str,
    title: str,
    started_at: datetime | None,
    messages: Iterable[Said],
    options: ReadOptions,
) -> Iterator[Batch]:
    items, latest, first = [], started_at, None
    for said in messages:
        latest = said.created_at or latest
        first = first or latest
        options.notices.add(_FILES, entry.place, len(said.files))
        contents = _contents(storable(said.text), said.files)
        options.notices.add(_SPLIT, entry.place, int(len(contents) > 1))
        for number, content in enumerate(contents, start=1):
            fields = {
                "session_id": session_id,
                "id": said.id if number == 1 else f"{said.id}-{number}",
                "role": said.role,
                "content": content,
                "created_at": latest,
            }
            line = entry.validated(Line, fields)
            item = line.model_dump(mode="json", exclude={"session_id"}, exclude_none=True)
            items.append((entry, item))
    if not items:
        options.notices.add("A conversation in which nothing was said is left out.", entry.place)
    title = storable(title).strip()[:_TITLE_CHARS]
    shared = Batch(session_id=session_id, title=title or None, started_seconds=seconds(first))
    return in_batches(items, shared)


def _contents(text: str, files: Sequence[FilePart]) -> list[Any]:
    """One, unless it is too long. Nobody can shorten a message in an export by hand."""
    pieces = (text[n : n + MAX_TEXT_CHARS] for n in range(0, len(text), MAX_TEXT_CHARS))
    texts = [piece for piece in pieces if piece.strip()]
    parts = [file.model_dump() for file in files]
    if parts and texts and len(text) + len(str(parts)) < MAX_TEXT_CHARS:
        return [[{"type": "text", "text": text}, *parts]]
    return [*texts, *(parts[n : n + _MAX_FILES] for n in range(0, len(parts), _MAX_FILES))]
