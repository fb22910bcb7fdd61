"""The fast tier. Every method raises CacheUnavailable when Redis does not answer."""

from typing import Protocol

from twotier.models.basics import UserKey
from twotier.models.messages import Turn
from twotier.models.mirror import Append, Mirrored, Snapshot


class Cache(Protocol):
    def read(self, user: UserKey, session_id: str | None) -> Mirrored: ...

    def append(self, user: UserKey, append: Append) -> bool:
        """False, and no change, unless the window is at the version that the append follows."""

    def append_unstored(self, turn: Turn) -> None:
        """Shows a turn that is still on its way to Postgres."""

    def write(self, user: UserKey, snapshot: Snapshot) -> None:
        """Never replaces a newer value, and never undoes a delete."""

    def purge(self, user: UserKey, version: int) -> None:
        """Removes all that is held, and refuses late writes of anything older than `version`."""
