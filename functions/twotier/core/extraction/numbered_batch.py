"""Shows a batch to the extractor under short numbers, and reads its answer back into claims."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import TypeVar

from twotier.core.extraction.excerpts import excerpt, spoken
from twotier.core.extraction.in_groups import Speakers, for_group
from twotier.core.memory.current import learned_fact
from twotier.core.memory.keys import stored_key
from twotier.models.basics import is_group
from twotier.models.batches import (
    Background,
    Batch,
    ExtractionResult,
    ForgetRequest,
    KnownMemory,
    Rewording,
    SessionDigest,
    StoredMessage,
)
from twotier.models.claims import FactClaim, MemoryClaim, Statement
from twotier.models.extraction import (
    ExtractionRequest,
    FactProposal,
    ForgetProposal,
    MemoryProposal,
    Proposals,
    ShownDigest,
    ShownMemory,
    ShownMessage,
    SummaryRequest,
    renumbered,
)
from twotier.models.memories import Source
from twotier.text.secrets import redact
from twotier.text.terms import stems

# Of anything that is not itself being extracted from.
BACKGROUND_CHARS = 1_500
_NEW_REPLY_CHARS = 3_000
_RELATED_CHARS = 500

_Proposal = TypeVar("_Proposal", FactProposal, MemoryProposal)


class NumberedBatch:
    def __init__(self, batch: Batch, background: Background, *, may_forget: bool = True) -> None:
        self._background = background
        self._agent = batch.agent
        said = [*batch.shown_messages, *background.neighbours, *background.related]
        self._speakers = Speakers(batch.user, said)
        self._rewords = None
        if isinstance(batch.check, Rewording):
            self._rewords = excerpt(batch.check.old_text, BACKGROUND_CHARS)
            batch, may_forget = replace(batch, messages=[batch.check.wording]), False
        self._new = {stored.row for stored in (*batch.messages, *_new_replies(batch))}
        undigested = [stored for digest in batch.digests for stored in digest.messages]
        by_row = {m.row: m for m in (*batch.messages, *background.neighbours, *undigested)}
        together = sorted((m for m in by_row.values() if spoken(m.message)), key=lambda m: m.seq)
        sessions = dict.fromkeys(stored.session_id for stored in together)
        self._sessions = {name: number for number, name in enumerate(sessions, 1)}
        together.sort(key=lambda stored: self._sessions[stored.session_id])
        self._messages = dict(enumerate(together, 1))
        self._memories = dict(enumerate(background.memories, 1))
        related = [m for m in background.related if m.row not in by_row and spoken(m.message)]
        latest = max((stored.message.created_at for stored in batch.messages), default=None)
        due = batch.summary
        self.request = ExtractionRequest(
            messages=[self._numbered(n, stored) for n, stored in self._messages.items()],
            facts={key: redact(value) for key, value in background.facts.items()},
            memories=[_shown_memory(n, memory, latest) for n, memory in self._memories.items()],
            summary=(
                SummaryRequest(
                    due.text,
                    [
                        self._shown(m, excerpt(m.message.text, BACKGROUND_CHARS))
                        for m in due.messages
                    ],
                )
                if due and due.messages
                else None
            ),
            digests=[
                ShownDigest(self._sessions[digest.session_id], digest.title, digest.text)
                for digest in batch.digests
                if digest.session_id in self._sessions
            ],
            related=[self._shown(m, excerpt(spoken(m.message), _RELATED_CHARS)) for m in related],
            ending_facts=background.ending_facts,
            items={key: [*map(redact, items)] for key, items in background.items.items()},
            may_forget=may_forget,
            in_group=is_group(batch.user),
        )

    def result(self, reviewed: Proposals) -> ExtractionResult:
        reviewed = self._with_stored_keys(self._without_requests(reviewed))
        if self.request.in_group:
            reviewed = for_group(reviewed, self._messages, self._memories, self._speakers)
        facts = [self._fact(fact, reviewed) for fact in reviewed.facts]
        memories = [self._memory(memory, reviewed, facts) for memory in reviewed.memories]
        names = {number: name for name, number in self._sessions.items()}
        digests = {names[d.session]: SessionDigest(d.title, d.text) for d in reviewed.digests}
        forget = [self._forget(asked) for asked in reviewed.forget]
        return ExtractionResult(facts, memories, reviewed.summary, digests, forget)

    def _without_requests(self, reviewed: Proposals) -> Proposals:
        """Nothing is learned from a request to forget, or from the reply to it.

        A message that also says something else may teach that. The search for repeats checks it.
        """
        silent, asking = set(), None
        for shown in self.request.messages:
            if shown.role == "user":
                quotes = [asked.quote for asked in reviewed.forget if asked.source == shown.number]
                asking = shown.session if quotes else None
                if quotes and stems(shown.text) <= stems(" ".join(quotes)):
                    silent.add(shown.number)
            elif shown.session == asking:
                silent.add(shown.number)

        def heard(proposal: _Proposal) -> _Proposal:
            sources = [number for number in proposal.sources if number not in silent]
            return proposal.model_copy(update={"sources": sources})

        # A value for a key that the request names is what is left of that fact.
        named = {fact.key for asked in reviewed.forget for fact in asked.facts}
        facts = [fact if fact.key in named else heard(fact) for fact in reviewed.facts]
        facts = [fact for fact in facts if fact.sources]
        memories = {n: m for n, m in enumerate(map(heard, reviewed.memories), 1) if m.sources}
        return reviewed.model_copy(update={"facts": facts, "memories": renumbered(memories)})

    def _with_stored_keys(self, reviewed: Proposals) -> Proposals:
        keys = dict.fromkeys(self._background.facts)

        def stored(key: str) -> str:
            keys[key := stored_key(key, keys)] = None
            return key

        facts = [fact.model_copy(update={"key": stored(fact.key)}) for fact in reviewed.facts]
        memories = [
            m.model_copy(update={"fact": m.fact and stored(m.fact)}) for m in reviewed.memories
        ]
        return reviewed.model_copy(update={"facts": facts, "memories": memories})

    def _forget(self, asked: ForgetProposal) -> ForgetRequest:
        return ForgetRequest(
            self._messages[asked.source],
            asked.subject,
            [self._memories[number].row for number in asked.memories],
            [(fact.key, fact.item) for fact in asked.facts],
        )

    def _numbered(self, number: int, stored: StoredMessage) -> ShownMessage:
        text, is_new = spoken(stored.message), stored.row in self._new
        if is_new and stored.message.role == "user":
            text = redact(text)
        else:
            text = excerpt(text, _NEW_REPLY_CHARS if is_new else BACKGROUND_CHARS)
        return replace(
            self._shown(stored, text), number=number, is_new=is_new, rewords=self._rewords
        )

    def _shown(self, stored: StoredMessage, text: str) -> ShownMessage:
        message = stored.message
        return ShownMessage(
            number=0,
            session=self._sessions.get(stored.session_id, 0),
            role=message.role,
            name=self._speakers.name(stored),
            text=text,
            said_at=message.created_at,
            is_new=False,
        )

    def _fact(self, fact: FactProposal, reviewed: Proposals) -> FactClaim:
        value = self._background.facts.get(fact.key)
        shown = self._background.items.get(fact.key) or ([value] if value else [])
        linked = (memory for memory in reviewed.memories if memory.fact == fact.key)
        statements = self._statements(fact.sources, fact.ends_on)
        named = [m.item for m in linked if m.item and set(m.sources) & set(fact.sources)]
        before = (f for f in reviewed.facts if f.key == fact.key and f.sources < fact.sources)
        earlier = [item for f in before for item in f.items or [f.value or ""] if item]
        return learned_fact(fact.key, fact.value, fact.items, statements, shown, named, earlier)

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
            items=(memory.item,) if memory.item else None,
            is_instruction=memory.kind == "instruction",
            agent=self._agent,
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
                metadata=stored.metadata,
                author=stored.author,
            )
            for stored in (self._messages[number] for number in numbers)
        ]


def _new_replies(batch: Batch) -> Iterator[StoredMessage]:
    """A reply is new to the call that first takes it into a digest, and to no rewrite of that."""
    if not batch.messages:
        return
    for digest in batch.digests:
        asked = (m.seq for m in batch.messages if m.session_id == digest.session_id)
        read_through = digest.covered_seq or min(asked, default=digest.through_seq)
        for stored in digest.messages:
            if stored.message.role == "assistant" and stored.seq > read_through:
                yield stored


def _shown_memory(number: int, memory: KnownMemory, moment: datetime | None) -> ShownMemory:
    return ShownMemory(
        number=number,
        text=excerpt(memory.text, BACKGROUND_CHARS),
        said_at=memory.said_at,
        ends_on=memory.ends_at and last_day(memory.ends_at, memory.said_at),
        has_ended=bool(memory.ends_at and moment and memory.ends_at <= moment),
        is_instruction=memory.is_instruction,
        restates_fact=memory.restates_fact,
    )


def last_day(ends_at: datetime, said_at: datetime) -> date:
    """The last day on which something holds, where the speaker is."""
    return (ends_at - timedelta(microseconds=1)).astimezone(said_at.tzinfo).date()


def _end_of(day: date | None, said_at: datetime) -> datetime | None:
    """Midnight after `day`, where the speaker is."""
    if day is None or not 1000 <= day.year <= 9000:
        return None
    return datetime.combine(day + timedelta(days=1), time(), said_at.tzinfo)
