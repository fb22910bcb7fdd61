"""Keeps the users of a file apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from twotier.cli.importing.entries import Entry
from twotier.errors import InvalidInput

_NAMES_SHOWN = 5


@dataclass
class Owners:
    from_user: str | None
    each_user: bool
    in_group: bool
    names: dict[str, None] = field(default_factory=dict)
    """The user ids met so far, in order."""

    def chosen(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            name = self._meet(entry)
            if self.each_user:
                if name is None and not self.in_group:
                    raise entry.error("user_id", "is missing, and --each-user needs it")
                yield replace(entry, user_id=name)
            elif self.from_user is None and len(self.names) > 1:
                for other in entries:
                    self._meet(other)
                raise InvalidInput(
                    f"it holds {len(self.names):,} users ({self._listed()}). Choose one with "
                    "--from-user ID, or import each under its own id with --each-user."
                )
            elif self.from_user in (None, name):
                yield entry

    def check_found(self) -> None:
        if self.from_user is not None and self.from_user not in self.names:
            named = self._listed() or "nobody"
            raise InvalidInput(f"nothing has the user_id {self.from_user}. It names: {named}.")

    def _meet(self, entry: Entry) -> str | None:
        field = entry.first_of("userId", "user_id")
        name = entry.identifier(field)
        if not isinstance(name, str | None):
            raise entry.error(field, "must be a string")
        if name:
            self.names[name] = None
        return name or None

    def _listed(self) -> str:
        names = list(self.names)
        return ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
