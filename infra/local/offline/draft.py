"""The proposals so far, and what each further statement adds to them or replaces."""

import re
from dataclasses import dataclass
from datetime import date

from twotier.models.basics import MAX_FACT_CHARS
from twotier.models.extraction import (
    ExtractionRequest,
    FactProposal,
    MemoryKind,
    MemoryProposal,
    ShownMemory,
)

from .clauses import Clause
from .corrections import Meaning
from .dates import last_day
from .english import covers
from .facts import LISTS, Change, changes, next_values
from .languages import foreign_changes
from .wishes import PERMISSION, wished

_RECENT_MEMORIES = 200
_LONG_AGO = re.compile(r"(?i)\bin \d{4}\b(?!-)|\bago\b|\bwhen I was\b|\bas a (?:child|kid)\b")
_OF_THE_GROUP = re.compile(r"(?i)(?:we|our)\b")
_HAS_ENDED = re.compile(r"(?i)\b(?:any ?more|no longer)\b")


@dataclass(frozen=True)
class _Memory:
    """One that was shown, under `number`, or one that this draft proposes, under `proposal`."""

    text: str
    speaker: str | None
    meaning: Meaning
    number: int | None = None
    proposal: int | None = None

    @property
    def is_shared(self) -> bool:
        return bool(_OF_THE_GROUP.match(self.text.removeprefix(f"{self.speaker}: ")))


class Draft:
    def __init__(self, request: ExtractionRequest) -> None:
        self.facts: dict[tuple[str, int], FactProposal] = {}
        self.memories: dict[int, MemoryProposal] = {}
        self._profile = {key: _items(key, request) for key in request.facts}
        self._in_group = request.in_group
        self._speakers = {m.name for m in request.messages if m.role == "user" and m.name}
        self._shown = [_reread(memory) for memory in request.memories if not memory.has_ended]
        self._proposed: list[_Memory] = []

    def remember(self, clause: Clause, stated: list[Change], kind: MemoryKind = "note") -> None:
        """Call it in the order in which the clauses were said."""
        speaker, source = clause.message.name, clause.message.number
        ends_on = None if clause.is_wish else last_day(clause.text, clause.message.said_at.date())
        is_the_user = len(self._speakers) <= 1 or speaker in (None, *self._profile.get("name", []))
        changed = [c for c in stated if is_the_user and self.change_fact(c, clause, ends_on)]
        meaning = Meaning.of(clause.text, [wished(clause.text)] if clause.is_wish else stated)
        is_shared = self._in_group and bool(_OF_THE_GROUP.match(clause.text))
        others = self._known(speaker)
        same = next((memory for memory in others if meaning.repeats(memory.meaning)), None)
        rivals = [m for m in others if m is not same and meaning.contradicts(m.meaning)]
        if is_shared:  # any member may correct these
            shared = (m for m in self._recent() if m.speaker != speaker and m.is_shared)
            rivals += [memory for memory in shared if meaning.contradicts(memory.meaning)]
        if clause.is_wish and not same:  # the same wish in other words
            rivals += [memory for memory in others if memory.meaning.changes == meaning.changes]
        proposed = self.memories.keys() & {rival.proposal for rival in rivals}
        # A message that corrects itself leaves no history.
        for slip in [p for p in proposed if self.memories[p].sources == [source]]:
            del self.memories[slip]
        stop = "。" if "\u3040" <= clause.text[-1] <= "\u9fff" else "."
        text = same.text if same else (f"{speaker}: " if speaker else "") + clause.text + stop
        # That one item has left a list stays true, whatever becomes of the others.
        fact = next((c for c in reversed(changed) if c.holds or c.key not in LISTS), Change("", ""))
        items = [item for item in self._profile.get(fact.key, []) if covers(fact.value, item)]
        position = len(self._proposed) + 1
        self.memories[position] = MemoryProposal(
            text=text,
            sources=[source],
            replaces=next((rival.number for rival in rivals if rival.number is not None), None),
            replaces_proposal=max(proposed & self.memories.keys(), default=None),
            fact=fact.key or None,
            item=min(items, key=len, default=None),  # "nuts", beside "tree nuts"
            ends_on=ends_on,
            kind=kind,
            quote=clause.text if clause.is_wish else None,
            personal=not is_shared if self._in_group else None,
        )
        self._proposed.append(_Memory(text, speaker, meaning, proposal=position))

    def end(self, change: Change, clause: Clause) -> None:
        """Keeps "I'm better now" only if it ends something."""
        if any(change in memory.meaning.changes for memory in self._known(clause.message.name)):
            self.remember(clause, [])

    def _known(self, speaker: str | None) -> list[_Memory]:
        return [memory for memory in self._recent() if memory.speaker == speaker]

    def _recent(self) -> list[_Memory]:
        return self._shown + self._proposed[-_RECENT_MEMORIES:]

    def change_fact(self, change: Change, clause: Clause, ends_on: date | None = None) -> bool:
        key, source = change.key, clause.message.number
        if self._in_group:  # these rules know only a person's facts
            return False
        current = self._profile.get(key, [])
        values = next_values(change, current)
        if values == current:
            # An ending is recorded even with nothing to end: its beginning may arrive late.
            takes_effect = change.holds or (not current and bool(_HAS_ENDED.search(clause.text)))
        else:
            # A short stay or an old story does not displace what is known.
            displaces = current and change.holds and key not in LISTS
            takes_effect = not (displaces and (ends_on or _LONG_AGO.search(clause.text)))
        if not takes_effect or len(value := ", ".join(values)) > MAX_FACT_CHARS:
            return False
        self._profile[key] = values
        self.facts[key, source] = FactProposal(
            key=key,
            value=value or None,
            items=values if key in LISTS or len(values) > 1 else None,
            sources=[source],
            ends_on=None if current else ends_on,
        )
        return True


def _items(key: str, request: ExtractionRequest) -> list[str]:
    """Reads several allergies, say, even where they were set as one text."""
    is_one_text = key in LISTS and key not in request.items
    joint = r",? and (?![A-Z])|[,;] |、"
    return re.split(joint, request.facts[key]) if is_one_text else list(request.values_of(key))


def _reread(memory: ShownMemory) -> _Memory:
    """A stored memory keeps the speaker's words, so the same rules can read it again."""
    speaker, colon, said = memory.text.partition(": ")
    if not colon or re.match(r"(?:I|My|We|Our)\b", speaker):
        speaker, said = "", memory.text
    said = said.rstrip(".。")
    is_wish = memory.is_instruction or PERMISSION.match(said)
    stated = [wished(said)] if is_wish else changes(said) or foreign_changes(said)
    return _Memory(memory.text, speaker or None, Meaning.of(said, stated), number=memory.number)
