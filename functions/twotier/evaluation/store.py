"""Stands in for the table of claims. The rules that it applies are the product's own."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

from twotier.core.memory.changes import hidden_with
from twotier.core.memory.current import current_values, decide_current, facts_to_store, newest
from twotier.core.memory.items import items_of, lists_all
from twotier.models.claims import FactClaim, MemoryClaim, Statement, StoredClaim


class Store:
    def __init__(self) -> None:
        self._claims: dict[int, StoredClaim] = {}
        self._rows = count(1)
        self._sources: dict[int, set[str]] = defaultdict(set)

    def facts(self) -> list[StoredClaim]:
        return _oldest_first(current_values(self._claims.values()).values())

    def memories(self) -> list[StoredClaim]:
        latest = newest(self._claims.values(), "memory").values()
        return _oldest_first([memory for memory in latest if memory.replaced_by is None])

    def add(self, facts: Sequence[FactClaim], memories: Sequence[MemoryClaim] = ()) -> None:
        keys = [fact.topic for fact in self.facts()]
        for fact in facts_to_store(facts, self._claims.values(), keys):
            self._insert(fact, fact.statements[-1])
        for memory in memories:
            self._insert(memory, memory.statements[-1])
        self._decide(memories)

    def hide(
        self, memories: Collection[int], facts: Collection[tuple[str, str | None]], by: Statement
    ) -> set[str]:
        """A fact is a key, with one item or None for all. Gives the ids of their sources."""
        items = {
            fact.topic: [
                i for i in items_of(fact) if {(fact.topic, i), (fact.topic, None)} & {*facts}
            ]
            for fact in self.facts()
        }
        removal = hidden_with(self._claims.values(), memories, items, by)
        for old_row, left in removal.shortened.items():
            row = self._insert(left, Statement(*self._claims[old_row].stated))
            stays = old_row in removal.stating
            for memory in [claim for claim in self._claims.values() if claim.fact_row == old_row]:
                if not stays or lists_all(left.items or (), memory.items or ()):
                    self._claims[memory.row] = replace(memory, fact_row=row)
            if not stays:
                del self._claims[old_row]
        for row in removal.stating:
            self._claims[row] = replace(self._claims[row], hidden_by=by)
        self._decide()
        return {source for row in removal.stating for source in self._sources[row]}

    def _insert(self, claim: FactClaim | MemoryClaim, said: Statement) -> int:
        """One row for each digest, dated by its newest statement."""
        row, stated = next(self._rows), (said.said_at, said.seq)
        if isinstance(claim, FactClaim):
            new = StoredClaim(row, "fact", claim.key, claim.value, claim.digest, stated)
            new = replace(new, items=claim.items, carried=claim.carried)
        else:
            new = StoredClaim(row, "memory", str(row), claim.text, claim.digest, stated)
            new = replace(new, is_instruction=claim.is_instruction)
        same = (c for c in self._claims.values() if (c.kind, c.digest) == (new.kind, new.digest))
        known = next(same, new)
        known = replace(
            known,
            items=known.items or new.items,
            is_instruction=known.is_instruction or new.is_instruction,
        )
        is_newest = stated >= known.stated
        self._claims[known.row] = (
            replace(known, stated=stated, ends_at=said.ends_at) if is_newest else known
        )
        self._sources[known.row] |= {s.source.message_id for s in claim.statements if s.source}
        return known.row

    def _decide(self, new_memories: Sequence[MemoryClaim] = ()) -> None:
        self._claims = {c.row: c for c in decide_current(self._claims.values(), new_memories)}


def _oldest_first(claims: Collection[StoredClaim]) -> list[StoredClaim]:
    return sorted((c for c in claims if c.text), key=lambda claim: (claim.stated, claim.row))
