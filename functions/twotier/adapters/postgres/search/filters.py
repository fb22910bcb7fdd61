"""A filter as a jsonpath, for `metadata @@ path`. It never takes 1 for "1" or for true."""

import json
from collections.abc import Mapping, Sequence

from twotier.models.scopes import Value


def as_jsonpath(wanted: Mapping[str, Sequence[Value]], *, or_missing: bool = False) -> str | None:
    """None for an empty filter. With `or_missing`, metadata that lacks a key passes for it."""
    conditions = []
    for key, values in wanted.items():
        member = f"$.{_literal(key)}"
        choices = [f"{member} == {_literal(value)}" for value in values]
        if or_missing:
            choices.append(f"!exists({member})")
        conditions.append(f"({' || '.join(choices)})")
    return " && ".join(conditions) or None


def _literal(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False)
