"""Facts that are lists. Items are compared whole, and a string is never split."""

from collections.abc import Iterable, Sequence

from twotier.models.claims import FactClaim, Items, Statement, StoredClaim, plain


def list_fact(key: str, items: Iterable[str], statements: list[Statement]) -> FactClaim:
    """Without blank or repeated items. With none left, it unsets the fact."""
    distinct: dict[str, str] = {}
    for item in filter(None, map(str.strip, items)):
        distinct.setdefault(plain(item), item)
    kept = tuple(distinct.values())
    return FactClaim(key, ", ".join(kept) or None, statements, items=kept or None)


def items_of(fact: FactClaim | StoredClaim) -> Items:
    """A plain value counts as one item."""
    text = fact.value if isinstance(fact, FactClaim) else fact.text
    return fact.items or (() if text is None else (text,))


def own_items(fact: FactClaim | StoredClaim) -> Items:
    """Those that it stated, and did not merely take over from the list before it."""
    return without(items_of(fact), fact.carried)


def subject_of(memory: StoredClaim, fact: StoredClaim) -> Items:
    """The items of its fact that a memory is about. None, if that is in doubt."""
    return memory.items or (own_items(fact) if len(items_of(fact)) == 1 else ())


class ItemSet(set[str]):
    """Items as they are compared. Make one of many items that several lists are searched for."""

    def __init__(self, items: Iterable[str] = ()) -> None:
        super().__init__(items if isinstance(items, ItemSet) else map(plain, items))


def among(items: Sequence[str], wanted: Iterable[str]) -> Items:
    places = {place for found in _places(items, wanted).values() for place in found}
    return tuple(item for place, item in enumerate(items) if place in places)


def without(items: Sequence[str], unwanted: Iterable[str]) -> Items:
    found = among(items, unwanted)
    return tuple(item for item in items if item not in found)


def lists_all(items: Sequence[str], wanted: Sequence[str]) -> bool:
    compared = ItemSet(wanted)
    return 0 < len(compared) == len(_places(items, compared))


def _places(items: Sequence[str], wanted: Iterable[str]) -> dict[str, range]:
    """Where a list has each item. It may also begin or end with what was one plain value."""
    compared = wanted if isinstance(wanted, ItemSet) else ItemSet(wanted)

    def find(runs: Iterable[range]) -> dict[str, range]:
        joined = ((plain(", ".join(items[run.start : run.stop])), run) for run in runs)
        return {text: run for text, run in joined if text in compared}

    end = len(items)
    found = find(range(n, n + 1) for n in range(end))
    if len(found) == len(compared):
        return found
    return find(run for n in range(2, end + 1) for run in (range(n), range(end - n, end))) | found
