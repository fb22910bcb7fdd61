"""The store of record. Every write is atomic and safe to repeat.

Every method raises StoreUnavailable when Postgres does not answer.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol

from twotier.models.basics import Page, UserKey
from twotier.models.claims import Background, Batch, ExtractionResult
from twotier.models.memories import Counts, Memory, MemoryHistory, NewMemory, Status
from twotier.models.messages import Message, Session, Turn
from twotier.models.mirror import Append, Change, Snapshot


class Transcripts(Protocol):
    def record(self, turn: Turn, *, queued: bool = False) -> Append | None:
        """Stores what is new. None means that a delete overtook a late turn.

        A turn that was `queued` goes where it would have gone when it was received.
        """

    def ask(self, turn: Turn, replying_until: datetime) -> tuple[Append, Message | None]:
        """Records a question, and gives its stored reply or else the sole right to write one."""

    def abandon_reply(self, user: UserKey, session_id: str, message_id: str) -> None: ...

    def set_state(self, user: UserKey, session_id: str, state: dict[str, Any]) -> Append: ...


class Listings(Protocol):
    def sessions(self, user: UserKey, limit: int, cursor: str | None) -> Page[Session]: ...

    def messages(
        self, user: UserKey, session_id: str, limit: int, cursor: str | None, *, with_system: bool
    ) -> Page[Message]: ...

    def memories(
        self, user: UserKey, limit: int, cursor: str | None, *, with_history: bool
    ) -> Page[Memory]: ...

    def memory(self, user: UserKey, memory_id: str) -> MemoryHistory: ...

    def status(self, user: UserKey, embedding_model: str) -> Status: ...


class Edits(Protocol):
    """Direct writes. Each counts as a statement made now."""

    def set_fact(self, user: UserKey, key: str, value: str | None) -> Change: ...

    def add_memories(self, user: UserKey, memories: Sequence[NewMemory]) -> list[str]: ...

    def reword_memory(self, user: UserKey, memory_id: str, text: str) -> tuple[str, Change | None]:
        """Gives the memory's id, which changes only if another memory already says this."""


class Erasures(Protocol):
    """Deletes. Each takes along what was learned only from its target."""

    def delete_session(self, user: UserKey, session_id: str) -> tuple[Counts, Change]: ...

    def delete_message(
        self, user: UserKey, session_id: str, message_id: str, *, and_later: bool, with_system: bool
    ) -> tuple[Counts, Change]: ...

    def delete_memory(self, user: UserKey, memory_id: str) -> tuple[Counts, Change]: ...

    def forget(self, user: UserKey) -> Counts: ...


class Snapshots(Protocol):
    """What the mirror in Redis is built from."""

    def wake(self) -> None:
        """Starts connecting, without waiting, so that a sleeping database wakes meanwhile."""

    def read(self, user: UserKey, session_ids: Sequence[str] | None) -> Snapshot:
        """The facts, and these sessions' windows. None asks for the latest unexpired ones."""

    def stale_version(self, user: UserKey) -> int | None: ...

    def mark_stale(self, user: UserKey) -> None: ...

    def mark_fresh(self, user: UserKey, version: int) -> None:
        """Does nothing if the user was marked stale again after `version`."""


class Backlog(Protocol):
    """What the worker has yet to do."""

    def waiting(self, user: UserKey, limit: int) -> Batch:
        """Up to `limit` pending user messages, the least tried first, and one due summary."""

    def background(self, batch: Batch, embedding_model: str) -> Background: ...

    def finish(self, batch: Batch, result: ExtractionResult) -> tuple[Change | None, Append | None]:
        """Applies the result and marks the batch done, unless the batch is out of date."""

    def note_failure(self, batch: Batch, *, max_attempts: int, give_up: bool) -> int:
        """Counts an attempt, up to `max_attempts`. Gives the number of messages given up on."""

    def retry_failed(self) -> int: ...

    def users_with_work(self, embedding_model: str) -> list[UserKey]: ...

    def expire_states(self) -> None: ...
