"""Keeps apart the users of a file that names several."""

from collections.abc import Sequence

from twotier.cli.importing.entries import Entry
from twotier.errors import InvalidInput

_NAMES_SHOWN = 5


def by_user(entries: Sequence[Entry]) -> dict[str | None, list[Entry]]:
    """None stands for the entries that name nobody."""
    groups: dict[str | None, list[Entry]] = {}
    for entry in entries:
        field = "userId" if "userId" in entry.fields else "user_id"
        user_id = entry.identifier(field)
        if not isinstance(user_id, str | None):
            raise entry.error(field, "must be a string")
        groups.setdefault(user_id or None, []).append(entry)
    return groups


def of_one_user(entries: list[Entry], wanted: str | None) -> list[Entry]:
    groups = by_user(entries)
    names = [name for name in groups if name]
    listed = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    if wanted is not None:
        if wanted not in groups:
            raise InvalidInput(f"nothing has the user_id {wanted}. It names: {listed or 'nobody'}.")
        return groups[wanted]
    if len(names) > 1:
        raise InvalidInput(
            f"it holds {len(names):,} users ({listed}). Choose one with --from-user ID, "
            "or import each under its own id with --each-user."
        )
    return entries


def of_each_user(entries: list[Entry]) -> dict[str, list[Entry]]:
    groups = by_user(entries)
    if nameless := groups.get(None):
        raise nameless[0].error("user_id", "is missing, and --each-user needs it")
    return {name: group for name, group in groups.items() if name}
