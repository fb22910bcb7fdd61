"""What passes from Postgres to its mirror in Redis."""

from dataclasses import dataclass, field
from typing import Any

from twotier.models.basics import UserKey
from twotier.models.memories import Profile
from twotier.models.messages import Message


@dataclass(frozen=True)
class Window:
    """A session's last messages and its notes, as of `version` (0: no such session)."""

    session_id: str
    version: int = 0
    messages: list[Message] = field(default_factory=list)
    total: int = 0
    """How many messages the session has in all."""
    summary: str | None = None
    state: dict[str, Any] | None = None
    is_whole: bool = True
    """False if a message was too large for Redis. `messages` then holds only those after it."""


@dataclass(frozen=True)
class Append:
    """A change to a window that was at `previous_version`. `window` holds the new messages only."""

    previous_version: int
    window: Window


@dataclass(frozen=True)
class Snapshot:
    """Parts of a user, read at `version` or later. Redis refuses it if a delete came after."""

    version: int
    erased_version: int
    windows: list[Window]
    profile: Profile | None = None


@dataclass(frozen=True)
class Change:
    """A committed write that Redis has yet to see. The user is marked stale until it has."""

    version: int
    session_ids: list[str]
    missed_earlier: bool
    """The user was stale already, so mirroring this change alone is not enough."""
    raises_fence: bool = False
    """Redis is to refuse what began before it, as it does after whatever erased something."""


@dataclass(frozen=True)
class Mirrored:
    """What Redis holds. None stands for missing or incomplete."""

    window: Window | None
    profile: Profile | None
    groups: dict[UserKey, Profile | None] = field(default_factory=dict)
