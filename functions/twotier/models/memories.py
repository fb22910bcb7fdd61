"""What is known about a user: keyed facts, and memories of one sentence each."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from twotier.models.basics import MAX_ITEMS, MAX_TEXT_CHARS, FrozenModel, Id, Input, Time


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank; send some text")
    return text


Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_CHARS), AfterValidator(not_blank)]


class Source(Input):
    """The message that something was learned from."""

    session_id: Id
    message_id: Id


class NewMemory(Input):
    text: Text
    said_at: Time | None = Field(None, description="Defaults to its newest source's time, or now.")
    ends_at: Time | None = Field(None, description="When it stops being true.")
    sources: list[Source] = Field(default_factory=list, max_length=MAX_ITEMS, fail_fast=True)


class Memory(FrozenModel):
    id: str
    text: str
    said_at: datetime
    ends_at: datetime | None
    outdated: bool = Field(description="It was replaced, or its end has passed.")
    sources: list[Source]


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
    pending: int = Field(0, description="Messages and memories that the worker has yet to finish.")
    failed: int = Field(0, description="Messages that the worker gave up extracting from.")
