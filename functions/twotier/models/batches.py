"""The work of one extraction call, as it is read from the store and written back."""

from dataclasses import dataclass
from datetime import datetime

from twotier.models.basics import UserKey
from twotier.models.claims import FactClaim, MemoryClaim
from twotier.models.messages import Message


@dataclass(frozen=True)
class StoredMessage:
    row: int
    seq: int
    session_id: str
    message: Message
    attempts: int = 0


@dataclass(frozen=True)
class KnownMemory:
    row: int
    text: str
    said_at: datetime


@dataclass(frozen=True)
class DueSummary:
    """The oldest messages that have left a window and are not yet in its summary."""

    session_id: str
    text: str | None
    covered_seq: int
    through_seq: int
    """What `covered_seq` becomes once `messages` are in."""
    messages: list[StoredMessage]
    attempts: int


@dataclass(frozen=True)
class Batch:
    """The work of one model call. Its result is dropped if anything was deleted meanwhile."""

    user: UserKey
    erased_version: int
    messages: list[StoredMessage]
    summary: DueSummary | None


@dataclass(frozen=True)
class Background:
    """What helps a model to make sense of a batch."""

    neighbours: list[StoredMessage]
    facts: dict[str, str]
    memories: list[KnownMemory]


@dataclass(frozen=True)
class ExtractionResult:
    """What a batch taught."""

    facts: list[FactClaim]
    memories: list[MemoryClaim]
    summary: str | None
