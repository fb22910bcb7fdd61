"""Everything that can be done for one user."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack
from zoneinfo import ZoneInfo

from twotier.client import replies
from twotier.client._routes import Routes, given, path_of
from twotier.client._stream import ChatStream
from twotier.client._transport import Transport
from twotier.models.basics import new_id

if TYPE_CHECKING:
    from anthropic.lib.tools import BetaFunctionTool

_SESSION = "/v1/sessions/{session_id}"
_MESSAGES = f"{_SESSION}/messages"
_MESSAGE = _MESSAGES + "/{message_id}"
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
        self._routes = Routes(transport, headers)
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
        keep: Literal["all", "transcript", "window"] = "all",
        replace: bool = False,
    ) -> replies.Stored:
        """Stores messages, each `{"role", "content"}` with an optional id, name and created_at.

        One without an id is given a new one. To resend history, give your own.
        With `replace` they are deliberate edits: each replaces the stored message of its id.
        """
        route = path_of(_MESSAGES, session_id=session_id)
        # An edit that gives no time keeps that of the message it replaces.
        stamped = [self._stamped(m, dated=not (replace and m.get("id"))) for m in messages]
        options = {"keep": keep, "replace": replace or None}
        return self._routes.post(replies.Stored, route, messages=stamped, **options)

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

    def list_messages(self, session_id: str) -> Iterator[replies.ListedMessage]:
        """Oldest first, each with what was learned from it."""
        return self._routes.items(replies.ListedMessage, path_of(_MESSAGES, session_id=session_id))

    def set_state(self, session_id: str, state: Mapping[str, Any]) -> replies.State:
        """Replaces the session's scratch object, which `context` gives back."""
        route = path_of(f"{_SESSION}/state", session_id=session_id)
        return self._routes.send(replies.State, "PUT", route, {"state": dict(state)})

    def delete_session(self, session_id: str) -> replies.Deleted:
        return self._routes.delete(replies.Deleted, path_of(_SESSION, session_id=session_id))

    def delete_message(
        self, session_id: str, message_id: str, *, and_later: bool = False
    ) -> replies.Deleted:
        """`and_later` also deletes what follows it, for an edit or a regenerated reply."""
        route = path_of(_MESSAGE, session_id=session_id, message_id=message_id)
        return self._routes.delete(replies.Deleted, route, and_later=and_later)

    def preview_delete_session(self, session_id: str) -> replies.DeletePreview:
        return self._routes.preview(path_of(_SESSION, session_id=session_id))

    def preview_delete_message(
        self, session_id: str, message_id: str, *, and_later: bool = False
    ) -> replies.DeletePreview:
        route = path_of(_MESSAGE, session_id=session_id, message_id=message_id)
        return self._routes.preview(route, and_later=and_later)

    # Facts and memories

    def get_facts(self) -> replies.Facts:
        return self._routes.get(replies.Facts, "/v1/facts")

    def get_fact(self, key: str) -> replies.FactHistory:
        return self._routes.get(replies.FactHistory, path_of(_FACT, key=key))

    def set_fact(self, key: str, value: str | Sequence[str]) -> replies.Fact:
        """A string is never split. For a list, give its items."""
        return self._routes.send(replies.Fact, "PUT", path_of(_FACT, key=key), {"value": value})

    def delete_fact(self, key: str, *, erase: bool = False) -> replies.Fact:
        """`erase` also removes its earlier values, from history and exports."""
        return self._routes.delete(replies.Fact, path_of(_FACT, key=key), erase=erase)

    def preview_delete_fact(self, key: str, *, erase: bool = False) -> replies.DeletePreview:
        return self._routes.preview(path_of(_FACT, key=key), erase=erase)

    def remember(self, *memories: str | Mapping[str, Any]) -> replies.Stored:
        """Each is a sentence, or `{"text"}` with any of type, pinned, said_at, ends_at, sources."""
        objects = [{"text": m} if isinstance(m, str) else dict(m) for m in memories]
        return self._routes.post(replies.Stored, "/v1/memories", memories=objects)

    def list_memories(
        self, *, history: bool = False, q: str | None = None
    ) -> Iterator[replies.Memory]:
        """Last saved first. `history` adds those that no longer hold. `q` is words to look for."""
        return self._routes.items(replies.Memory, "/v1/memories", history=history, q=q)

    def get_memory(self, memory_id: str) -> replies.MemoryHistory:
        return self._routes.get(replies.MemoryHistory, path_of(_MEMORY, memory_id=memory_id))

    def edit_memory(
        self,
        memory_id: str,
        text: str | None = None,
        *,
        type: Literal["note", "instruction"] | None = None,
        pinned: bool | None = None,
    ) -> replies.EditedMemory:
        """What is left out stays as it is."""
        route = path_of(_MEMORY, memory_id=memory_id)
        changes = given({"text": text, "type": type, "pinned": pinned})
        return self._routes.send(replies.EditedMemory, "PATCH", route, changes)

    def delete_memory(self, memory_id: str) -> replies.Deleted:
        nothing_left = replies.Deleted(sessions=0, messages=0, memories=0, facts=0)
        route = path_of(_MEMORY, memory_id=memory_id)
        return self._routes.delete(replies.Deleted, route, if_gone=nothing_left)

    def preview_delete_memory(self, memory_id: str) -> replies.DeletePreview:
        return self._routes.preview(path_of(_MEMORY, memory_id=memory_id))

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

    def _stamped(self, message: Mapping[str, Any], *, dated: bool) -> dict[str, Any]:
        """The id makes a retry safe. The offset tells the extractor which day "yesterday" was."""
        stamped = dict(message)
        if stamped.get("id") is None:
            stamped["id"] = new_id()
        if dated and self._zone and stamped.get("created_at") is None:
            stamped["created_at"] = datetime.now(self._zone)
        return stamped

    def _question(self, session_id: str, message: str, options: _ChatOptions) -> dict[str, Any]:
        question = {"session_id": session_id, "message": message, "timezone": self._timezone}
        return {**question, **options, "message_id": options.get("message_id") or new_id()}
