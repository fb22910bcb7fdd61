"""Direct changes to what is remembered: edits, deletes and forget."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from twotier.core.lifecycle.archive import Archive
from twotier.core.recording.jobs import wake_worker
from twotier.core.recording.mirror import Mirror
from twotier.errors import StoreUnavailable, Unavailable
from twotier.models.basics import Caller, Degraded, UserKey
from twotier.models.memories import Counts, EditRequest, NewMemory
from twotier.models.mirror import Change
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.lifecycle.erasures import PostgresErasures
    from twotier.adapters.postgres.memory.edits import PostgresEdits


class Editor:
    def __init__(
        self,
        edits: PostgresEdits,
        erasures: PostgresErasures,
        mirror: Mirror,
        archive: Archive | None,
        queue: Queue,
    ) -> None:
        self._edits = edits
        self._erasures = erasures
        self._mirror = mirror
        self._archive = archive
        self._queue = queue

    def set_fact(self, user: UserKey, key: str, value: str | None) -> list[Degraded]:
        """None unsets it."""
        with self._unconfirmed(user):
            change = self._edits.set_fact(user, key, value)
        if self._mirror.apply(user, change):
            return []
        return ["facts", *wake_worker(self._queue, user)]

    def add_memories(
        self, user: UserKey, memories: Sequence[NewMemory]
    ) -> tuple[list[str], list[Degraded]]:
        return self._edits.add_memories(user, memories), wake_worker(self._queue, user)

    def edit_memory(self, user: UserKey, memory_id: str, edit: EditRequest) -> str:
        with self._unconfirmed(user):
            memory_id, change = self._edits.edit_memory(user, memory_id, edit)
        if change:
            self._mirror.apply(user, change)
        wake_worker(self._queue, user)
        return memory_id

    def delete_session(self, user: UserKey, session_id: str) -> tuple[Counts, list[Degraded]]:
        with self._unconfirmed(user):
            return self._deleted(user, *self._erasures.delete_session(user, session_id))

    def delete_message(
        self, caller: Caller, session_id: str, message_id: str, *, and_later: bool
    ) -> tuple[Counts, list[Degraded]]:
        with self._unconfirmed(caller.user):
            counts, change = self._erasures.delete_message(
                caller.user, session_id, message_id, and_later=and_later, with_system=caller.trusted
            )
        return self._deleted(caller.user, counts, change)

    def delete_memory(self, user: UserKey, memory_id: str) -> tuple[Counts, list[Degraded]]:
        with self._unconfirmed(user):
            return self._deleted(user, *self._erasures.delete_memory(user, memory_id))

    def forget(self, user: UserKey) -> Counts:
        """Returns only once nothing is left in any store."""
        try:
            counts = self._erasures.forget(user)
            self._mirror.repair(user)
            if self._archive:
                self._archive.forget(user)
        except Unavailable as error:
            wake_worker(self._queue, user)
            raise Unavailable(f"Forget is not finished, so send it again. {error}") from error
        return counts

    @contextmanager
    def _unconfirmed(self, user: UserKey) -> Iterator[None]:
        """A write that seemed to fail may have been committed. Then the worker must mirror it."""
        try:
            yield
        except StoreUnavailable:
            wake_worker(self._queue, user)
            raise

    def _deleted(
        self, user: UserKey, counts: Counts, change: Change
    ) -> tuple[Counts, list[Degraded]]:
        missed: list[Degraded] = [] if self._mirror.apply(user, change) else ["window", "facts"]
        try:
            if self._archive:
                self._archive.follow_deletes(user)
        except Unavailable:
            missed.append("archive")
        # The worker makes good what was missed, and rewrites the summaries that were dropped.
        return counts, missed + wake_worker(self._queue, user, flush=True)
