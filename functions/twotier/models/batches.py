"""The work of one extraction call, as it is read from the store and written back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from twotier.models.basics import UserKey, digest
from twotier.models.claims import FactClaim, MemoryClaim
from twotier.models.messages import Message, Role
from twotier.models.scopes import Metadata


@dataclass(frozen=True)
class StoredMessage:
    row: int
    seq: int
    session_id: str
    message: Message
    attempts: int = 0
    metadata: Metadata | None = field(default=None, compare=False)
    author: UserKey | None = None
    """These two go to the statements that are made from it, and never to a model."""


@dataclass(frozen=True)
class KnownMemory:
    row: int
    text: str
    said_at: datetime
    ends_at: datetime | None = None
    is_instruction: bool = False
    restates_fact: bool = False
    pinned: bool = False
    authors: frozenset[UserKey] = frozenset()
    """In a group, the members who stated it."""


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
class Hit:
    """Something that may state what was removed. A summary stands for its session's digest too."""

    role: Role | Literal["memory", "fact", "summary"]
    row: int
    text: str
    name: str | None = None
    fact: tuple[str, str] | None = None
    """Its key, and its value or one item of its list. A fact has no `row`."""

    @property
    def key(self) -> str:
        """Names it without its words."""
        return f"{self.role} {digest(*self.fact).hex() if self.fact else self.row}"


@dataclass(frozen=True)
class RepeatSearch:
    """A check for whatever else states a removed text, or an old value or wording."""

    row: int
    attempts: int
    text: str
    now: str | None = None
    """The new value or wording."""
    hits: list[Hit] = field(default_factory=list)
    """The next page. The search is over when there is none."""


@dataclass(frozen=True)
class Rewording:
    """A check for the facts that follow from a memory's new wording."""

    row: int
    attempts: int
    old_text: str
    wording: StoredMessage
    """As if the user had said it. Its `row` is the memory's."""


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
    items: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Of the facts that are lists, by key."""


@dataclass(frozen=True)
class Batch:
    """The work of one model call."""

    user: UserKey
    erased_version: int
    """Of the user's last delete, when it was read."""
    messages: list[StoredMessage]
    summary: DueSummary | None
    digests: list[DueDigest] = field(default_factory=list)
    check: RepeatSearch | Rewording | None = None
    """It has a call to itself."""
    has_checks: bool = False
    """Also those that wait for these messages."""
    background: Background = field(default_factory=lambda: Background([], {}, []))
    agent: str | None = None
    """Of its messages. Its background is what that agent can see."""
    pending: int = 0
    """How many messages were waiting, of any agent, up to the limit of a batch."""

    @property
    def has_work(self) -> bool:
        return bool(self.messages or self.summary or self.digests or self.check)

    @property
    def shown_messages(self) -> list[StoredMessage]:
        return [
            *self.messages,
            *(self.summary.messages if self.summary else []),
            *(stored for digest in self.digests for stored in digest.messages),
            *self.background.neighbours,
            *self.background.related,
        ]


@dataclass(frozen=True)
class Failure:
    """What a failed call leaves on its batch."""

    cause: str | None
    attempts: int
    give_up: bool = False


@dataclass(frozen=True)
class SessionDigest:
    title: str
    text: str


@dataclass(frozen=True)
class ForgetRequest:
    """A "forget that I ..." in a chat, with what it names."""

    message: StoredMessage
    subject: str
    memories: list[int]
    """Their rows."""
    facts: list[tuple[str, str | None]]
    """A key, with one item of its list or None for the whole fact."""


@dataclass(frozen=True)
class ExtractionResult:
    """What a batch taught."""

    facts: list[FactClaim]
    memories: list[MemoryClaim]
    summary: str | None
    digests: dict[str, SessionDigest] = field(default_factory=dict)
    """By session id. One that is left out stays as it is."""
    forget: list[ForgetRequest] = field(default_factory=list)
    repeats: list[Hit] = field(default_factory=list)
    flaw: str | None = None
    """Why a part of the answer was left out."""
