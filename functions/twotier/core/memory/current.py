"""What is current: of the claims on one topic, the one stated last. Takes whole topics."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from twotier.core.memory.lists import still_lists
from twotier.models.basics import MAX_FACTS
from twotier.models.claims import FactClaim, MemoryClaim, StoredClaim


def newest(claims: Iterable[StoredClaim], kind: str) -> dict[str, StoredClaim]:
    """By topic."""
    oldest_first = sorted(claims, key=lambda claim: (claim.stated, claim.row))
    return {claim.topic: claim for claim in oldest_first if claim.kind == kind}


def decide_current(
    claims: Iterable[StoredClaim], new_memories: Sequence[MemoryClaim] = ()
) -> list[StoredClaim]:
    """Sets `replaced_by`, and spreads a pin over its topic, so that a replacement inherits it.

    `new_memories` are those of the claims that have just been stated.
    """
    by_row = _linked(claims, new_memories)
    facts, memories = newest(by_row.values(), "fact"), newest(by_row.values(), "memory")

    def successor(claim: StoredClaim) -> int | None:
        if claim.kind == "fact":
            # "nuts, shellfish" adds to "nuts": it is shown instead, but contradicts nothing.
            latest = facts[claim.topic]
            return None if latest is claim or still_lists(latest.text, claim.text) else latest.row
        if memories[claim.topic] is not claim:
            return memories[claim.topic].row
        if claim.fact_row is None:
            return None
        # A memory goes with the fact that it restates, unless it was said again since.
        # One about shellfish outlives "nuts, shellfish", for as long as shellfish is listed.
        fact = by_row[claim.fact_row]
        latest = facts[fact.topic]
        if claim.stated > latest.stated or still_lists(latest.text, fact.text, named_in=claim.text):
            return None
        return successor(fact)

    pinned = {(claim.kind, claim.topic) for claim in by_row.values() if claim.pinned}
    return [
        replace(claim, replaced_by=successor(claim), pinned=(claim.kind, claim.topic) in pinned)
        for claim in by_row.values()
    ]


def _linked(claims: Iterable[StoredClaim], new: Sequence[MemoryClaim]) -> dict[int, StoredClaim]:
    """Ties each new memory to its fact, and joins its topic to that of the memory it replaces."""
    by_row = {claim.row: claim for claim in claims}
    rows = {(claim.kind, claim.digest): claim.row for claim in by_row.values()}
    by_text = {memory.text: rows["memory", memory.digest] for memory in new}
    for memory in new:
        own = by_text[memory.text]
        for rival in (memory.replaces, by_text.get(memory.replaces_text or "")):
            if rival in by_row:
                topic = ("memory", by_row[own].topic)
                for claim in [c for c in by_row.values() if (c.kind, c.topic) == topic]:
                    by_row[claim.row] = replace(claim, topic=by_row[rival].topic)
        if memory.restates and (fact_row := rows.get(("fact", memory.restates.digest))):
            by_row[own] = replace(by_row[own], fact_row=fact_row)
    return by_row


def facts_to_store(
    learned: Iterable[FactClaim], claims: Iterable[StoredClaim], keys_in_use: Collection[str]
) -> list[FactClaim]:
    """Those that there is room for. `claims` has the topics of those that extend a list."""
    current, keys, kept = newest(claims, "fact"), set(keys_in_use), []
    for fact in learned:
        if fact.value is not None and len(keys) < MAX_FACTS:
            keys.add(fact.key)
        if fact.value is None or fact.key in keys:
            kept.append(_after_its_list(fact, current.get(fact.key)))
    return kept


def _after_its_list(fact: FactClaim, current: StoredClaim | None) -> FactClaim:
    """An addition that is read late must not lose to the very list that it adds to."""
    if not fact.extends or current is None or current.text != fact.extends:
        return fact
    said_at, seq = current.stated
    statements = [
        s if (s.said_at, s.seq) > current.stated else replace(s, said_at=said_at, seq=seq + 1)
        for s in fact.statements
    ]
    return replace(fact, statements=statements)
