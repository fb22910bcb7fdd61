"""Reads the claims of the first release, which kept a list as text and knew no items."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from twotier.core.memory.items import among, items_of, lists_all, own_items
from twotier.models.claims import Items, StoredClaim

# What it joined items with. The comma in "1,500" joins nothing.
_JOINT = re.compile(r"(?<!\d), *|,(?!\d) *")


def may_have_items(claim: StoredClaim) -> bool:
    """Whether `with_items` can change it. Without a comma, a value is plain."""
    return claim.lacks_items and (claim.kind == "memory" or "," in (claim.text or ""))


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
    # A memory is about what its first message added to the list, unless another shares that.
    sharing = Counter((memory.fact_row, memory.first_seq) for memory in memories)
    additions: dict[tuple[str, int | None], list[str]] = defaultdict(list)
    for value in by_row.values() if memories else ():
        if value.kind == "fact":
            additions[value.topic, value.first_seq] += own_items(value)
    for memory in memories:
        fact = by_row[memory.fact_row or 0]
        added = additions[fact.topic, memory.first_seq]
        if fact.items and (sharing[fact.row, memory.first_seq] == 1 or len(added) == 1):
            by_row[memory.row] = replace(memory, items=among(fact.items, added) or None)
    return list(by_row.values())


def may_list(text: str, items: Items) -> bool:
    """A program that was written for it adds to a list by sending the joined text, and more."""
    parts = _parts(text)
    return len(parts) > 1 and lists_all(parts, items)


def _parts(text: str) -> Items:
    return tuple(part for part in _JOINT.split(text) if part)


def _as_list(value: StoredClaim, earlier: list[StoredClaim]) -> StoredClaim:
    parts = _parts(value.text or "")
    if len(parts) < 2:
        return value
    extended = [items_of(v) for v in earlier if lists_all(parts, items_of(v))]
    # What is left of such a list, once an item was taken out, is still one.
    shortened = [v.items for v in earlier if v.items and lists_all(v.items, parts)]
    if not extended and not shortened:
        return value
    known = (item for items in (*extended, *shortened) for item in items)
    return replace(value, items=parts, carried=() if value.is_direct else among(parts, known))
