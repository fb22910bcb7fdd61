"""Searches, their hits, and the context that is built from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from twotier.models.basics import Degraded, FrozenModel, UserKey
from twotier.models.memories import Source
from twotier.models.messages import Message, Role
from twotier.models.scopes import SearchScope

Kind = Literal["memory", "message"]
KINDS: tuple[Kind, ...] = ("memory", "message")
Why = Literal["instruction", "pinned", "ongoing"]
Vector = Sequence[float]


class Hit(FrozenModel):
    id: str
    kind: Kind
    role: Role | None = None
    name: str | None = Field(None, description="The speaker, if the message named one.")
    text: str = Field(description="Of a long message, the part that matched.")
    score: float
    said_at: datetime
    outdated: bool = Field(description="Something that it says was replaced, or has ended.")
    sources: list[Source]
    source_count: int = Field(1, description="How many sources it has. `sources` holds the newest.")
    ends_at: datetime | None = Field(None, description="When what it says stops being true.")
    group: str | None = Field(None, description="Which of the request's `groups` it is from.")


class StandingHit(Hit):
    """A memory that is given whatever the query."""

    why: Why


class Digest(FrozenModel):
    """What a past session was about, what was decided, and what was left open."""

    session_id: str
    title: str | None
    text: str
    started_at: datetime


class StatedClaim(FrozenModel):
    id: str
    """A fact's key, or a memory's id."""
    text: str
    outdated: bool


class Found(Hit):
    """A hit, with what a context needs in order to choose and place it. No reply holds these."""

    passage: int = Field(0, exclude=True)
    seq: int = Field(0, exclude=True)
    is_reply: bool = Field(False, exclude=True)
    """It answers a question that is relevant."""
    claims: list[StatedClaim] = Field([], exclude=True)
    """What a message taught, or the fact that a memory restates."""


class PastSession(Digest):
    messages: int = Field(exclude=True)
    is_last: bool = Field(exclude=True)


class SystemParts(FrozenModel):
    """What `system` holds, as two blocks that each stand alone. Either may be empty."""

    stable: str = Field(description="The same for any query. It belongs in the system prompt.")
    per_turn: str = Field(
        description="Put it first in the last user message, and do not record it."
    )


@dataclass(frozen=True)
class Query:
    text: str
    asked_at: datetime
    """Now, in the user's time zone: "yesterday" is counted from here."""
    model: str = ""
    vector: Vector | None = None
    """None when the embedder is down: keywords and dates alone then decide."""
    top_k: int = 10
    kinds: Sequence[Kind] = KINDS
    since: datetime | None = None
    until: datetime | None = None
    for_context: bool = False
    """Leaves out what is irrelevant, and brings all else that a context needs. `top_k` may be 0."""
    for_model: bool = False
    """Leaves out secrets, and other sessions' tool results. A context always does."""
    session_id: str | None = None
    """Its window is left out, and its latest messages fill in for a vague or empty query."""
    window_bytes: int = 2**31 - 1
    """How much of the window's newest text is sure to be shown, and so is no hit."""
    before: str | None = None
    """The id of the session's message that is being answered."""
    scope: SearchScope = field(default_factory=SearchScope)


@dataclass(frozen=True)
class SearchResult:
    """The hits, and all else that a context needs from Postgres."""

    hits: list[Found] = field(default_factory=list)
    close_pairs: list[tuple[int, int]] = field(default_factory=list)
    """The passages of short hits that are very close in meaning."""
    unread: list[Found] = field(default_factory=list)
    """The user's latest messages in other sessions that the worker has not read, newest first."""
    standing: list[tuple[Why, Found]] = field(default_factory=list)
    """Those that matter most come first."""
    sessions: list[PastSession] = field(default_factory=list)
    """Those whose digests the query may call for, newest first."""
    facts_versions: dict[UserKey, int] = field(default_factory=dict)
    """Of each owner that has written anything."""
    window_version: int = 0
    """0 if there is no such session."""


@dataclass(frozen=True)
class Unembedded:
    """A passage that has no vector from the current model."""

    id: int
    text: str
    """Without its secrets. Empty if none of it may be embedded."""


class BaseContext(FrozenModel):
    """All but the messages, whose type depends on the format."""

    system: str = Field(description="Facts, summary and recall, ready to paste into a prompt.")
    system_parts: SystemParts
    facts: dict[str, str]
    group_facts: dict[str, dict[str, str]] = Field(description="For each of `groups`, by its id.")
    standing: list[StandingHit]
    recalled: list[Hit] = Field(description="Best first.")
    digests: list[Digest]
    summary: str | None
    state: dict[str, Any] | None
    tokens: int = Field(description="An upper estimate for `system` and `messages` together.")
    timings_ms: dict[str, float] = Field(description="By tier: `redis`, `embedding`, `postgres`.")
    degraded: list[Degraded]


class Context(BaseContext):
    messages: list[Message] = Field(description="The window, oldest first.")
