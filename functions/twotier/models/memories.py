"""What is known about a user: keyed facts, and memories of one sentence each."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from twotier.models.basics import MAX_ITEMS, MAX_TEXT_CHARS, FrozenModel, Id, Input, Time
from twotier.models.scopes import MergedMetadata, Metadata


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank; send some text")
    return text


Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_CHARS), AfterValidator(not_blank)]
MemoryType = Literal["note", "instruction"]

_TYPE = "An `instruction` is a lasting wish about how to be answered."
_PINNED = "It is given in every context."
WITHDRAWN_BY = "The message that asked to forget it. Saying it again brings it back."


class Source(Input):
    """The message that something was learned from."""

    session_id: Id
    message_id: Id


class NewMemory(Input):
    """If the user has this memory already, it keeps its flags and gains the ones given."""

    text: Text
    type: MemoryType = Field("note", description=_TYPE)
    pinned: bool = Field(False, strict=True, description=_PINNED)
    said_at: Time | None = Field(None, description="Defaults to its newest source's time, or now.")
    ends_at: Time | None = Field(None, description="When it stops being true.")
    sources: list[Source] = Field(default_factory=list, max_length=MAX_ITEMS, fail_fast=True)
    metadata: Metadata | None = Field(None, description="For filters. No model is shown it.")


class EditRequest(Input):
    """A field that is left out stays as it is."""

    text: Text | None = None
    type: MemoryType | None = Field(None, description=_TYPE)
    pinned: bool | None = Field(None, strict=True, description=_PINNED)
    metadata: Metadata | None = Field(None, description="Replaces its own. Its sources' stays.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if all(value is None for _, value in self):
            raise ValueError("changes nothing; send `text`, `type`, `pinned` or `metadata`")
        return self


class Memory(FrozenModel):
    id: str
    text: str
    type: MemoryType = Field(description=_TYPE)
    pinned: bool = Field(description=_PINNED)
    said_at: datetime
    ends_at: datetime | None
    outdated: bool = Field(description="It was replaced or withdrawn, or its end has passed.")
    sources: list[Source]
    withdrawn_by: Source | None = Field(None, description=WITHDRAWN_BY)
    agent: str | None
    metadata: MergedMetadata = Field(description="Its own and its sources'. The newest value wins.")


class MemoryHistory(Memory):
    replaced: list[Memory] = Field(description="What this memory took the place of, newest first.")


@dataclass(frozen=True)
class Profile:
    """A user's facts as of `version`."""

    version: int = 0
    values: dict[str, str] = field(default_factory=dict)
    ends_at: dict[str, datetime] = field(default_factory=dict)

    def at(self, moment: datetime) -> dict[str, str]:
        """The facts that hold at `moment`, in a stable order."""
        return {
            key: value
            for key, value in sorted(self.values.items())
            if key not in self.ends_at or moment < self.ends_at[key]
        }


class Counts(FrozenModel):
    sessions: int = 0
    messages: int = 0
    memories: int = 0
    facts: int = 0


class Status(Counts):
    pending: int = Field(0, description="Messages, memories and checks that await the worker.")
    failed: int = Field(0, description="Messages and checks that the worker gave up on.")
