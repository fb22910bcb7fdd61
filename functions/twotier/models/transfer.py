"""Format 1 of an export, which the archive uses too. Later releases must go on reading it."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from twotier.models.basics import (
    MAX_FACT_CHARS,
    MAX_ITEMS,
    MAX_TEXT_CHARS,
    Id,
    Input,
    Key,
    Time,
    UserKey,
)
from twotier.models.claims import plain
from twotier.models.memories import MemoryType, Source, Text
from twotier.models.messages import Message, NewMessage
from twotier.models.scopes import Agent, Metadata, StatementMetadata

Seq = Annotated[int, Field(ge=0, lt=2**53, strict=True, description="The order of arrival.")]
FactValue = Annotated[str, Field(min_length=1, max_length=MAX_FACT_CHARS)]
Items = Annotated[list[FactValue], Field(max_length=MAX_FACT_CHARS, fail_fast=True)]

_HIDDEN_BY = "What hid it. It is hidden unless it was stated after that."

Author = Annotated[UserKey, Field(pattern="^[0-9a-f]{32}$")]
_AUTHOR = "In a group, a hash of the id of the member who wrote it."


def _if_set(description: str | None = None) -> Any:
    """A field that is written only if it has a value, as earlier releases refuse it."""
    return Field(None, description=description, exclude_if=lambda value: not value)


class _Record(Input):
    """These two are set only in the export of a group, or of a user who has written in one."""

    group: Id | None = _if_set("The group that they wrote it in. Only that group imports it.")
    personal: bool | None = Field(
        None,
        description="True: from their own memory, for no group. False: a group's instruction.",
        exclude_if=lambda value: value is None,
    )


class SessionRecord(_Record):
    type: Literal["session"] = "session"
    id: Id
    started_at: Time
    active_at: Time
    summary: str | None = Field(None, max_length=10_000)
    summary_seq: Seq = 0
    state: dict[str, Any] | None = None
    title: str | None = Field(None, max_length=1_000)
    title_is_set: bool = Field(False, strict=True, description="By hand, so it stays.")
    digest: str | None = Field(None, max_length=10_000)
    digest_seq: Seq | None = None
    agent: Agent | None = _if_set()
    metadata: Metadata | None = _if_set()


class MessageRecord(NewMessage, _Record):
    type: Literal["message"] = "message"
    session_id: Id
    id: Id
    created_at: Time
    seq: Seq
    extraction: Literal["pending", "done", "failed", "skipped"] = "done"
    muted: bool = Field(False, strict=True, description="A memory learned from it was deleted.")
    metadata: Metadata | None = _if_set("Its own, without its session's.")
    author: Author | None = _if_set(_AUTHOR)

    def message(self) -> Message:
        return Message(**{name: getattr(self, name) for name in Message.model_fields})


class StatementRecord(Input):
    """One occasion on which a fact or memory was stated. The newest decides what is current."""

    said_at: Time
    seq: Seq
    ends_at: Time | None = None
    source: Source | None = None
    metadata: StatementMetadata | None = _if_set()
    author: Author | None = _if_set(_AUTHOR)


class RequestRecord(Input):
    """A message that asked to forget something. With no source, a delete or an edit."""

    said_at: Time
    seq: Seq
    source: Source | None = None


class FactValueRecord(Input):
    key: Key
    value: FactValue | None


class FactRecord(FactValueRecord, _Record):
    type: Literal["fact"] = "fact"
    items: Items | None = Field(
        None,
        description="Empty for a plain value. If null, a list if it was built up as one.",
    )
    carried: Items | None = Field(None, description="Items taken over from the value before it.")
    hidden_by: RequestRecord | None = Field(None, description=_HIDDEN_BY)
    statements: list[StatementRecord] = Field(min_length=1, fail_fast=True)

    @model_validator(mode="after")
    def _items_make_the_value(self) -> Self:
        # Case and spacing may differ, since a value keeps the spelling that it was first given.
        joined, value = ", ".join(self.items or ()), self.value or ""
        if self.items and re.sub(r"\W", "", plain(joined)) != re.sub(r"\W", "", plain(value)):
            raise ValueError('`value` must be the `items` joined by ", "; correct one of them')
        return self


class MemoryRecord(_Record):
    type: Literal["memory"] = "memory"
    id: Key
    text: Text
    memory_type: MemoryType = "note"
    pinned: bool = Field(False, strict=True)
    topic: Key = Field(description="Memories on one topic replace each other.")
    restates: FactValueRecord | None = None
    items: Items | None = Field(None, description="Those of that fact that it is about.")
    hidden_by: RequestRecord | None = Field(None, description=_HIDDEN_BY)
    wording_of: Key | None = Field(None, description="The memory that said this before an edit.")
    statements: list[StatementRecord] = Field(min_length=1, fail_fast=True)
    agent: Agent | None = _if_set()


class CheckRecord(_Record):
    """What the worker had yet to do after a delete, a request to forget or an edit."""

    type: Literal["check"] = "check"
    kind: Literal["repeats", "rewording", "old_value", "old_wording"]
    seq: Seq
    text: str | None = Field(
        None, min_length=1, max_length=MAX_TEXT_CHARS, description="What was removed."
    )
    memory_id: Key | None = Field(None, description="The memory's new or old wording.")
    old_wording_id: Key | None = None
    fact: FactValueRecord | None = Field(None, description="The value that was replaced.")
    source: Source | None = Field(None, description="The request to forget, if there was one.")
    said_at: Time | None = None
    speaker: str | None = Field(None, max_length=1_000)
    in_group: bool = Field(False, strict=True)
    erases: bool = Field(False, strict=True, description="What it finds is erased, not hidden.")
    agent: Agent | None = _if_set("It searches what this agent sees.")

    @model_validator(mode="after")
    def _has_its_subject(self) -> Self:
        subjects = {"repeats": "text", "old_value": "fact"}
        needed = subjects.get(self.kind, "memory_id")
        if [name for name in ("text", "memory_id", "fact") if getattr(self, name)] != [needed]:
            raise ValueError(f"of `text`, `memory_id` and `fact`, this kind takes just `{needed}`")
        return self


Record = Annotated[
    SessionRecord | MessageRecord | FactRecord | MemoryRecord | CheckRecord,
    Field(discriminator="type"),
]


class ExportPage(Input):
    version: Literal[1]
    records: list[Record] = Field(max_length=MAX_ITEMS, fail_fast=True)
    next_cursor: str | None = None


@dataclass(frozen=True)
class Segment:
    """An object in the archive, holding some messages of one session."""

    id: int
    name: str
    live: frozenset[tuple[str, int]]
    """The (id, seq) of each message that it should hold."""
    deletes: int = 0
    former: tuple[UserKey, str] | None = None
    """After a merge: the guest who still has the object or a copy of it, and its name there."""


@dataclass(frozen=True)
class SegmentContents:
    """What Postgres knows of a segment, whatever its object says."""

    place: tuple[UserKey, str]
    """The owner and the name of the object to read."""
    session_id: str
    messages: dict[tuple[str, int], dict[str, Any]]
    """The fields that may have changed, by id and seq."""
