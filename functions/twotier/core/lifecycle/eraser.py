"""Forget, and the batches that erase what it or a session's delete has put out of reach."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from twotier.core.lifecycle.archive import Archive
from twotier.core.lifecycle.departures import Departures
from twotier.core.recording.jobs import wake_worker
from twotier.core.recording.mirror import Mirror
from twotier.errors import Unavailable
from twotier.models.basics import UserKey, now
from twotier.models.memories import Counts
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.lifecycle.forget import PostgresForget

# A request starts no further batch after this. The function has 29 seconds.
_REQUEST_SECONDS = 18


def request_time() -> Callable[[], bool]:
    """Tells whether a request that begins now still has time for a batch."""
    deadline = time.monotonic() + _REQUEST_SECONDS
    return lambda: time.monotonic() < deadline


class Eraser:
    def __init__(
        self,
        store: PostgresForget,
        departures: Departures,
        mirror: Mirror,
        archive: Archive | None,
        queue: Queue,
    ) -> None:
        self._store = store
        self._departures = departures
        self._mirror = mirror
        self._archive = archive
        self._queue = queue

    def forget(self, user: UserKey) -> Counts:
        """Returns only once nothing is left in any store."""
        has_time = request_time()
        unrecorded: datetime | None = now()
        try:
            counts = self._store.forget(user)
            unrecorded = None
            try:
                self._mirror.repair(user)
                self._mirror.repair_guests(user)
                self._mirror.drop_unstored_by(user)
                if self._archive:
                    self._archive.forget(user)
            finally:
                is_erased = self.finish(user, has_time)
            if not is_erased:
                raise Unavailable("Their own memory is out of reach, but there is more to erase.")
        except Unavailable as error:
            wake_worker(self._queue, user, forget_at=unrecorded)
            raise Unavailable(f"Forget is not finished, so send it again. {error}") from error
        return counts

    def forget_late(self, user: UserKey, requested_at: datetime) -> None:
        """Records a forget that Postgres missed. The user's next job does the rest."""
        self._store.forget_late(user, requested_at)

    def finish(self, user: UserKey, has_time: Callable[[], bool]) -> bool:
        """Like `erase`. Groups come first, since their members can still read what is there."""
        try:
            has_left = self._departures.finish(user, has_time)
        finally:
            is_erased = self.erase(user, has_time)
        return has_left and is_erased

    def erase(self, user: UserKey, has_time: Callable[[], bool]) -> bool:
        """One batch at least. Gives whether nothing is left."""
        while self._store.erase_batch(user):
            if not has_time():
                return False
        return True

    def users_with_work(self) -> list[UserKey]:
        return self._store.users_with_detached() + self._departures.users_with_work()
