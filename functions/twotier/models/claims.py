"""Facts and memories on their way into the store."""

import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from twotier.models.basics import UserKey, digest
from twotier.models.memories import Source
from twotier.models.scopes import Metadata

Items = tuple[str, ...]


@dataclass(frozen=True)
class Statement:
    """One occasion on which a claim was made. The newest (said_at, seq) wins."""

    said_at: datetime
    seq: int
    source: Source | None = None
    ends_at: datetime | None = None
    metadata: Metadata | None = field(default=None, compare=False)
    author: UserKey | None = None
    """In a group, the member who made it."""


@dataclass(frozen=True)
class FactClaim:
    key: str
    value: str | None
    """None unsets the fact."""
    statements: list[Statement]
    extends: str | None = None
    """The list that this value carries along and adds to."""
    items: Items | None = None
    """Of a list, whose `value` is these joined by ", "."""
    carried: Items = ()
    """The items that it only took over from the value before it."""
    # An import brings these along:
    lacks_items: bool = False
    hidden_by: Statement | None = None

    @property
    def digest(self) -> bytes:
        return digest(self.key) if self.value is None else digest(self.key, plain(self.value))


@dataclass(frozen=True)
class MemoryClaim:
    text: str
    statements: list[Statement]
    replaces: int | None = None
    """The row of the memory that this competes with."""
    replaces_text: str | None = None
    """Or the text of such a memory, if the two are written together."""
    restates: FactClaim | None = None
    items: Items | None = None
    """Those of that fact that it is about. By default, those that its message added."""
    # A duplicate gains these flags, and never loses them:
    is_instruction: bool = False
    pinned: bool = False
    # An import brings these along:
    id: str | None = None
    topic: str | None = None
    wording_of: str | None = None
    lacks_items: bool = False
    hidden_by: Statement | None = None
    agent: str | None = None

    @property
    def digest(self) -> bytes:
        """Duplicates merge within one agent's memories."""
        return digest(plain(self.text), *filter(None, [self.agent]))


def plain(text: str) -> str:
    """What duplicates have in common."""
    # Only the form may differ. Similarity cannot find duplicates: "is vegetarian" is as close to
    # "is not vegetarian" as to its own paraphrase.
    words = unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split()
    return " ".join(words).rstrip(".!。") or text


AnyClaim = TypeVar("AnyClaim", FactClaim, MemoryClaim)


@dataclass(frozen=True)
class StoredClaim:
    """A memory or one value of a fact, with the (said_at, seq) and end of its newest statement."""

    row: int
    kind: str
    topic: str
    text: str | None
    digest: bytes
    stated: tuple[datetime, int]
    ends_at: datetime | None = None
    name: str = ""
    wording_of: str | None = None
    fact_row: int | None = None
    replaced_by: int | None = None
    is_instruction: bool = False
    pinned: bool = False
    items: Items | None = None
    """A list's items, or those of its fact that a memory is about."""
    carried: Items = ()
    hidden_by: Statement | None = None
    """The last request to forget it."""
    agent: str | None = None
    # Only of a claim that the first release wrote:
    lacks_items: bool = False
    first_seq: int | None = None
    is_direct: bool = False

    @property
    def is_hidden(self) -> bool:
        request = self.hidden_by
        return request is not None and self.stated <= (request.said_at, request.seq)
