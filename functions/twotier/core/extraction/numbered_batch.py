"""Shows a batch to the extractor under short numbers, and reads its answer back into claims."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from twotier.core.memory.lists import folded_items, items_named
from twotier.models.batches import Background, Batch, ExtractionResult, StoredMessage
from twotier.models.claims import FactClaim, MemoryClaim, Statement
from twotier.models.extraction import (
    ExtractionRequest,
    FactProposal,
    MemoryProposal,
    Proposals,
    ShownMemory,
    ShownMessage,
    SummaryRequest,
)
from twotier.models.memories import Source
from twotier.text.secrets import redact
from twotier.text.tokens import CUT_MARK

# Of anything that is not itself being extracted from.
BACKGROUND_CHARS = 1_500


class NumberedBatch:
    def __init__(self, batch: Batch, background: Background) -> None:
        self._background = background
        self._new = {stored.row for stored in batch.messages}
        together = sorted(batch.messages + background.neighbours, key=lambda stored: stored.seq)
        sessions = dict.fromkeys(stored.session_id for stored in together)
        self._sessions = {name: number for number, name in enumerate(sessions, 1)}
        together.sort(key=lambda stored: self._sessions[stored.session_id])
        self._messages = dict(enumerate(together, 1))
        self._memories = dict(enumerate(background.memories, 1))
        due = batch.summary
        self.request = ExtractionRequest(
            messages=[self._shown(n, m, m.row in self._new) for n, m in self._messages.items()],
            facts={key: redact(value) for key, value in background.facts.items()},
            memories=[ShownMemory(n, _brief(m.text), m.said_at) for n, m in self._memories.items()],
            summary=(
                SummaryRequest(due.text, [self._shown(0, m, False) for m in due.messages])
                if due and due.messages
                else None
            ),
        )

    def result(self, reviewed: Proposals) -> ExtractionResult:
        facts = [self._fact(fact) for fact in reviewed.facts]
        memories = [self._memory(memory, reviewed, facts) for memory in reviewed.memories]
        return ExtractionResult(facts, memories, reviewed.summary)

    def _shown(self, number: int, stored: StoredMessage, is_new: bool) -> ShownMessage:
        message = stored.message
        return ShownMessage(
            number=number,
            session=self._sessions.get(stored.session_id, 0),
            role=message.role,
            name=message.name,
            text=redact(message.text) if is_new else _brief(message.text),
            said_at=message.created_at,
            is_new=is_new,
        )

    def _fact(self, fact: FactProposal) -> FactClaim:
        said = " ".join(self._messages[n].message.text for n in fact.sources)
        current = self._background.facts.get(fact.key, "")
        grows = folded_items(current) < folded_items(fact.value or "")
        extends = current if grows and not items_named(current, said) else None
        return FactClaim(
            fact.key, fact.value, self._statements(fact.sources, fact.ends_on), extends
        )

    def _memory(
        self, memory: MemoryProposal, reviewed: Proposals, facts: Sequence[FactClaim]
    ) -> MemoryClaim:
        statements = self._statements(memory.sources, memory.ends_on)
        shown, proposed = memory.replaces, memory.replaces_proposal
        return MemoryClaim(
            memory.text,
            statements,
            replaces=self._memories[shown].row if shown else None,
            replaces_text=reviewed.memories[proposed - 1].text if proposed else None,
            restates=self._restated(memory, statements, facts),
        )

    def _restated(
        self, memory: MemoryProposal, statements: Sequence[Statement], facts: Sequence[FactClaim]
    ) -> FactClaim | None:
        """The value that the same message gave the fact, or else the one that it already has."""
        sources = {statement.source for statement in statements}
        for fact in reversed(facts):
            if fact.key == memory.fact and any(s.source in sources for s in fact.statements):
                return fact
        if memory.fact in self._background.facts:
            return FactClaim(memory.fact, self._background.facts[memory.fact], [])
        return None

    def _statements(self, numbers: Sequence[int], ends_on: date | None) -> list[Statement]:
        return [
            Statement(
                said_at=stored.message.created_at,
                seq=stored.seq,
                source=Source(session_id=stored.session_id, message_id=stored.message.id),
                ends_at=_end_of(ends_on, stored.message.created_at),
            )
            for stored in (self._messages[number] for number in numbers)
        ]


def _brief(text: str) -> str:
    # Cut twice, so that a secret at the edge is still whole when it is looked for.
    shown = redact(text[: 4 * BACKGROUND_CHARS])
    return shown if len(shown) <= BACKGROUND_CHARS else shown[:BACKGROUND_CHARS] + CUT_MARK


def _end_of(day: date | None, said_at: datetime) -> datetime | None:
    """Midnight after `day`, where the speaker is."""
    if day is None or not 1000 <= day.year <= 9000:
        return None
    return datetime.combine(day + timedelta(days=1), time(), said_at.tzinfo)
