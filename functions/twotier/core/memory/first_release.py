"""Reads the claims of the first release, which kept a list as text and knew no items."""

import re
from collections.abc import Iterable
from dataclasses import replace

from twotier.core.memory.items import among, items_of, lists_all, own_items
from twotier.models.claims import StoredClaim

# What it joined items with. The comma in "1,500" joins nothing.
_JOINT = re.compile(r"(?<!\d), *|,(?!\d) *")


def with_items(claims: Iterable[StoredClaim]) -> list[StoredClaim]:
    """Takes whole topics. A value is a list only if it was built up from an earlier one."""
    by_row = {claim.row: claim for claim in claims}
    values: dict[str, list[StoredClaim]] = {}
    for claim in sorted(by_row.values(), key=lambda c: (c.first_seq or c.stated[1], c.row)):
        if claim.kind == "fact":
            earlier = values.setdefault(claim.topic, [])
            by_row[claim.row] = _as_list(claim, earlier) if claim.lacks_items else claim
            earlier.append(by_row[claim.row])
    memories = [c for c in by_row.values() if c.lacks_items and c.fact_row in by_row]
    for memory in memories:
        # It is about what its first message added to the list, unless it shares that with another.
        key = by_row[memory.fact_row or 0].topic
        added = [i for v in values[key] if v.first_seq == memory.first_seq for i in own_items(v)]
        same = (memory.fact_row, memory.first_seq)
        is_alone = sum((m.fact_row, m.first_seq) == same for m in memories) == 1
        fact = by_row[memory.fact_row or 0]
        if fact.items and (is_alone or len(added) == 1):
            by_row[memory.row] = replace(memory, items=among(fact.items, added) or None)
    return list(by_row.values())


def _as_list(value: StoredClaim, earlier: list[StoredClaim]) -> StoredClaim:
    parts = tuple(part for part in _JOINT.split(value.text or "") if part)
    if len(parts) < 2:
        return value
    extended = [items_of(v) for v in earlier if lists_all(parts, items_of(v))]
    # What is left of such a list, once an item was taken out, is still one.
    shortened = [v.items for v in earlier if v.items and lists_all(v.items, parts)]
    if not extended and not shortened:
        return value
    known = (item for items in (*extended, *shortened) for item in items)
    return replace(value, items=parts, carried=() if value.is_direct else among(parts, known))
