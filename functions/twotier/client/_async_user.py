"""Everything that can be done for one user or group. `User` runs this same code."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from twotier.client import replies
from twotier.client._errors import ApiError
from twotier.client._ids import Id, path_of, text_of
from twotier.client._messages import AnyMessage, Format, VendorFormat, stamped
from twotier.client._routes import Routes, given
from twotier.client._scope import (
    ChatOptions,
    ContextOptions,
    Filter,
    Keep,
    ListOptions,
    Metadata,
    RecallOptions,
    Scope,
    SessionChanges,
)
from twotier.client._stream import AsyncChatStream
from twotier.models.basics import new_id
from twotier.models.scopes import ALL_AGENTS

if TYPE_CHECKING:
    from anthropic.lib.tools import BetaAsyncFunctionTool

_SESSION = "/v1/sessions/{session_id}"
_MESSAGES = f"{_SESSION}/messages"
_MESSAGE = _MESSAGES + "/{message_id}"
_MEMORY = "/v1/memories/{memory_id}"
_FACT = "/v1/facts/{key}"
_AGENT = "/v1/agents/{agent}"
_LONGEST_POLL_SECONDS = 2


class AsyncUser:
    """Made by `AsyncClient.user` or `.group`, at no cost. Any method can raise `ApiError`."""

    def __init__(self, routes: Routes, scope: Scope, own_route: str = "/v1/me") -> None:
        self._routes, self._scope, self._own_route = routes, scope, own_route

    # A turn

    @overload
    async def context(
        self,
        session_id: Id | None = None,
        query: str | None = None,
        *,
        format: Literal["twotier"] = "twotier",
        **options: Unpack[ContextOptions],
    ) -> replies.Context: ...

    @overload
    async def context(
        self,
        session_id: Id | None = None,
        query: str | None = None,
        *,
        format: VendorFormat,
        **options: Unpack[ContextOptions],
    ) -> replies.FormattedContext: ...

    async def context(
        self,
        session_id: Id | None = None,
        query: str | None = None,
        *,
        format: Format = "twotier",
        **options: Unpack[ContextOptions],
    ) -> replies.Context | replies.FormattedContext:
        """What a model needs in order to answer `query`, the user's message. Writes nothing.

        Without `top_k`, relevance and the budget decide how much is recalled. 0 skips the search.
        With a vendor's `format`, its `messages` are dicts that the vendor's SDK takes.
        """
        body: dict[str, Any] = {"session_id": session_id, "query": query}
        body |= self._scope.search(options, ContextOptions)
        if format in ("twotier", None):
            return await self._routes.post(replies.Context, "/v1/context", **body)
        return await self._routes.post(
            replies.FormattedContext, "/v1/context", **body, format=format
        )

    async def record(
        self,
        session_id: Id,
        messages: Iterable[AnyMessage],
        *,
        format: Format = "twotier",
        keep: Keep = "all",
        replace: bool = False,
        requires: Id | None = None,
        agent: Id | None = None,
        metadata: Metadata | None = None,
    ) -> replies.Stored:
        """Stores messages, each `{"role", "content"}` or in a vendor's `format`.

        Each may have an id, name, created_at and metadata. One without an id is given a new one,
        so to resend history, give your own. With `replace` they are deliberate edits: each
        replaces the stored message of its id. `metadata` is added to the session's.
        `requires` is a message's id: unless the session has it, nothing is stored.
        """
        return await self._routes.post(
            replies.Stored,
            path_of(_MESSAGES, session_id=session_id),
            messages=[stamped(m, format, self._scope.zone, is_edit=replace) for m in messages],
            format=None if format == "twotier" else format,
            keep=keep,
            replace=replace or None,
            requires=requires,
            agent=self._scope.writer(agent),
            metadata=self._scope.metadata(metadata),
        )

    async def chat(
        self, session_id: Id, message: str, **options: Unpack[ChatOptions]
    ) -> replies.ChatReply:
        """Has the deployment's model answer, with memory, and records both sides."""
        body = self._question(session_id, message, options)
        return await self._routes.post(replies.ChatReply, "/v1/chat", **body)

    def chat_stream(
        self, session_id: Id, message: str, **options: Unpack[ChatOptions]
    ) -> AsyncChatStream:
        """Like `chat`, but gives the text as it is written. Use it with `async with`."""
        return self._routes.stream(**self._question(session_id, message, options))

    async def recall(
        self,
        query: str,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        **options: Unpack[RecallOptions],
    ) -> replies.Recalled:
        """Searches memories and messages. The best hit comes first."""
        body = {"query": query, "since": since, "until": until}
        body |= self._scope.search(options, RecallOptions)
        return await self._routes.post(replies.Recalled, "/v1/recall", **body)

    def anthropic_tools(self) -> list[BetaAsyncFunctionTool[Any]]:
        """`recall`, `remember` and `forget_memory`, for the Anthropic SDK's tool runner."""
        from twotier.client._anthropic_tools import memory_tools

        return memory_tools(self.recall, self.remember, self._delete_in_scope)

    # Sessions

    def list_sessions(self, **options: Unpack[ListOptions]) -> AsyncIterator[replies.Session]:
        """Newest first."""
        return self._routes.items(replies.Session, "/v1/sessions", **self._scope.listing(options))

    async def get_session(self, session_id: Id) -> replies.Session:
        return await self._routes.get(replies.Session, path_of(_SESSION, session_id=session_id))

    async def update_session(
        self, session_id: Id, **changes: Unpack[SessionChanges]
    ) -> replies.Session:
        """`title=None` lets the worker write the title again. `metadata` replaces the session's."""
        route = path_of(_SESSION, session_id=session_id)
        return await self._routes.send(replies.Session, "PATCH", route, dict(changes))

    def list_messages(
        self,
        session_id: Id,
        *,
        order: Literal["asc", "desc"] | None = None,
        filter: Filter | None = None,
    ) -> AsyncIterator[replies.ListedMessage]:
        """Oldest first unless `order` is "desc", each with what was learned from it."""
        route = path_of(_MESSAGES, session_id=session_id)
        wanted = self._scope.listing({"filter": filter})["filter"]
        return self._routes.items(replies.ListedMessage, route, order=order, filter=wanted)

    async def set_state(self, session_id: Id, state: Mapping[str, Any]) -> replies.State:
        """Replaces the session's scratch object, which `context` gives back."""
        route = path_of(f"{_SESSION}/state", session_id=session_id)
        return await self._routes.send(replies.State, "PUT", route, {"state": dict(state)})

    async def delete_session(self, session_id: Id) -> replies.Deleted:
        return await self._routes.delete(replies.Deleted, path_of(_SESSION, session_id=session_id))

    async def delete_message(
        self, session_id: Id, message_id: Id, *, and_later: bool = False
    ) -> replies.Deleted:
        """`and_later` also deletes what follows it, for an edit or a regenerated reply."""
        route = path_of(_MESSAGE, session_id=session_id, message_id=message_id)
        return await self._routes.delete(replies.Deleted, route, and_later=and_later)

    async def preview_delete_session(self, session_id: Id) -> replies.DeletePreview:
        return await self._routes.preview(path_of(_SESSION, session_id=session_id))

    async def preview_delete_message(
        self, session_id: Id, message_id: Id, *, and_later: bool = False
    ) -> replies.DeletePreview:
        route = path_of(_MESSAGE, session_id=session_id, message_id=message_id)
        return await self._routes.preview(route, and_later=and_later)

    # Facts and memories

    async def get_facts(self) -> replies.Facts:
        return await self._routes.get(replies.Facts, "/v1/facts")

    async def get_fact(self, key: str) -> replies.FactHistory:
        return await self._routes.get(replies.FactHistory, path_of(_FACT, key=key))

    async def set_fact(self, key: str, value: str | Sequence[str]) -> replies.Fact:
        """A string is never split. For a list, give its items."""
        return await self._routes.send(
            replies.Fact, "PUT", path_of(_FACT, key=key), {"value": value}
        )

    async def delete_fact(self, key: str, *, erase: bool = False) -> replies.Fact:
        """`erase` also removes its earlier values, from history and exports."""
        return await self._routes.delete(replies.Fact, path_of(_FACT, key=key), erase=erase)

    async def preview_delete_fact(self, key: str, *, erase: bool = False) -> replies.DeletePreview:
        return await self._routes.preview(path_of(_FACT, key=key), erase=erase)

    async def remember(
        self,
        *memories: str | Mapping[str, Any],
        agent: Id | None = None,
        metadata: Metadata | None = None,
    ) -> replies.Stored:
        """Each is a sentence, or a dict with `text`.

        A dict may also have type, pinned, said_at, ends_at, sources and metadata of its own.
        """
        objects: list[dict[str, Any]] = [
            {"text": m} if isinstance(m, str) else dict(m) for m in memories
        ]
        for memory in objects:
            memory |= given({"metadata": self._scope.metadata(metadata, memory.get("metadata"))})
        writer = self._scope.writer(agent)
        return await self._routes.post(
            replies.Stored, "/v1/memories", memories=objects, agent=writer
        )

    def list_memories(
        self, *, history: bool = False, q: str | None = None, **options: Unpack[ListOptions]
    ) -> AsyncIterator[replies.Memory]:
        """Last saved first. `history` adds those that no longer hold. `q` is words to look for."""
        scope = self._scope.listing(options)
        return self._routes.items(replies.Memory, "/v1/memories", history=history, q=q, **scope)

    async def get_memory(self, memory_id: str) -> replies.MemoryHistory:
        return await self._routes.get(replies.MemoryHistory, path_of(_MEMORY, memory_id=memory_id))

    async def edit_memory(
        self,
        memory_id: str,
        text: str | None = None,
        *,
        type: Literal["note", "instruction"] | None = None,
        pinned: bool | None = None,
        metadata: Metadata | None = None,
    ) -> replies.EditedMemory:
        """What is left out stays as it is."""
        route = path_of(_MEMORY, memory_id=memory_id)
        changes = given({"text": text, "type": type, "pinned": pinned, "metadata": metadata})
        return await self._routes.send(replies.EditedMemory, "PATCH", route, changes)

    async def delete_memory(self, memory_id: str) -> replies.Deleted:
        nothing_left = replies.Deleted(sessions=0, messages=0, memories=0, facts=0)
        route = path_of(_MEMORY, memory_id=memory_id)
        return await self._routes.delete(replies.Deleted, route, if_gone=nothing_left)

    async def preview_delete_memory(self, memory_id: str) -> replies.DeletePreview:
        return await self._routes.preview(path_of(_MEMORY, memory_id=memory_id))

    # The whole user

    async def status(self) -> replies.Status:
        return await self._routes.get(replies.Status, "/v1/me")

    async def wait_until_processed(self, timeout_seconds: float = 60) -> replies.Status:
        """Returns once `pending` is 0, or raises TimeoutError. Check `failed` in the result."""
        deadline, pause = time.monotonic() + timeout_seconds, 0.05
        while (status := await self.status()).pending:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(
                    f"{status.pending} still pending after {timeout_seconds:g} s. "
                    "Wait longer, or run `twotier doctor`."
                )
            await self._routes.transport.network.sleep(min(pause, left))
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
        return status

    def export_pages(self, **options: Unpack[ListOptions]) -> AsyncIterator[dict[str, Any]]:
        """All that is stored, as JSON objects that `import_page` takes in the same order."""
        return self._routes.pages("/v1/export", **self._scope.listing(options))

    async def import_page(self, page: Mapping[str, Any]) -> replies.Imported:
        return await self._routes.send(replies.Imported, "POST", "/v1/import", dict(page))

    async def merge(self, from_user_id: Id) -> replies.Merged:
        """Moves all of a guest's memory to this user, and forgets the guest. Safe to repeat."""
        guest = text_of("from_user_id", from_user_id)
        return await self._routes.post(replies.Merged, "/v1/merge", from_user_id=guest)

    async def delete_agent(self, agent: Id) -> replies.Deleted:
        """Removes that agent's sessions and memories."""
        return await self._routes.delete(replies.Deleted, path_of(_AGENT, agent=agent))

    async def forget(self) -> replies.Deleted:
        """Removes the whole user or group from every store, whatever this handle's scope."""
        return await self._routes.delete(replies.Deleted, self._own_route)

    def _question(self, session_id: Id, message: str, options: ChatOptions) -> dict[str, Any]:
        message_id = options.get("message_id")
        return self._scope.search(options, ChatOptions) | {
            "session_id": session_id,
            "message": message,
            "message_id": new_id() if message_id in (None, "") else message_id,
            "metadata": self._scope.metadata(options.get("metadata")),
        }

    async def _delete_in_scope(self, memory_id: str) -> replies.Deleted:
        """For a model's tool, which may delete only what its own search could have found."""
        route, wanted = path_of(_MEMORY, memory_id=memory_id), self._scope.listing({})
        memory = await self._routes.get(replies.Memory, route, filter=wanted["filter"])
        if memory.agent is not None and wanted["agent"] not in (memory.agent, ALL_AGENTS):
            raise ApiError("The memory is another agent's.", 404)
        return await self.delete_memory(memory_id)
