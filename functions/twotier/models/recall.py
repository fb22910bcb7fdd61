"""Searches, their hits, and the context that is built from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from twotier.models.basics import Degraded, FrozenModel
from twotier.models.memories import Source
from twotier.models.messages import Message, Role

Kind = Literal["memory", "message"]
KINDS: tuple[Kind, ...] = ("memory", "message")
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
    ends_at: datetime | None = Field(None, description="When a memory stops being true.")


class StandingHit(Hit):
    """A memory that is given whatever the query."""

    why: Literal["instruction", "pinned", "ongoing"]


class Digest(FrozenModel):
    """What a past session was about, what was decided, and what was left open."""

    session_id: str
    title: str | None
    text: str
    started_at: datetime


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
    """Leaves out what is plainly irrelevant, and brings what the worker has yet to read."""
    session_id: str | None = None
    """Its window is left out, and its latest messages fill in for a vague or empty query."""
    window_bytes: int = 2**31 - 1
    """How much of the window's newest text is sure to be shown, and so is no hit."""


@dataclass(frozen=True)
class SearchResult:
    """The hits, and all else that a context needs from Postgres."""

    hits: list[Hit]
    unextracted: list[Hit]
    """The user's latest messages in other sessions that the worker has not read, newest first."""
    facts_version: int
    window_version: int
    """0 if there is no such session."""


@dataclass(frozen=True)
class Unembedded:
    """A passage that has no vector from the current model."""

    id: int
    text: str
    """Without its secrets. Empty if none of it may be embedded."""


class Context(FrozenModel):
    system: str = Field(description="Facts, summary and recall, ready to paste into a prompt.")
    system_parts: SystemParts
    messages: list[Message] = Field(description="The window, oldest first.")
    facts: dict[str, str]
    standing: list[StandingHit]
    recalled: list[Hit] = Field(description="Best first.")
    digests: list[Digest]
    summary: str | None
    state: dict[str, Any] | None
    tokens: int = Field(description="An upper estimate for `system` and `messages` together.")
    timings_ms: dict[str, float] = Field(description="By tier: `redis`, `embedding`, `postgres`.")
    degraded: list[Degraded]
