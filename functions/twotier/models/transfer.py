"""Format 1 of an export, which the archive uses too. Later releases must go on reading it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from twotier.models.basics import MAX_FACT_CHARS, MAX_ITEMS, Id, Input, Time
from twotier.models.memories import MemoryType, Source, Text
from twotier.models.messages import Message, NewMessage

Seq = Annotated[int, Field(ge=0, lt=2**53, strict=True, description="The order of arrival.")]
FactValue = Annotated[str, Field(min_length=1, max_length=MAX_FACT_CHARS)]


class SessionRecord(Input):
    type: Literal["session"] = "session"
    id: Id
    started_at: Time
    active_at: Time
    summary: str | None = Field(None, max_length=10_000)
    summary_seq: Seq = 0
    state: dict[str, Any] | None = None
    title: str | None = Field(None, max_length=1_000)
    digest: str | None = Field(None, max_length=10_000)
    digest_seq: Seq | None = None


class MessageRecord(NewMessage):
    type: Literal["message"] = "message"
    session_id: Id
    id: Id
    created_at: Time
    seq: Seq
    extraction: Literal["pending", "done", "failed", "skipped"] = "done"
    muted: bool = Field(False, strict=True, description="A memory learned from it was deleted.")

    def message(self) -> Message:
        return Message(**{name: getattr(self, name) for name in Message.model_fields})


class StatementRecord(Input):
    """One occasion on which a fact or memory was stated. The newest decides what is current."""

    said_at: Time
    seq: Seq
    ends_at: Time | None = None
    source: Source | None = None


class FactValueRecord(Input):
    key: Id
    value: FactValue | None


class FactRecord(FactValueRecord):
    type: Literal["fact"] = "fact"
    statements: list[StatementRecord] = Field(min_length=1, fail_fast=True)


class MemoryRecord(Input):
    type: Literal["memory"] = "memory"
    id: Id
    text: Text
    memory_type: MemoryType = "note"
    pinned: bool = Field(False, strict=True)
    topic: Id = Field(description="Memories on one topic replace each other.")
    restates: FactValueRecord | None = None
    wording_of: Id | None = Field(None, description="The memory that said this before an edit.")
    statements: list[StatementRecord] = Field(min_length=1, fail_fast=True)


Record = Annotated[
    SessionRecord | MessageRecord | FactRecord | MemoryRecord, Field(discriminator="type")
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
