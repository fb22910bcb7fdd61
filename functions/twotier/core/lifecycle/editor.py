"""Direct changes to what is remembered: edits, deletes and forget."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from twotier.core.lifecycle.archive import Archive
from twotier.core.lifecycle.eraser import Eraser, request_time
from twotier.core.recording.jobs import wake_worker
from twotier.core.recording.mirror import Mirror
from twotier.errors import StoreUnavailable, Unavailable
from twotier.models.basics import Caller, Degraded, UserKey
from twotier.models.memories import Counts, EditRequest, NewMemory
from twotier.models.messages import indexed_later
from twotier.models.mirror import Change
from twotier.models.previews import DeletePreview
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.lifecycle.erasures import PostgresErasures
    from twotier.adapters.postgres.lifecycle.previews import Delete
    from twotier.adapters.postgres.memory.edits import PostgresEdits


class Editor:
    def __init__(
        self,
        edits: PostgresEdits,
        erasures: PostgresErasures,
        eraser: Eraser,
        mirror: Mirror,
        archive: Archive | None,
        queue: Queue,
    ) -> None:
        self._edits = edits
        self._erasures = erasures
        self._eraser = eraser
        self._mirror = mirror
        self._archive = archive
        self._queue = queue

    def set_fact(
        self, user: UserKey, key: str, value: str | None, items: Sequence[str] | None = None
    ) -> list[Degraded]:
        """With `items` it is a list. With neither, it is deleted."""
        if value is None and not items:
            return self.delete_fact(user, key)
        with self._unconfirmed(user):
            change = self._edits.set_fact(user, key, items or value)
        missed: list[Degraded] = [] if self._mirror.apply(user, change) else ["facts"]
        return missed + wake_worker(self._queue, user)

    def add_memories(
        self, caller: Caller, memories: Sequence[NewMemory], agent: str | None
    ) -> tuple[list[str], list[Degraded]]:
        user = caller.user
        ids = self._edits.add_memories(user, memories, agent)
        return ids, indexed_later(m.text for m in memories) + wake_worker(self._queue, user)

    def edit_memory(
        self, caller: Caller, memory_id: str, edit: EditRequest
    ) -> tuple[str, list[Degraded]]:
        """Gives the memory's id, which changes only if another memory already has the new text."""
        user = caller.user
        with self._unconfirmed(user):
            memory_id, change = self._edits.edit_memory(user, memory_id, edit)
        return memory_id, self._follow(user, change) if change else wake_worker(self._queue, user)

    def delete_session(self, user: UserKey, session_id: str) -> tuple[Counts, list[Degraded]]:
        return self._delete_large(user, self._erasures.session(session_id))

    def delete_agent(self, user: UserKey, agent: str) -> tuple[Counts, list[Degraded]]:
        return self._delete_large(user, self._erasures.agent(agent))

    def _delete_large(self, user: UserKey, delete: Delete) -> tuple[Counts, list[Degraded]]:
        """It is out of reach at once. What there is no time to erase is left to the worker."""
        has_time = request_time()
        counts, missed = self._delete(user, delete)
        with suppress(StoreUnavailable):
            if self._eraser.erase(user, has_time):
                return counts, missed
        return counts, list(dict.fromkeys([*missed, "store", *wake_worker(self._queue, user)]))

    def delete_message(
        self, caller: Caller, session_id: str, message_id: str, *, and_later: bool
    ) -> tuple[Counts, list[Degraded]]:
        return self._delete(caller.user, self._message(caller, session_id, message_id, and_later))

    def delete_memory(self, user: UserKey, memory_id: str) -> tuple[Counts, list[Degraded]]:
        return self._delete(user, self._erasures.memory(memory_id))

    def delete_fact(self, user: UserKey, key: str, *, erase: bool = False) -> list[Degraded]:
        """Its values stay as history, unless they are erased."""
        return self._delete(user, self._erasures.fact(key, erase=erase))[1]

    def preview_session(self, user: UserKey, session_id: str) -> DeletePreview:
        return self._erasures.preview(user, self._erasures.session(session_id))

    def preview_message(
        self, caller: Caller, session_id: str, message_id: str, *, and_later: bool
    ) -> DeletePreview:
        delete = self._message(caller, session_id, message_id, and_later)
        return self._erasures.preview(caller.user, delete, with_system=caller.trusted)

    def preview_memory(self, user: UserKey, memory_id: str) -> DeletePreview:
        return self._erasures.preview(user, self._erasures.memory(memory_id))

    def preview_fact(self, user: UserKey, key: str, *, erase: bool = False) -> DeletePreview:
        return self._erasures.preview(user, self._erasures.fact(key, erase=erase))

    def forget(self, user: UserKey) -> Counts:
        return self._eraser.forget(user)

    @contextmanager
    def _unconfirmed(self, user: UserKey) -> Iterator[None]:
        """A write that seemed to fail may have been committed. Then the worker must mirror it."""
        try:
            yield
        except StoreUnavailable:
            wake_worker(self._queue, user)
            raise

    def _message(self, caller: Caller, session_id: str, message_id: str, and_later: bool) -> Delete:
        return self._erasures.message(
            session_id, message_id, and_later=and_later, with_system=caller.trusted
        )

    def _delete(self, user: UserKey, delete: Delete) -> tuple[Counts, list[Degraded]]:
        with self._unconfirmed(user):
            deleted, change = self._erasures.apply(user, delete)
        return deleted.counts, self._follow(user, change, found=deleted.found)

    def _follow(self, user: UserKey, change: Change, *, found: bool = True) -> list[Degraded]:
        """Has the other stores follow a removal, and names those that could not."""
        missed: list[Degraded] = []
        if not self._mirror.apply(user, change):
            missed = (
                ["window", "facts"] if change.session_ids or change.missed_earlier else ["facts"]
            )
        try:
            if self._archive:
                self._archive.follow_deletes(user)
        except Unavailable:
            missed.append("archive")
        # The worker makes good what was missed, rewrites summaries, and looks for repeats.
        return missed + wake_worker(self._queue, user, flush=found) if found or missed else []
