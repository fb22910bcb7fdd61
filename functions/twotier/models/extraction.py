"""What an extractor is shown and what it proposes. It knows things by short numbers, not ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from twotier.models.basics import FrozenModel
from twotier.models.chat import Usage
from twotier.models.messages import Role

MemoryKind = Literal["note", "temporary", "instruction", "assistant"]
"""The last is something that the assistant proposed, promised or cited."""


@dataclass(frozen=True)
class ShownMessage:
    number: int
    session: int
    """Messages with the same number here belong to one conversation."""
    role: Role
    name: str | None
    text: str
    said_at: datetime
    """With the speaker's own UTC offset."""
    is_new: bool
    """False for an earlier message that is shown only to make sense of the new ones."""
    rewords: str | None = None
    """Set when `text` is the wording that the user gave a memory. This is the old wording.

    Such a message is alone in its request, and gives only facts.
    """


@dataclass(frozen=True)
class ShownMemory:
    number: int
    text: str
    said_at: datetime
    ends_on: date | None = None
    has_ended: bool = False
    """By the time of the latest message."""
    is_instruction: bool = False
    restates_fact: bool = False


@dataclass(frozen=True)
class ShownDigest:
    """A session's title and digest so far, to be brought up to date from its shown messages."""

    session: int
    title: str | None
    text: str | None


@dataclass(frozen=True)
class SummaryRequest:
    """Messages that have left a window, to be folded into its summary. They cannot be cited."""

    previous: str | None
    messages: list[ShownMessage]


@dataclass(frozen=True)
class Candidate:
    number: int
    role: Role | Literal["memory", "fact", "summary", "digest"]
    text: str
    name: str | None = None


@dataclass(frozen=True)
class Check:
    """Asks which candidates state something that was removed, or an old value or wording."""

    number: int
    text: str
    """A removed memory, a fact as "key: value", or the subject of a forget request."""
    candidates: list[Candidate]
    now: str | None = None
    """The new value or wording, if `text` is not removed but out of date."""


@dataclass(frozen=True)
class ExtractionRequest:
    messages: list[ShownMessage]
    """In the order of each conversation. Empty when only a summary or checks are wanted."""
    facts: dict[str, str] = field(default_factory=dict)
    memories: list[ShownMemory] = field(default_factory=list)
    summary: SummaryRequest | None = None
    digests: list[ShownDigest] = field(default_factory=list)
    related: list[ShownMessage] = field(default_factory=list)
    """Earlier messages that the new ones may refer to. They cannot be cited."""
    ending_facts: frozenset[str] = frozenset()
    """The keys of the facts that have an end."""
    items: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The items of those facts that are lists, by key."""
    checks: list[Check] = field(default_factory=list)
    """A request with checks holds nothing else."""
    may_forget: bool = True
    """False when requests to forget are switched off."""
    in_group: bool = False
    """The memory is a group's. Its members speak, and the facts are the group's own."""

    def values_of(self, key: str) -> Sequence[str]:
        """A list's items, a plain fact's one value, or nothing."""
        return self.items.get(key) or ([self.facts[key]] if key in self.facts else [])


class FactProposal(FrozenModel):
    key: str
    value: str | None
    """None unsets the fact."""
    sources: list[int]
    ends_on: date | None = None
    """The last day on which it holds."""
    items: list[str] | None = None
    """The whole list after the change, if the fact is a list. `review` joins them into `value`."""


class MemoryProposal(FrozenModel):
    text: str
    sources: list[int]
    replaces: int | None = None
    """The number of the shown memory that this contradicts or updates."""
    replaces_proposal: int | None = None
    """Or the position, from 1, of another memory in this answer."""
    fact: str | None = None
    """The key of the fact that this restates: it goes out of date when that fact changes."""
    ends_on: date | None = None
    kind: MemoryKind = "note"
    quote: str | None = None
    """The user's words that give an instruction or take one back."""
    item: str | None = None
    """The one item of `fact` that this restates, if that is a list."""
    personal: bool | None = None
    """In a group: it is about its speaker. If None, it is if it names them."""


class ForgottenFact(FrozenModel):
    key: str
    item: str | None = None
    """One item of a list. None means the whole fact."""


class ForgetProposal(FrozenModel):
    """A user's request, in a chat, that something be forgotten."""

    source: int
    quote: str
    """The user's words that ask for it."""
    subject: str
    """What to forget, clear on its own. Messages that state it are searched for by this."""
    memories: list[int] = Field(default_factory=list)
    facts: list[ForgottenFact] = Field(default_factory=list)


class Repeats(FrozenModel):
    """The answer to a check."""

    check: int
    candidates: list[int]


class DigestProposal(FrozenModel):
    session: int
    title: str
    text: str


def renumbered(kept: Mapping[int, MemoryProposal]) -> list[MemoryProposal]:
    """Closes the gaps that dropped proposals leave. `kept` is by the position that each had."""
    positions: dict[int | None, int] = {old: new for new, old in enumerate(kept, 1)}
    return [
        memory.model_copy(update={"replaces_proposal": positions.get(memory.replaces_proposal)})
        for memory in kept.values()
    ]


class Proposals(FrozenModel):
    reason: str
    facts: list[FactProposal]
    memories: list[MemoryProposal]
    summary: str | None = None
    digests: list[DigestProposal] = Field(default_factory=list)
    forget: list[ForgetProposal] = Field(default_factory=list)
    repeats: list[Repeats] = Field(default_factory=list)


@dataclass(frozen=True)
class Extraction:
    proposals: Proposals
    usage: Usage
