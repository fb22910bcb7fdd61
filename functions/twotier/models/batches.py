"""The work of one extraction call, as it is read from the store and written back."""

from dataclasses import dataclass, field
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
    ends_at: datetime | None = None
    is_instruction: bool = False
    restates_fact: bool = False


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
class DueDigest:
    """A session's title and digest, and the messages that these do not cover yet."""

    session_id: str
    title: str | None
    text: str | None
    covered_seq: int | None
    """None before the first digest, and 0 after a delete has dropped it."""
    through_seq: int
    """What `covered_seq` becomes once `messages` are in."""
    messages: list[StoredMessage]
    attempts: int = 0


@dataclass(frozen=True)
class Batch:
    """The work of one model call. Its result is dropped if anything was deleted meanwhile."""

    user: UserKey
    erased_version: int
    messages: list[StoredMessage]
    summary: DueSummary | None
    digests: list[DueDigest] = field(default_factory=list)


@dataclass(frozen=True)
class Background:
    """What helps a model to make sense of a batch."""

    neighbours: list[StoredMessage]
    facts: dict[str, str]
    memories: list[KnownMemory]
    ending_facts: frozenset[str] = frozenset()
    """The keys of the facts that have an end."""
    related: list[StoredMessage] = field(default_factory=list)
    """Earlier messages, of any session, that the new ones may refer to."""


@dataclass(frozen=True)
class SessionDigest:
    title: str
    text: str


@dataclass(frozen=True)
class ExtractionResult:
    """What a batch taught."""

    facts: list[FactClaim]
    memories: list[MemoryClaim]
    summary: str | None
    digests: dict[str, SessionDigest] = field(default_factory=dict)
    """By session id. One that is left out stays as it is."""
