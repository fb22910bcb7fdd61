"""What is temporary gets an end, and does not take the place of what lasts."""

from collections.abc import Sequence
from datetime import date, timedelta

from twotier.models.extraction import ExtractionRequest, FactProposal, MemoryProposal

# For a state whose end was not said. The prompt tells the model of it.
_FADES_AFTER = timedelta(days=14)


def with_ends(
    request: ExtractionRequest, facts: Sequence[FactProposal], memories: Sequence[MemoryProposal]
) -> tuple[list[FactProposal], list[MemoryProposal]]:
    memories = [m.model_copy(update={"ends_on": _end(m, request)}) for m in memories]
    facts = [f.model_copy(update={"ends_on": _end_of_fact(f, memories)}) for f in facts]
    lasting = {key: v for key, v in request.facts.items() if key not in request.ending_facts}
    lasting |= {fact.key: fact.value or "" for fact in facts if not fact.ends_on}
    # When "in Rome until Sunday" is over, the user must still live in Leeds.
    displacing = [
        fact
        for fact in facts
        if fact.ends_on and lasting.get(fact.key, "").casefold() not in ("", _folded(fact.value))
    ]
    return (
        [fact for fact in facts if fact not in displacing],
        [_beside_what_lasts(memory, memories, displacing, request) for memory in memories],
    )


def _end(memory: MemoryProposal, request: ExtractionRequest) -> date | None:
    if memory.kind == "assistant":
        return None  # with an end ahead, it would be given as something that holds for the user
    if memory.ends_on:
        return memory.ends_on
    said_on = max(m.said_at.date() for m in request.messages if m.number in memory.sources)
    fades_on = said_on + _FADES_AFTER if memory.kind == "temporary" else None
    known = next((m.ends_on for m in request.memories if m.text == memory.text), None)
    # Saying it again does not make it last for ever.
    return known if known and (known >= said_on or not fades_on) else fades_on


def _end_of_fact(fact: FactProposal, memories: Sequence[MemoryProposal]) -> date | None:
    restating = [memory for memory in memories if _restates(memory, fact)]
    if not fact.ends_on and {memory.kind for memory in restating} == {"temporary"}:
        return restating[0].ends_on
    return fact.ends_on


def _beside_what_lasts(
    memory: MemoryProposal,
    proposed: Sequence[MemoryProposal],
    displacing: Sequence[FactProposal],
    request: ExtractionRequest,
) -> MemoryProposal:
    is_displacing = any(_restates(memory, fact) for fact in displacing)
    dropped = ["fact", "item"] if is_displacing else []
    if is_displacing or (memory.ends_on and memory.kind != "note"):
        shown = next((m for m in request.memories if m.number == memory.replaces), None)
        if shown and not shown.ends_on and (shown.restates_fact or shown.is_instruction):
            dropped.append("replaces")
        rival = proposed[memory.replaces_proposal - 1] if memory.replaces_proposal else None
        if rival and not rival.ends_on and (rival.fact or rival.kind == "instruction"):
            dropped.append("replaces_proposal")
    return memory.model_copy(update=dict.fromkeys(dropped))


def _restates(memory: MemoryProposal, fact: FactProposal) -> bool:
    return memory.fact == fact.key and not set(memory.sources).isdisjoint(fact.sources)


def _folded(value: str | None) -> str:
    return (value or "").casefold()
