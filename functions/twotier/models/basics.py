"""Ids, times, limits and pages."""

import hashlib
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Generic, Literal, NewType, TypeVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

T = TypeVar("T")

MAX_TEXT_CHARS = 100_000
MAX_ITEMS = 200
MAX_FACTS = 200
MAX_FACT_CHARS = 1_000
MAX_STATE_BYTES = 16_384
MAX_TOP_K = 100
# Leaves room under the promised 2 MB for the page's own fields.
PAGE_BYTES = 1_500_000
# A larger write leaves most of its indexing to the worker. No single text is this large.
INDEX_AT_ONCE_BYTES = 1_000_000

ID_PATTERN = r"^[A-Za-z0-9_:-][A-Za-z0-9_.:-]{0,127}$"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

UserKey = NewType("UserKey", str)
"""A hash of the id of an owner: a user or a group. Stores, jobs and logs know them by this."""

Degraded = Literal["window", "facts", "embedding", "recall", "store", "queue", "archive", "index"]


def user_key(user_id: str) -> UserKey:
    return UserKey(hashlib.sha256(user_id.encode()).hexdigest()[:32])


def group_key(group_id: str) -> UserKey:
    """It starts with a letter that no user's key has, so the two never collide."""
    return UserKey("g" + hashlib.sha256(f"group\0{group_id}".encode()).hexdigest()[:31])


def is_group(owner: UserKey) -> bool:
    return owner.startswith("g")


def digest(*parts: str) -> bytes:
    """A hash of a sequence: ("a:b", "c") and ("a", "b:c") differ."""
    return hashlib.sha256("\0".join(parts).encode()).digest()[:16]


def new_id() -> str:
    return uuid.uuid4().hex


def is_id(text: str) -> bool:
    return re.fullmatch(ID_PATTERN, text) is not None


def now() -> datetime:
    return datetime.now(UTC)


def capped(moment: datetime, latest: datetime | None = None) -> datetime:
    """No later than now, or a wrong clock would outrank all that is said until then."""
    return min(moment, (latest or now()).astimezone(moment.tzinfo))


def microseconds(moment: datetime) -> int:
    """Versions and sequence numbers are times in this unit, so a restored database still gains."""
    return (moment - EPOCH) // timedelta(microseconds=1)


def _storable(moment: datetime) -> datetime:
    # Years 1 and 9999 overflow as soon as they are moved to another zone.
    if not 1000 <= moment.year <= 9000:
        raise ValueError("the year must be between 1000 and 9000")
    return moment


Id = Annotated[str, Field(pattern=ID_PATTERN)]
Time = Annotated[AwareDatetime, AfterValidator(_storable)]


class FrozenModel(BaseModel):
    """An immutable value. Its validator is built on first use, to keep cold starts short."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Input(FrozenModel):
    """Something a caller sends. A misspelt field is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class Caller:
    """Who a request acts for. `trusted` means that it carried the server key."""

    user: UserKey
    """The owner of the memory that it acts on: a user, or a group."""
    trusted: bool
    author: UserKey | None = None
    """In a group, the member who is writing."""
    name: str | None = None
    """The owner's id, if it may be stored: a group's, or a user's if those are kept."""
    groups: frozenset[str] = frozenset()
    """The ids of the groups that a JWT may read."""


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None
