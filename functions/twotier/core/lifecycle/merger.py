"""Moves a guest's memory to a user. Every step is safe to repeat, so the worker can finish it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from twotier.core.lifecycle.archive import Archive
from twotier.core.lifecycle.eraser import Eraser, request_time
from twotier.core.recording.jobs import wake_worker
from twotier.core.recording.mirror import Mirror
from twotier.errors import Unavailable
from twotier.models.basics import Degraded, UserKey
from twotier.models.merges import Merged
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.merging.merges import PostgresMerges

HasTime = Callable[[], bool]


class Merger:
    def __init__(
        self,
        store: PostgresMerges,
        eraser: Eraser,
        mirror: Mirror,
        archive: Archive | None,
        queue: Queue,
    ) -> None:
        self._store = store
        self._eraser = eraser
        self._mirror = mirror
        self._archive = archive
        self._queue = queue

    def merge(self, guest: UserKey, user: UserKey) -> Merged:
        """Returns only once the user has everything, and no store has anything of the guest's."""
        try:
            if not self._run(guest, user, request_time(), may_start=True):
                raise Unavailable("There is more to move.")
            merged = self._store.outcome(guest, user)
        except Unavailable as error:
            wake_worker(self._queue, user)
            raise Unavailable(f"The merge is not finished, so send it again. {error}") from error
        missed: list[Degraded] = [] if self._show(user) else ["window", "facts"]
        return merged.model_copy(update={"degraded": missed + wake_worker(self._queue, user)})

    def finish(self, user: UserKey, has_time: HasTime) -> None:
        """The merges into this user that were cut off, while there is time."""
        for guest, _ in self._store.unfinished(user):
            self._run(guest, user, has_time, may_start=False)

    def users_with_work(self) -> list[UserKey]:
        return [user for _, user in self._store.unfinished()]

    def _run(self, guest: UserKey, user: UserKey, has_time: HasTime, *, may_start: bool) -> bool:
        """Gets at least one step further. Gives whether the merge is finished."""
        while self._follow(guest, user, has_time):
            if not (may_start or self._store.is_open(guest, user)):
                return True
            if not self._prepare(guest, user, has_time):
                return False
            step = self._store.advance(guest, user, may_start=may_start)
            if step == "ended":
                self._forget(guest)
                return True
            if step == "handed_over":
                may_start = False
                self._show(user)
            if not has_time():
                return False
        return False

    def _prepare(self, guest: UserKey, user: UserKey, has_time: HasTime) -> bool:
        """Finishes earlier merges and deletes, and moves the guest's authorship in groups."""
        earlier = self._store.in_the_way(guest, user)
        if not all(self._run(*pair, has_time, may_start=False) for pair in earlier):
            return False
        if not all(self._eraser.finish(owner, has_time) for owner in (guest, user)):
            return False
        for group in self._store.groups_of(guest):
            while self._store.move_authorship(guest, user, group):
                if not has_time():
                    return False
            if self._archive:  # its objects name their authors
                wake_worker(self._queue, group)
        return True

    def _follow(self, guest: UserKey, user: UserKey, has_time: HasTime) -> bool:
        """Has the search index, the archive and Redis follow what has been handed over."""
        while self._store.index_batch(user):
            if not has_time():
                return False
        if self._archive and not self._archive.take_over(user, has_time):
            return False
        self._mirror.repair(guest)
        return True

    def _forget(self, guest: UserKey) -> None:
        """Postgres has nothing left, but S3 may have objects that it never knew of."""
        self._mirror.repair(guest)
        if self._archive:
            self._archive.forget(guest)

    def _show(self, user: UserKey) -> bool:
        with suppress(Unavailable):
            self._mirror.repair(user)
            return True
        return False
