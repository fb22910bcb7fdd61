"""What is current: of the claims on one topic, the one stated last. Takes whole topics."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from twotier.core.memory.first_release import may_have_items
from twotier.core.memory.items import (
    among,
    items_of,
    list_fact,
    lists_all,
    own_items,
    subject_of,
    without,
)
from twotier.core.memory.keys import stored_key
from twotier.models.basics import MAX_FACTS
from twotier.models.claims import FactClaim, Items, MemoryClaim, Statement, StoredClaim

# The `replaced_by` of a hidden claim, and of those that it replaced. No row has this number.
NO_SUCCESSOR = 0


def newest(claims: Iterable[StoredClaim], kind: str) -> dict[str, StoredClaim]:
    """By topic."""
    oldest_first = sorted(claims, key=lambda claim: (claim.stated, claim.row))
    return {claim.topic: claim for claim in oldest_first if claim.kind == kind}


def current_values(claims: Collection[StoredClaim]) -> dict[str, StoredClaim]:
    """By key. Hiding an addition to a list leaves the list as it was before."""
    latest = newest(claims, "fact")
    shown = (c for c in claims if c.kind == "fact" and not c.is_hidden)
    return newest((c for c in shown if _holds(c, latest[c.topic])), "fact")


def _holds(value: StoredClaim, latest: StoredClaim) -> bool:
    # [nuts, shellfish] adds to [nuts]: it is shown instead, but contradicts nothing.
    return value is latest or lists_all(items_of(latest), items_of(value))


def _shown(successor: StoredClaim) -> int:
    return NO_SUCCESSOR if successor.is_hidden else successor.row


def decide_current(
    claims: Iterable[StoredClaim], new_memories: Sequence[MemoryClaim] = ()
) -> list[StoredClaim]:
    """Sets `replaced_by`, and spreads a pin over its topic, so that a replacement inherits it.

    `new_memories` are those of the claims that have just been stated.
    """
    by_row = _linked(claims, new_memories)
    facts, memories = newest(by_row.values(), "fact"), newest(by_row.values(), "memory")
    holding = current_values(by_row.values())

    def successor(claim: StoredClaim) -> int | None:
        latest = (facts if claim.kind == "fact" else memories)[claim.topic]
        if claim.is_hidden:
            return NO_SUCCESSOR
        if claim.kind == "fact":
            return None if _holds(claim, latest) else _shown(latest)
        if latest is not claim:
            return _shown(latest)
        if claim.fact_row is None:
            return None
        # A memory goes with the fact that it restates, unless it was said again since.
        # One about shellfish lives for as long as shellfish is listed.
        fact = by_row[claim.fact_row]
        latest = facts[fact.topic]
        value = holding.get(fact.topic)
        listed = items_of(value) if value else ()
        if claim.stated > latest.stated or lists_all(listed, claim.items or items_of(fact)):
            return None
        return None if fact is value and not claim.items else _shown(latest)

    pinned = {(claim.kind, claim.topic) for claim in by_row.values() if claim.pinned}
    return [
        replace(claim, replaced_by=successor(claim), pinned=(claim.kind, claim.topic) in pinned)
        for claim in by_row.values()
    ]


def needs_whole_topics(before: Sequence[StoredClaim], after: Sequence[StoredClaim]) -> bool:
    """Whether a decision on the recent claims of some topics must be made on all of them instead.

    A new topic or pin goes for all history, and the first release's items are worked out from it.
    """
    return any(may_have_items(claim) for claim in before) or any(
        old.replaced_by is not None and (old.topic, old.pinned) != (new.topic, new.pinned)
        for old, new in zip(before, after, strict=True)
    )


def _linked(claims: Iterable[StoredClaim], new: Sequence[MemoryClaim]) -> dict[int, StoredClaim]:
    """Ties each new memory to its fact, and joins its topic to that of the memory it replaces.

    A topic never spans two agents, or an agent's memories and those that have none.
    """
    by_row = {claim.row: claim for claim in claims}
    rows = {(claim.kind, claim.digest): claim.row for claim in by_row.values()}
    by_text = {(memory.agent, memory.text): rows["memory", memory.digest] for memory in new}
    for memory in new:
        own = by_text[memory.agent, memory.text]
        for rival in (memory.replaces, by_text.get((memory.agent, memory.replaces_text or ""))):
            if rival in by_row and by_row[rival].agent == memory.agent:
                topic = ("memory", by_row[own].topic)
                for claim in [c for c in by_row.values() if (c.kind, c.topic) == topic]:
                    by_row[claim.row] = replace(claim, topic=by_row[rival].topic)
        if memory.restates and (fact_row := rows.get(("fact", memory.restates.digest))):
            known, items = by_row[own], memory.items
            if not items and (listed := by_row[fact_row].items):
                # Said again, it is about what it was about before.
                before = subject_of(known, by_row[known.fact_row]) if known.fact_row else ()
                items = among(listed, before) or _added(memory, new) or None
            by_row[own] = replace(known, fact_row=fact_row, items=items)
    return by_row


def _added(memory: MemoryClaim, new: Sequence[MemoryClaim]) -> Items:
    """The items that a memory's message added, unless it is in doubt which are this memory's."""
    fact = memory.restates
    if fact is None or not fact.statements:
        return ()
    is_shared = any(other is not memory and other.restates == fact for other in new)
    return () if is_shared and len(own_items(fact)) > 1 else own_items(fact)


def learned_fact(
    key: str,
    value: str | None,
    items: Sequence[str] | None,
    statements: list[Statement],
    shown: Sequence[str],
    named: Iterable[str] = (),
    earlier: Iterable[str] = (),
) -> FactClaim:
    """What the extractor proposed, given the items, or the one value, that it was `shown`.

    `named` are the items that its memories from the same messages are about, and `earlier` those
    that earlier messages of the same batch gave.
    """
    if not items and len(shown) > 1 and value == ", ".join(shown):
        items = shown
    fact = list_fact(key, items, statements) if items else FactClaim(key, value, statements)
    if not items and len(shown) < 2:
        return fact
    listed = items_of(fact)
    grows = lists_all(listed, shown) and among(listed, shown) != listed
    carried = without(among(listed, [*shown, *earlier]), named)
    return replace(fact, carried=carried, extends=", ".join(shown) if grows else None)


def facts_to_store(
    learned: Iterable[FactClaim], claims: Iterable[StoredClaim], keys_in_use: Collection[str]
) -> list[FactClaim]:
    """Those that there is room for. `claims` has the topics of those that extend a list."""
    current, keys, kept = current_values(list(claims)), set(keys_in_use), []
    for proposed in learned:
        fact = replace(proposed, key=stored_key(proposed.key, keys))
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
