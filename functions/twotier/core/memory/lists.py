"""Every judgement that rests on a comma or a substring. A fact may be a list: "nuts, shellfish"."""

import re
from collections.abc import Collection


def _items(value: str) -> list[str]:
    return re.split(r", *", value)


def folded_items(value: str) -> set[str]:
    return set(_items(value.casefold()))


def items_named(value: str, text: str) -> set[str]:
    return {item for item in folded_items(value) if item in text.casefold()}


def without(value: str, folded: Collection[str]) -> str:
    return ", ".join(item for item in _items(value) if item.casefold() not in folded)


def still_lists(value: str | None, earlier: str | None, *, named_in: str | None = None) -> bool:
    """Whether `value` has all the items of an earlier value, or all those that a text names."""
    if value is None or earlier is None:
        return False
    items = {i for i in _items(_lower(earlier)) if named_in is None or i in _lower(named_in)}
    return bool(items) and items <= set(_items(_lower(value)))


def spells_out(text: str, value: str) -> bool:
    return _lower(value) in _lower(text)


def _lower(text: str) -> str:
    # Letter by letter, as Postgres does it, so that "İzmir" is "izmir".
    return text.replace("İ", "i").replace("Σ", "σ").lower()
