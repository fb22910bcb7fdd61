"""Records turns: Postgres, then Redis, then the queue. Without Postgres, the queue keeps them."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from twotier.core.recording.jobs import request_id, wake_worker
from twotier.core.recording.mirror import Mirror
from twotier.errors import (
    CacheUnavailable,
    Conflict,
    Forbidden,
    QueueUnavailable,
    StoreUnavailable,
    TooLarge,
    Unavailable,
)
from twotier.models.basics import MAX_STATE_BYTES, Caller, Degraded, UserKey, capped, new_id, now
from twotier.models.jobs import Job
from twotier.models.merges import Moved
from twotier.models.messages import Keep, Message, NewMessage, Turn, indexed_later, is_blank
from twotier.models.mirror import Append, Change
from twotier.models.scopes import Metadata
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.transcript.transcripts import PostgresTranscripts
    from twotier.adapters.upstash.cache import UpstashCache


def new_turn(
    caller: Caller,
    session_id: str,
    messages: Sequence[NewMessage],
    keep: Keep = "all",
    *,
    replace: bool = False,
    agent: str | None = None,
    metadata: Metadata | None = None,
) -> Turn:
    """Gives every message its id and time here, so that storing it twice stores it once."""
    received_at = now()
    stamped = []
    for position, message in enumerate(messages):
        if message.role == "system" and not caller.trusted:
            raise Forbidden(f"messages.{position}.role: system messages need the server key.")
        stamped.append(
            Message(
                id=message.id or new_id(),
                role=message.role,
                content=message.content,
                name=message.name,
                created_at=capped(message.created_at or received_at, received_at),
            )
        )
    return Turn(
        user=caller.user,
        session_id=session_id,
        messages=stamped,
        keep=keep,
        received_at=received_at,
        replace=replace,
        agent=agent,
        metadata=metadata,
        message_metadata={
            stored.id: sent.metadata
            for stored, sent in zip(stamped, messages, strict=True)
            if sent.metadata is not None
        },
        author=caller.author,
        owner_name=caller.name,
        author_name=caller.author_name,
    )


def check_state(state: dict[str, Any]) -> None:
    if len(json.dumps(state, ensure_ascii=False).encode()) > MAX_STATE_BYTES:
        raise TooLarge(f"state: is over {MAX_STATE_BYTES:,} bytes of JSON. Keep it small.")


class Recorder:
    def __init__(
        self, transcripts: PostgresTranscripts, mirror: Mirror, cache: UpstashCache, queue: Queue
    ) -> None:
        self._transcripts = transcripts
        self._mirror = mirror
        self._cache = cache
        self._queue = queue

    def record(self, turn: Turn) -> list[Degraded]:
        """Returns only once something durable has the turn. An empty reply is not kept."""
        said = [message for message in turn.messages if not is_blank(message.content)]
        if not said:
            return []
        turn = turn.model_copy(update={"messages": said})
        try:
            turn, stored = self._store(turn)
        except StoreUnavailable:
            return self.enqueue(turn)
        if stored is None:
            raise Conflict("The conversation was deleted while this reply was being written.")
        later = indexed_later(message.content for message in said)
        if isinstance(stored, Change):
            is_shown = self._mirror.apply(turn.user, stored)
            missed: list[Degraded] = [] if is_shown else ["window", "facts"]
            # What the old text taught is gone, so the new text is read at once.
            return later + missed + wake_worker(self._queue, turn.user, flush=True)
        return later + self.hand_over(turn.user, turn.session_id, self.show(turn.user, stored))

    def _store(self, turn: Turn, *, queued: bool = False) -> tuple[Turn, Append | Change | None]:
        """Also gives the turn as it was stored, which after a merge is as another user's."""
        store = self._transcripts.replace if turn.replace else self._transcripts.record
        try:
            return turn, store(turn, queued=queued)
        except Moved as moved:
            return self._store(turn.forwarded_to(moved.to), queued=queued)

    def enqueue(self, turn: Turn) -> list[Degraded]:
        """Has the turn ride in its job."""
        late = turn.model_copy(update={"began_at": turn.began_at or turn.received_at})
        try:
            self._queue.send(
                Job(user=turn.user, turn=late, flush=turn.replace, request_id=request_id.get())
            )
        except QueueUnavailable as error:
            detail = f"Postgres is not answering, and the queue could not keep the turn. {error}"
            raise Unavailable(detail) from error
        try:
            self._cache.append_unstored(late)
        except CacheUnavailable:
            return ["store", "window"]
        return ["store"]

    def store_queued(self, turn: Turn) -> None:
        """Stores a turn that rode in its job, unless it was deleted on the way."""
        if turn.messages and (stored := self._store(turn, queued=True)[0]).forwarded:
            self._mirror.restore(stored.user, stored.session_id)
            self._queue.send(Job(user=stored.user, flush=turn.replace, request_id=request_id.get()))
        self._mirror.restore(turn.user, turn.session_id)

    def index_rest(self, user: UserKey, has_time: Callable[[], bool]) -> None:
        """Indexes what large writes have left, while there is time. Another call goes on."""
        self._transcripts.index_rest(user, has_time)

    def set_state(self, user: UserKey, session_id: str, state: dict[str, Any]) -> list[Degraded]:
        check_state(state)
        try:
            degraded = self.show(user, self._transcripts.set_state(user, session_id, state))
        except Moved as moved:
            return self.set_state(moved.to.user, moved.to.session_id, state)
        return degraded and self.hand_over(user, session_id, degraded)

    def show(self, user: UserKey, append: Append) -> list[Degraded]:
        return [] if self._mirror.append(user, append) else ["window"]

    def hand_over(self, user: UserKey, session_id: str, degraded: list[Degraded]) -> list[Degraded]:
        """Wakes the worker after a write, and adds to `degraded` if that fails."""
        # The stale mark may have failed as well. An empty turn has the window rewritten anyway.
        empty = Turn(user=user, session_id=session_id, messages=[], received_at=now())
        turn = empty if "window" in degraded else None
        return degraded + wake_worker(self._queue, user, turn=turn)
