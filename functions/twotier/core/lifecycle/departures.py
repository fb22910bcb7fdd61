"""Takes a forgotten user's words out of every store of the groups that they wrote in."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from twotier.core.lifecycle.archive import Archive
from twotier.core.recording.jobs import wake_worker
from twotier.core.recording.mirror import Mirror
from twotier.errors import Unavailable
from twotier.models.basics import UserKey
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.lifecycle.forget import PostgresForget
    from twotier.adapters.postgres.lifecycle.members import PostgresMembers


class Departures:
    def __init__(
        self,
        members: PostgresMembers,
        detached: PostgresForget,
        mirror: Mirror,
        archive: Archive | None,
        queue: Queue,
    ) -> None:
        self._members = members
        self._detached = detached
        self._mirror = mirror
        self._archive = archive
        self._queue = queue

    def finish(self, user: UserKey, has_time: Callable[[], bool]) -> bool:
        """One batch at least. Gives whether nothing is left. No group holds up another."""
        failure = None
        for position, (group, before) in enumerate(self._members.departures(user)):
            try:
                if (position and not has_time()) or not self._leave(user, group, before, has_time):
                    return False
            except Unavailable as error:
                failure = error
        if failure:
            raise failure
        return True

    def users_with_work(self) -> list[UserKey]:
        return self._members.users_departing()

    def _leave(
        self, user: UserKey, group: UserKey, before: int, has_time: Callable[[], bool]
    ) -> bool:
        # Some of their words may be among the rows that another delete has yet to erase.
        while self._members.remove_batch(user, group, before) or self._detached.erase_batch(group):
            if not has_time():
                return False
        self._mirror.repair(group)
        if self._archive:
            self._archive.follow_deletes(group)
        self._members.departed(user, group, before)
        wake_worker(self._queue, group, flush=True)  # to write summaries and digests again
        return True
