"""What a delete or an edit takes along."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from twotier.core.memory.first_release import may_list
from twotier.core.memory.items import (
    ItemSet,
    among,
    items_of,
    list_fact,
    lists_all,
    own_items,
    subject_of,
    without,
)
from twotier.models.claims import AnyClaim, FactClaim, Items, MemoryClaim, Statement, StoredClaim


@dataclass
class Removal:
    """Rows of claims. A value may be both `stating` and `shortened`."""

    stating: set[int] = field(default_factory=set)
    """They say what is removed, and so do their sources. Those that are not shortened go."""
    shortened: dict[int, FactClaim] = field(default_factory=dict)
    """What is left of each value that listed it."""
    lost: dict[str, ItemSet] = field(default_factory=dict)
    """The items or plain values that go, by key."""

    @property
    def whole(self) -> set[int]:
        return self.stating - self.shortened.keys()


def said_since_deleted(claims: list[AnyClaim], deleted_at: Mapping[bytes, int]) -> list[AnyClaim]:
    """A deleted claim, known by its digest, is learned again only from what is said afterwards."""
    return [
        replace(claim, statements=later)
        for claim in claims
        if (later := [s for s in claim.statements if s.seq > deleted_at.get(claim.digest, 0)])
    ]


def taken_with(
    claims: Collection[StoredClaim],
    rows: Collection[int],
    items: Mapping[str, Sequence[str]] | None = None,
) -> Removal:
    """What goes with some claims, and with some `items` of lists, by key. Takes whole topics.

    A memory takes its earlier wordings, and the value or the items that these are linked to.
    A value or an item takes the memories that are linked to it.
    """
    by_row = {claim.row: claim for claim in claims}
    going = _with_wordings(by_row, rows)
    named = defaultdict(ItemSet, {key: ItemSet(listed) for key, listed in (items or {}).items()})
    for value in (by_row[row] for row in going if by_row[row].kind == "fact"):
        named[value.topic] |= ItemSet(items_of(value))
    lost = defaultdict(ItemSet, {key: ItemSet(listed) for key, listed in named.items()})
    removal = Removal(set(going), lost=lost)
    for memory in claims:
        if fact := by_row.get(memory.fact_row or 0):
            if memory.row in going:
                lost[fact.topic] |= ItemSet(subject_of(memory, fact))
            elif _is_about(memory, fact, named[fact.topic]):
                removal.stating.add(memory.row)
    for key, listed in lost.items():
        _take_items(_values(claims, key), listed, removal)
    removal.stating = _with_wordings(by_row, removal.stating)
    return removal


def _with_wordings(by_row: Mapping[int, StoredClaim], rows: Collection[int]) -> set[int]:
    names = {by_row[row].name for row in rows}
    return {*rows, *(claim.row for claim in by_row.values() if claim.wording_of in names)}


def _is_about(memory: StoredClaim, fact: StoredClaim, named: ItemSet) -> bool:
    """If it is in doubt which items a memory is about, it takes all of them."""
    if subject := subject_of(memory, fact):
        return bool(among(subject, named))
    return bool(items_of(fact)) and not without(items_of(fact), named)


def hidden_with(
    claims: Collection[StoredClaim],
    rows: Collection[int],
    items: Mapping[str, Sequence[str]] | None,
    request: Statement,
) -> Removal:
    """A request reaches what was said before it, and the later lists that only carry that along."""
    earlier = {c.row: c for c in claims if c.stated <= (request.said_at, request.seq)}
    removal = taken_with(earlier.values(), earlier.keys() & rows, items)
    for key, lost in removal.lost.items():
        later = [value for value in _values(claims, key) if value.row not in earlier]
        removal.shortened |= _without_carried(later, lost)
    return removal


def _take_items(values: list[StoredClaim], lost: ItemSet, removal: Removal) -> None:
    before: Items = ()
    for value in values:
        if among(items_of(value), lost):
            own = own_items(value)
            if among(own, lost):
                removal.stating.add(value.row)
            # A value that took an item out stays, if only as unset, or that item would return.
            took_out = len(before) > 1 and not lists_all(items_of(value), without(before, lost))
            if took_out or not own or without(own, lost):
                removal.shortened[value.row] = _shortened(value, lost)
        before = items_of(value)


def carried_from(claims: Collection[StoredClaim], gone: Collection[int]) -> dict[int, FactClaim]:
    """With [nuts] gone, a later [nuts, shellfish] that only carried it along loses it too."""
    gone = set(gone)
    shortened: dict[int, FactClaim] = {}
    for key in {claim.topic for claim in claims if claim.row in gone and claim.kind == "fact"}:
        values = _values(claims, key)
        lost = ItemSet(item for value in values if value.row in gone for item in own_items(value))
        shortened |= _without_carried([value for value in values if value.row not in gone], lost)
    return shortened


def _without_carried(values: list[StoredClaim], lost: ItemSet) -> dict[int, FactClaim]:
    """Up to the value that states an item anew."""
    stated = ItemSet()
    shortened = {}
    for value in values:
        stated |= ItemSet(own_items(value))
        if unfounded := without(among(value.carried, lost), stated):
            shortened[value.row] = _shortened(value, unfounded)
    return shortened


def _values(claims: Iterable[StoredClaim], key: str) -> list[StoredClaim]:
    values = (claim for claim in claims if (claim.kind, claim.topic) == ("fact", key))
    return sorted(values, key=lambda value: (value.stated, value.row))


def _shortened(value: StoredClaim, lost: Collection[str]) -> FactClaim:
    left = list_fact(value.topic, without(items_of(value), lost), [])
    return replace(left, carried=without(value.carried, lost), hidden_by=value.hidden_by)


def in_doubt_after(claims: Collection[StoredClaim], value: FactClaim) -> list[int]:
    """The current memories that a plain value may still bear out. The extractor has to judge."""
    values = {c.row: c for c in claims if (c.kind, c.topic) == ("fact", value.key)}
    return [
        memory.row
        for memory in claims
        if memory.replaced_by is None and (old := values.get(memory.fact_row or 0))
        if old.digest != value.digest or memory.items
        if may_list(value.value or "", memory.items or items_of(old))
    ]


def reword(
    old: StoredClaim,
    text: str,
    claims: Iterable[StoredClaim],
    said: Sequence[Statement],
    same_text: StoredClaim | None = None,
) -> MemoryClaim:
    """The new wording. Until the worker has read it, it is linked as the old one was."""
    is_new = same_text is None or same_text.row == old.row
    fact = next((claim for claim in claims if is_new and claim.row == old.fact_row), None)
    ends_at = old.ends_at if old.ends_at and old.ends_at > said[0].said_at else None
    return MemoryClaim(
        text,
        [replace(statement, ends_at=ends_at) for statement in said],
        replaces=old.row,
        restates=FactClaim(fact.topic, fact.text, []) if fact else None,
        items=old.items,
        is_instruction=old.is_instruction,
        agent=old.agent,
    )


def restated_by_wording(
    facts: Sequence[FactClaim], old_key: str | None, old_items: Items
) -> tuple[int, Items]:
    """Which of the facts that a new wording states it restates, and which items of that."""
    place = max((n for n, fact in enumerate(facts) if fact.key == old_key), default=0)
    listed = facts[place].items
    return place, (own_items(facts[place]) or among(listed, old_items)) if listed else ()


def id_after_rewording(old: StoredClaim, same_text: StoredClaim | None) -> str:
    """The id stays, unless the new text is that of another memory, which has its own."""
    return old.name if same_text is None or same_text.wording_of == old.name else same_text.name
