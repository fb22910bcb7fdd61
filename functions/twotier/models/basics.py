"""Ids, times, limits and pages."""

import hashlib
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Generic, Literal, NewType, TypeVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from twotier.models.ids import KEY_PATTERN, checked_id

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

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A date such as 20250310 or 202503100900, or a year. As Unix times they are absurd.
_NOT_UNIX_TIME = re.compile(r"\+?(\d{4,8}|(19|20)\d{10}(\d\d)?)(\.\d*)?")
_OFFSET_IN_HOURS = re.compile(r".*:\d\d(\.\d+)?[+-]\d\d")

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


def _readable(time: Any) -> Any:
    """pydantic takes any digits for a Unix time, and refuses the `+00` that psql prints."""
    if isinstance(time, str | int | float) and _NOT_UNIX_TIME.fullmatch(str(time)):
        raise ValueError("is not a time; write it as 2025-03-10T09:00:00Z, or in Unix seconds")
    return f"{time}:00" if isinstance(time, str) and _OFFSET_IN_HOURS.fullmatch(time) else time


Id = Annotated[str, BeforeValidator(checked_id)]
Key = Annotated[str, Field(pattern=KEY_PATTERN)]
Time = Annotated[AwareDatetime, BeforeValidator(_readable), AfterValidator(_storable)]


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
    author_name: str | None = None
    """The author's id, if users' ids are kept."""


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None
