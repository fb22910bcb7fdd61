"""Plays a case through an extractor turn by turn, as the worker would."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import takewhile

from twotier.core.extraction.excerpts import spoken
from twotier.core.extraction.numbered_batch import NumberedBatch, last_day
from twotier.core.extraction.numbered_hits import NumberedHits
from twotier.core.extraction.review import review
from twotier.core.memory.background import preceding
from twotier.core.memory.items import items_of, list_fact
from twotier.evaluation.cases import Case, Edit, Known
from twotier.evaluation.store import Store
from twotier.models.basics import UserKey, digest, group_key
from twotier.models.batches import (
    Background,
    Batch,
    DueDigest,
    DueSummary,
    ExtractionResult,
    Hit,
    KnownMemory,
    RepeatSearch,
    Rewording,
    SessionDigest,
    StoredMessage,
)
from twotier.models.chat import Usage
from twotier.models.claims import FactClaim, MemoryClaim, Statement, StoredClaim
from twotier.models.messages import Message
from twotier.ports import Extractor

# Fixed, so that a case without times gives the same result on any day.
_START = datetime(2025, 1, 6, 9, 0, tzinfo=UTC)
_RELATED_MESSAGES = 4
_NOBODY = UserKey("")


@dataclass(frozen=True)
class Learned:
    """What is current at the time of a case's latest message."""

    facts: dict[str, str]
    memories: list[str]
    digests: list[str]
    usage: Usage
    items: dict[str, list[str]] = field(default_factory=dict)
    """Of the facts that are lists."""
    visible: list[str] = field(default_factory=list)
    """The messages that were not withdrawn."""
    forgotten: list[str] = field(default_factory=list)
    """The subject of each request to forget that was acted on."""
    summary: str | None = None


def replay(
    case: Case, extractor: Extractor, *, fact_keys: Sequence[str], timeout_seconds: float
) -> Learned:
    """Extracts after each user message and its replies, then makes the edit. Raises ModelFailed."""
    play = _Play(_transcript(case), extractor, fact_keys, timeout_seconds)
    play.owner = group_key("") if case.group else _NOBODY
    play.start_with(case.known)
    for stored in play.messages:
        if stored.message.role == "user":
            play.turn(stored)
    if case.edit:
        play.edit(case.edit)
    summary = play.summarise() if case.expect.summary else None
    facts, memories = (
        _holding(c, play.messages) for c in (play.store.facts(), play.store.memories())
    )
    return Learned(
        facts={fact.topic: _describe(fact) for fact in facts},
        memories=list(map(_describe, memories)),
        digests=[f"{digest.title}: {digest.text}" for digest in play.digests.values()],
        usage=play.usage,
        items={fact.topic: list(fact.items) for fact in facts if fact.items},
        visible=[stored.message.text for stored in play.visible()],
        forgotten=play.forgotten,
        summary=summary,
    )


@dataclass
class _Play:
    messages: list[StoredMessage]
    extractor: Extractor
    fact_keys: Sequence[str]
    timeout_seconds: float
    owner: UserKey = _NOBODY
    store: Store = field(default_factory=Store)
    digests: dict[str, SessionDigest] = field(default_factory=dict)
    withdrawn: set[int] = field(default_factory=set)
    forgotten: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)

    def start_with(self, known: Known) -> None:
        said = [Statement(min(_times(self.messages)), 0)]
        facts = [
            FactClaim(key, value, said) if isinstance(value, str) else list_fact(key, value, said)
            for key, value in known.facts.items()
        ]
        self.store.add(facts, [MemoryClaim(text, said) for text in known.memories])

    def turn(self, turn: StoredMessage) -> None:
        due = _due_digest(turn, self.messages[turn.seq :], self.digests.get(turn.session_id))
        result = self._ask(
            NumberedBatch(Batch(self.owner, 0, [turn], None, [due]), self._before(turn))
        )
        self.digests |= result.digests
        said = Statement(turn.message.created_at, turn.seq)
        for request in result.forget:
            self.forgotten.append(request.subject)
            self._withdraw(
                {turn.message.id, *self.store.hide(request.memories, request.facts, said)}
            )
        self.store.add(result.facts, result.memories)
        for request in result.forget:
            self._remove_repeats(request.subject, said)

    def edit(self, edit: Edit) -> None:
        said = Statement(max(_times(self.messages)), len(self.messages) + 1)
        memory = next(
            (m for m in self.store.memories() if m.text == (edit.delete or edit.memory)), None
        )
        if edit.fact and edit.to:
            self._set_fact(edit.fact, edit.to, said)
        elif memory and edit.to:
            self.store.add([], [MemoryClaim(edit.to, [said], replaces=memory.row)])
            message = Message(id="edit", role="user", content=edit.to, created_at=said.said_at)
            wording = StoredMessage(memory.row, said.seq, "edit", message)
            batch = Batch(self.owner, 0, [], None, check=Rewording(0, 0, str(memory.text), wording))
            self.store.add(self._ask(NumberedBatch(batch, self._profile(self.messages))).facts)
        elif memory:
            self._withdraw(self.store.hide([memory.row], [], said))
            self._remove_repeats(str(memory.text), said)

    def summarise(self) -> str | None:
        """As if all of the last session had left its window."""
        last = self.messages[-1]
        messages = [stored for stored in self.visible() if stored.session_id == last.session_id]
        due = DueSummary(last.session_id, None, 0, last.seq, messages, 0)
        return self._ask(
            NumberedBatch(Batch(self.owner, 0, [], due), Background([], {}, []))
        ).summary

    def visible(self) -> list[StoredMessage]:
        return [
            m for m in self.messages if m.message.role != "system" and m.row not in self.withdrawn
        ]

    def _ask(self, numbered: NumberedBatch | NumberedHits) -> ExtractionResult:
        request = numbered.request
        if not (request.messages or request.summary or request.checks):
            return ExtractionResult([], [], None)
        extraction = self.extractor.extract(request, self.timeout_seconds)
        self.usage += extraction.usage
        return numbered.result(review(request, extraction.proposals, fact_keys=self.fact_keys))

    def _profile(self, so_far: list[StoredMessage]) -> Background:
        facts = _holding(self.store.facts(), so_far)
        return Background(
            neighbours=[],
            memories=[],
            facts={fact.topic: str(fact.text) for fact in facts},
            ending_facts=frozenset(fact.topic for fact in facts if fact.ends_at),
            items={fact.topic: fact.items for fact in facts if fact.items},
        )

    def _before(self, turn: StoredMessage) -> Background:
        """With no search to ask, it has every current memory, and the latest of other sessions."""
        before = [stored for stored in self.visible() if stored.seq < turn.seq]
        return replace(
            self._profile(self.messages[: turn.seq]),
            neighbours=preceding(turn, before),
            memories=[
                KnownMemory(
                    m.row, str(m.text), m.stated[0], m.ends_at, m.is_instruction, bool(m.fact_row)
                )
                for m in self.store.memories()
            ],
            related=[m for m in before if m.session_id != turn.session_id][-_RELATED_MESSAGES:],
        )

    def _set_fact(self, key: str, value: str, said: Statement) -> None:
        old = [fact.text for fact in self.store.facts() if fact.topic == key]
        self.store.add([FactClaim(key, value, [said])])
        hits = [Hit("memory", memory.row, str(memory.text)) for memory in self.store.memories()]
        for text in old:
            found = self._ask(NumberedHits(RepeatSearch(0, 0, f"{key}: {text}", value, hits)))
            self.store.hide([hit.row for hit in found.repeats], [], said)

    def _remove_repeats(self, text: str, by: Statement) -> None:
        """With no search to ask, all that was said or known until then is a candidate."""
        pairs = [(fact.topic, item) for fact in self.store.facts() for item in items_of(fact)]
        hits = [
            *(Hit("fact", 0, ": ".join(pair), fact=pair) for pair in pairs),
            *(Hit("memory", memory.row, str(memory.text)) for memory in self.store.memories()),
            *(
                Hit(m.message.role, m.row, spoken(m.message), m.message.name)
                for m in self.visible()
                if m.seq < by.seq and spoken(m.message)
            ),
        ]
        found = self._ask(NumberedHits(RepeatSearch(0, 0, text, None, hits))).repeats
        memories = [hit.row for hit in found if hit.role == "memory"]
        sources = self.store.hide(memories, [hit.fact for hit in found if hit.fact], by)
        self._withdraw(sources | {str(h.row) for h in found if h.role not in ("memory", "fact")})

    def _withdraw(self, ids: Collection[str]) -> None:
        """With the replies to the user's messages. Their digests go, and are not written again."""
        for stored in (stored for stored in self.messages if stored.message.id in ids):
            is_users = stored.message.role == "user"
            replies = _replies(stored, self.messages[stored.seq :]) if is_users else []
            self.withdrawn |= {message.row for message in (stored, *replies)}
            self.digests.pop(stored.session_id, None)


def _replies(turn: StoredMessage, later: list[StoredMessage]) -> list[StoredMessage]:
    session = (m for m in later if m.session_id == turn.session_id and m.message.role != "system")
    return list(takewhile(lambda stored: stored.message.role != "user", session))


def _due_digest(
    turn: StoredMessage, later: list[StoredMessage], old: SessionDigest | None
) -> DueDigest:
    exchange = [turn, *_replies(turn, later)]
    title, text = (old.title, old.text) if old else (None, None)
    return DueDigest(turn.session_id, title, text, None, exchange[-1].seq, exchange)


def _transcript(case: Case) -> list[StoredMessage]:
    # Undated messages before the first dated one must not count as newer than it.
    time = next((m.created_at for m in case.messages if m.created_at), _START)
    stored = []
    for n, m in enumerate(case.messages, start=1):
        time = m.created_at or time
        message = Message(id=str(n), role=m.role, content=m.content, name=m.name, created_at=time)
        # A case may name its sessions freely, but a source needs an id.
        stored.append(StoredMessage(n, n, digest(m.session).hex(), message))
    return stored


def _times(messages: list[StoredMessage]) -> list[datetime]:
    return [stored.message.created_at for stored in messages] or [_START]


def _holding(claims: list[StoredClaim], messages: list[StoredMessage]) -> list[StoredClaim]:
    """Those that have not ended by the time of the latest message."""
    moment = max(_times(messages))
    return [claim for claim in claims if claim.ends_at is None or moment < claim.ends_at]


def _describe(claim: StoredClaim) -> str:
    end = f" [ends {last_day(claim.ends_at, claim.stated[0])}]" if claim.ends_at else ""
    return f"{claim.text}{' [instruction]' * claim.is_instruction}{end}"
