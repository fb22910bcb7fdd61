"""Extraction by rules: first-person statements become memories, and common ones facts too."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

from twotier.models.basics import MAX_FACT_CHARS
from twotier.models.chat import Usage
from twotier.models.extraction import (
    Extraction,
    ExtractionRequest,
    FactProposal,
    MemoryProposal,
    Proposals,
    ShownMemory,
    ShownMessage,
    renumbered,
)

from .facts import LISTS, Change
from .meaning import Meaning, Statement, covers
from .statements import reread, statements
from .summary import summarise

# Both keep the time linear: each statement is compared with a bounded number of others.
_STATEMENTS_A_MESSAGE = 40
_RECENT_MEMORIES = 200

_LONG_AGO = re.compile(r"(?i)\bin \d{4}\b(?!-)|\bago\b|\bwhen I was\b|\bas a (?:child|kid)\b")
_HAS_ENDED = re.compile(r"(?i)\b(?:any ?more|no longer)\b")


class OfflineExtractor:
    name = "offline"

    def extract(self, request: ExtractionRequest, timeout_seconds: float) -> Extraction:
        draft = _Draft(request)
        conversations: dict[int, list[ShownMessage]] = defaultdict(list)
        turns = []
        for message in request.messages:
            if message.is_new and message.role == "user":
                turns.append((message, conversations[message.session][-2:]))
            conversations[message.session].append(message)
        for message, before in sorted(turns, key=lambda turn: turn[0].said_at):
            for statement in islice(statements(message, before), _STATEMENTS_A_MESSAGE):
                draft.add(statement, message)
        proposals = Proposals(
            reason="Offline rules read the first-person statements.",
            facts=list(draft.facts.values()),
            memories=renumbered(draft.memories),
            summary=summarise(request.summary) if request.summary else None,
        )
        return Extraction(proposals, Usage())


@dataclass(frozen=True)
class _Memory:
    """One that was shown, under `number`, or one that this draft proposes, under `proposal`."""

    text: str
    speaker: str | None
    meaning: Meaning
    number: int | None = None
    proposal: int | None = None


class _Draft:
    """The proposals so far. Statements are added in the order in which they were made."""

    def __init__(self, request: ExtractionRequest) -> None:
        self.facts: dict[tuple[str, int], FactProposal] = {}
        self.memories: dict[int, MemoryProposal] = {}
        self._profile = dict(request.facts)
        self._speakers = {m.name for m in request.messages if m.role == "user" and m.name}
        self._known = [self._shown(memory) for memory in request.memories]
        self._proposed: list[_Memory] = []

    def _shown(self, memory: ShownMemory) -> _Memory:
        speaker, colon, said = memory.text.partition(": ")
        if not colon or re.match(r"(?:I|My|We|Our)\b", speaker):
            speaker, said = "", memory.text
        meaning = Meaning.of(reread(said, memory.said_at.date()))
        return _Memory(memory.text, speaker or None, meaning, number=memory.number)

    def add(self, statement: Statement, message: ShownMessage) -> None:
        meaning = Meaning.of(statement)
        if meaning.is_empty:
            return
        changes = statement.changes if self._is_the_user(message.name) else []
        changed = [c for c in changes if self._change_fact(c, statement, message.number)]
        others = [
            memory
            for memory in (*self._known, *self._proposed[-_RECENT_MEMORIES:])
            if memory.speaker == message.name
        ]
        same = next((memory for memory in others if meaning.repeats(memory.meaning)), None)
        rivals = [m for m in others if m is not same and meaning.contradicts(m.meaning)]
        text = same.text if same else _written(statement.text, message.name)
        position = len(self._proposed) + 1
        # A message that corrects itself leaves no history.
        for rival in rivals:
            older = self.memories.get(rival.proposal or 0)
            if rival.proposal and older and older.sources == [message.number]:
                del self.memories[rival.proposal]
        self.memories[position] = MemoryProposal(
            text=text,
            sources=[message.number],
            replaces=next((rival.number for rival in rivals if rival.number is not None), None),
            replaces_proposal=max(
                self.memories.keys() & {r.proposal for r in rivals}, default=None
            ),
            fact=_link(changed),
            ends_on=statement.ends_on,
        )
        self._proposed.append(_Memory(text, message.name, meaning, proposal=position))

    def _is_the_user(self, speaker: str | None) -> bool:
        return len(self._speakers) <= 1 or speaker in (None, self._profile.get("name"))

    def _change_fact(self, change: Change, statement: Statement, source: int) -> bool:
        current = self._profile.get(change.key)
        value = _next_value(change, current)
        if not _takes_effect(change, statement, current, value):
            return False
        self._profile.pop(change.key, None)
        self._profile.update({change.key: value} if value else {})
        ends_on = statement.ends_on if current is None else None
        self.facts[change.key, source] = FactProposal(
            key=change.key, value=value, sources=[source], ends_on=ends_on
        )
        return True


def _takes_effect(change: Change, said: Statement, current: str | None, value: str | None) -> bool:
    if value == current:
        # An ending is recorded even with nothing to end: its beginning may arrive late.
        return change.holds or (current is None and _HAS_ENDED.search(said.text) is not None)
    if current and change.holds and change.key not in LISTS:
        # A short stay or an old story does not displace what is known.
        return said.ends_on is None and _LONG_AGO.search(said.text) is None
    return len(value or "") <= MAX_FACT_CHARS


def _next_value(change: Change, current: str | None) -> str | None:
    items = [] if not current else current.split(", ") if change.key in LISTS else [current]
    if not change.holds:
        return ", ".join(item for item in items if not covers(change.value, item)) or None
    if any(covers(change.value, item) and _is_as_exact(change, item) for item in items):
        return current
    if change.key not in LISTS:
        return change.value
    return ", ".join([*(item for item in items if not _refines(change, item)), change.value])


def _is_as_exact(change: Change, item: str) -> bool:
    """A bare "cat" repeats "cat named Miso", but "York" is not "New York"."""
    return change.key in ("pets", "children") or covers(item, change.value)


def _refines(change: Change, item: str) -> bool:
    """Whether "cat named Miso" or "three cats" takes the place of "cat" or "two cats"."""
    kind = re.sub(r"^\w+ (?=\w+s$|children$)", "", item)
    is_same_kind = covers(kind, change.value) and (kind == item or " named " not in change.value)
    return change.key in ("pets", "children") and is_same_kind


def _link(changed: list[Change]) -> str | None:
    """That one item has left a list stays true, whatever becomes of the others."""
    return next((c.key for c in reversed(changed) if c.holds or c.key not in LISTS), None)


def _written(statement: str, speaker: str | None) -> str:
    stop = "。" if "\u3040" <= statement[-1] <= "\u9fff" else "."
    return f"{speaker}: {statement}{stop}" if speaker else statement + stop
