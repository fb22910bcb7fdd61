"""What may be kept of an answer, if something that the model was shown was removed meanwhile.

A model can draw on anything that it sees, in any words, and need not cite it. So a text is kept
only if all its words come from its own sources, and these still stand.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from twotier.models.batches import Batch, ExtractionResult, StoredMessage
from twotier.models.claims import FactClaim, MemoryClaim
from twotier.text.terms import stems

# What a memory adds to the speaker's own words.
_FRAME = "user assistant said says mentioned"


@dataclass(frozen=True)
class Removed:
    """Of what a call was shown, the parts that no longer stand."""

    messages: set[int]
    memories: set[int]
    facts: set[str]
    notes: set[str]
    """The sessions whose summary or digest was dropped."""
    unread: set[int]
    """The batch's messages that are still pending. A withdrawn one is, until it has been read."""

    def __bool__(self) -> bool:
        return bool(self.messages or self.memories or self.facts or self.notes)


def what_stands(
    batch: Batch, result: ExtractionResult, removed: Removed
) -> tuple[Batch, ExtractionResult] | None:
    """The work that is done, and its result. The rest stays due. None has it all read again."""
    if batch.check or result.forget or removed.messages & removed.unread:
        return None
    said = {(stored.session_id, stored.message.id): stored for stored in batch.shown_messages}
    gone = [stored for stored in said.values() if stored.row in removed.messages]

    def sources(claim: FactClaim | MemoryClaim) -> list[StoredMessage]:
        cited = (statement.source for statement in claim.statements)
        return [said[source.session_id, source.message_id] for source in cited if source]

    def has_a_source(claim: FactClaim | MemoryClaim) -> bool:
        return any(stored.row not in removed.messages for stored in sources(claim))

    def rests_on(text: str | None, messages: Iterable[StoredMessage], *more: str | None) -> bool:
        own = [_FRAME, *more]
        for stored in messages:
            if stored.row in removed.messages:
                return False
            own += [stored.message.text, stored.message.name]
        return stems(text or "") <= stems(" ".join(filter(None, own)))

    facts = [fact for fact in result.facts if has_a_source(fact)]
    memories = [memory for memory in result.memories if has_a_source(memory)]

    def is_sound(memory: MemoryClaim) -> bool:
        fact = memory.restates
        return (
            rests_on(memory.text, sources(memory), fact.key if fact else None)
            and memory.replaces not in removed.memories
            and memory.replaces_text in (None, *(other.text for other in memories))
            and (not fact or fact in facts or not (fact.statements or fact.key in removed.facts))
        )

    def is_sound_fact(fact: FactClaim) -> bool:
        """A key is the model's own word, but that of a short answer comes from its question."""
        own = sources(fact)
        follows = any(g.session_id == m.session_id and g.seq < m.seq for g in gone for m in own)
        text = f"{fact.key if follows else ''} {fact.value or ''}"
        return rests_on(text, own) and fact.key not in removed.facts

    if not (all(map(is_sound, memories)) and all(map(is_sound_fact, facts))):
        return None
    summary = batch.summary
    if summary and (
        summary.session_id in removed.notes
        or not rests_on(result.summary, summary.messages, summary.text)
    ):
        summary = None
    written = {name: f"{new.title} {new.text}" for name, new in result.digests.items()}
    digests = [
        due
        for due in batch.digests
        if due.session_id not in removed.notes
        and rests_on(written.get(due.session_id), due.messages, due.title, due.text)
    ]
    messages = [stored for stored in batch.messages if stored.row not in removed.messages]
    return (
        replace(batch, messages=messages, summary=summary, digests=digests),
        replace(result, facts=facts, memories=memories),
    )
