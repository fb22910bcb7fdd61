"""Everything that can be done for one user."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict

from twotier.client import replies
from twotier.client._errors import ApiError
from twotier.client._stream import ChatStream
from twotier.client._transport import Call, Reply, Transport
from twotier.models.basics import MAX_ITEMS, is_id, new_id

if TYPE_CHECKING:
    from anthropic.lib.tools import BetaFunctionTool

_SESSION = "/v1/sessions/{session_id}"
_MESSAGES = f"{_SESSION}/messages"
_MEMORY = "/v1/memories/{memory_id}"
_FACT = "/v1/facts/{key}"
_LONGEST_POLL_SECONDS = 2

_Kinds = Sequence[Literal["memory", "message"]]


class _ChatOptions(TypedDict, total=False):
    message_id: str | None
    system: str | None
    context_tokens: int | None
    top_k: int | None
    kinds: _Kinds | None
    include_context: bool


class User:
    """Made by `Client.user`, at no cost. Any method can raise `ApiError`."""

    def __init__(
        self, transport: Transport, headers: Mapping[str, str], zone: ZoneInfo | None
    ) -> None:
        self._routes = _Routes(transport, headers)
        self._zone = zone
        self._timezone = zone.key if zone else None

    # A turn

    def context(
        self,
        session_id: str | None = None,
        query: str | None = None,
        *,
        max_tokens: int | None = None,
        top_k: int | None = None,
        kinds: _Kinds | None = None,
    ) -> replies.Context:
        """What a model needs in order to answer `query`, the user's message. Writes nothing.

        Without `top_k`, relevance and the budget decide how much is recalled. 0 skips the search.
        """
        body = {"session_id": session_id, "query": query, "timezone": self._timezone}
        limits = {"max_tokens": max_tokens, "top_k": top_k, "kinds": kinds}
        return self._routes.post(replies.Context, "/v1/context", **body, **limits)

    def record(
        self,
        session_id: str,
        messages: Iterable[Mapping[str, Any]],
        *,
        keep: Literal["all", "transcript"] = "all",
    ) -> replies.Stored:
        """Stores messages, each `{"role", "content"}` with an optional id, name and created_at.

        One without an id is given a new one. To resend history, give your own.
        """
        route = _path(_MESSAGES, session_id=session_id)
        stamped = [self._stamped(message) for message in messages]
        return self._routes.post(replies.Stored, route, messages=stamped, keep=keep)

    def chat(
        self, session_id: str, message: str, **options: Unpack[_ChatOptions]
    ) -> replies.ChatReply:
        """Has the deployment's model answer, with memory, and records both sides."""
        body = self._question(session_id, message, options)
        return self._routes.post(replies.ChatReply, "/v1/chat", **body)

    def chat_stream(
        self, session_id: str, message: str, **options: Unpack[_ChatOptions]
    ) -> ChatStream:
        """Like `chat`, but returns as soon as the first of the text has arrived."""
        return self._routes.stream(**self._question(session_id, message, options))

    def recall(
        self,
        query: str,
        *,
        top_k: int | None = None,
        kinds: _Kinds | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> replies.Recalled:
        """Searches memories and messages. The best hit comes first."""
        body = {"query": query, "top_k": top_k, "kinds": kinds, "since": since, "until": until}
        return self._routes.post(replies.Recalled, "/v1/recall", **body, timezone=self._timezone)

    def anthropic_tools(self) -> list[BetaFunctionTool[Any]]:
        """`recall`, `remember` and `forget_memory`, for the Anthropic SDK's tool runner."""
        from twotier.client._anthropic_tools import memory_tools

        return memory_tools(self.recall, self.remember, self.delete_memory)

    # Sessions

    def list_sessions(self) -> Iterator[replies.Session]:
        """Newest first."""
        return self._routes.items(replies.Session, "/v1/sessions")

    def list_messages(self, session_id: str) -> Iterator[replies.Message]:
        """Oldest first."""
        return self._routes.items(replies.Message, _path(_MESSAGES, session_id=session_id))

    def set_state(self, session_id: str, state: Mapping[str, Any]) -> replies.State:
        """Replaces the session's scratch object, which `context` gives back."""
        route = _path(f"{_SESSION}/state", session_id=session_id)
        return self._routes.send(replies.State, "PUT", route, {"state": dict(state)})

    def delete_session(self, session_id: str) -> replies.Deleted:
        return self._routes.delete(replies.Deleted, _path(_SESSION, session_id=session_id))

    def delete_message(
        self, session_id: str, message_id: str, *, and_later: bool = False
    ) -> replies.Deleted:
        """`and_later` also deletes what follows it, for an edit or a regenerated reply."""
        route = _path(_MESSAGES + "/{message_id}", session_id=session_id, message_id=message_id)
        return self._routes.delete(replies.Deleted, route, and_later=and_later)

    # Facts and memories

    def get_facts(self) -> replies.Facts:
        return self._routes.get(replies.Facts, "/v1/facts")

    def set_fact(self, key: str, value: str) -> replies.Fact:
        return self._routes.send(replies.Fact, "PUT", _path(_FACT, key=key), {"value": value})

    def delete_fact(self, key: str) -> replies.Fact:
        return self._routes.delete(replies.Fact, _path(_FACT, key=key))

    def remember(self, *memories: str | Mapping[str, Any]) -> replies.Stored:
        """Each is a sentence, or `{"text"}` with any of type, pinned, said_at, ends_at, sources."""
        objects = [{"text": m} if isinstance(m, str) else dict(m) for m in memories]
        return self._routes.post(replies.Stored, "/v1/memories", memories=objects)

    def list_memories(self, *, history: bool = False) -> Iterator[replies.Memory]:
        """Last saved first. `history` adds those that were replaced or have ended."""
        return self._routes.items(replies.Memory, "/v1/memories", history=history)

    def get_memory(self, memory_id: str) -> replies.MemoryHistory:
        return self._routes.get(replies.MemoryHistory, _path(_MEMORY, memory_id=memory_id))

    def edit_memory(
        self,
        memory_id: str,
        text: str | None = None,
        *,
        type: Literal["note", "instruction"] | None = None,
        pinned: bool | None = None,
    ) -> replies.MemoryHistory:
        """What is left out stays as it is."""
        route = _path(_MEMORY, memory_id=memory_id)
        changes = _given({"text": text, "type": type, "pinned": pinned})
        return self._routes.send(replies.MemoryHistory, "PATCH", route, changes)

    def delete_memory(self, memory_id: str) -> replies.Deleted:
        nothing_left = replies.Deleted(sessions=0, messages=0, memories=0, facts=0)
        route = _path(_MEMORY, memory_id=memory_id)
        return self._routes.delete(replies.Deleted, route, if_gone=nothing_left)

    # The whole user

    def status(self) -> replies.Status:
        return self._routes.get(replies.Status, "/v1/me")

    def wait_until_processed(self, timeout_seconds: float = 60) -> replies.Status:
        """Returns once `pending` is 0, or raises TimeoutError. Check `failed` in the result."""
        deadline, pause = time.monotonic() + timeout_seconds, 0.05
        while (status := self.status()).pending:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(
                    f"{status.pending} still pending after {timeout_seconds:g} s. "
                    "Wait longer, or run `twotier doctor`."
                )
            time.sleep(min(pause, left))
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
        return status

    def export_pages(self) -> Iterator[dict[str, Any]]:
        """All that is stored, as JSON objects that `import_page` takes in the same order."""
        return self._routes.pages("/v1/export")

    def import_page(self, page: Mapping[str, Any]) -> replies.Imported:
        return self._routes.send(replies.Imported, "POST", "/v1/import", dict(page))

    def forget(self) -> replies.Deleted:
        """Removes the user from every store."""
        return self._routes.delete(replies.Deleted, "/v1/me")

    def _stamped(self, message: Mapping[str, Any]) -> dict[str, Any]:
        """The id makes a retry safe. The offset tells the extractor which day "yesterday" was."""
        stamped = dict(message)
        if stamped.get("id") is None:
            stamped["id"] = new_id()
        if self._zone and stamped.get("created_at") is None:
            stamped["created_at"] = datetime.now(self._zone)
        return stamped

    def _question(self, session_id: str, message: str, options: _ChatOptions) -> dict[str, Any]:
        question = {"session_id": session_id, "message": message, "timezone": self._timezone}
        return {**question, **options, "message_id": options.get("message_id") or new_id()}


class _Page(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    next_cursor: str | None


@dataclass(frozen=True)
class _Routes:
    """Calls routes as one user. An argument that is None is left to the server's default."""

    transport: Transport
    headers: Mapping[str, str] = field(repr=False)

    def get(self, reply_type: type[Reply], path: str, **query: Any) -> Reply:
        return self.transport.fetch(
            reply_type, Call("GET", path, self.headers, query=_given(query))
        )

    def post(self, reply_type: type[Reply], path: str, **fields: Any) -> Reply:
        return self.send(reply_type, "POST", path, _given(fields))

    def send(self, reply_type: type[Reply], method: str, path: str, body: dict[str, Any]) -> Reply:
        return self.transport.fetch(reply_type, Call(method, path, self.headers, body))

    def delete(
        self, reply_type: type[Reply], path: str, *, if_gone: Reply | None = None, **query: Any
    ) -> Reply:
        call = Call("DELETE", path, self.headers, query=query)
        return self.transport.fetch(reply_type, call, if_gone=if_gone)

    def stream(self, **body: Any) -> ChatStream:
        call = Call("POST", "/v1/chat/stream", self.headers, _given(body))
        return ChatStream(self.transport, call)

    def pages(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        cursor = None
        while True:
            page = self.get(_Page, path, cursor=cursor, **query)
            yield {**(page.model_extra or {}), "next_cursor": page.next_cursor}
            if (cursor := page.next_cursor) is None:
                return

    def items(self, reply_type: type[Reply], path: str, **query: Any) -> Iterator[Reply]:
        """A list's items are under the last word of its path."""
        for page in self.pages(path, limit=MAX_ITEMS, **query):
            yield from map(reply_type.model_validate, page[path.rpartition("/")[2]])


def _path(template: str, **ids: str) -> str:
    """Ids are checked here, because one such as `..` would turn the path into another route's."""
    for name, value in ids.items():
        if not is_id(value):
            rule = "must be 1 to 128 of A-Z a-z 0-9 _ - . : and must not start with a dot"
            raise ApiError(f"{name}: {rule}.", 422)
    return template.format(**ids)


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
