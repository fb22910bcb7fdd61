"""`AsyncUser`'s methods as plain calls. Their parameters, types and docstrings come from there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from twotier.client import replies
from twotier.client._async_user import AsyncUser
from twotier.client._blocking import Blocking, blocking, iterating, run
from twotier.client._ids import Id
from twotier.client._messages import Format, VendorFormat
from twotier.client._scope import ChatOptions, ContextOptions
from twotier.client._stream import ChatStream

if TYPE_CHECKING:
    from anthropic.lib.tools import BetaFunctionTool


class User(Blocking[AsyncUser]):
    """Made by `Client.user` or `.group`, at no cost. Any method can raise `ApiError`."""

    record = blocking(AsyncUser.record)
    chat = blocking(AsyncUser.chat)
    recall = blocking(AsyncUser.recall)
    list_sessions = iterating(AsyncUser.list_sessions)
    get_session = blocking(AsyncUser.get_session)
    update_session = blocking(AsyncUser.update_session)
    list_messages = iterating(AsyncUser.list_messages)
    set_state = blocking(AsyncUser.set_state)
    delete_session = blocking(AsyncUser.delete_session)
    delete_message = blocking(AsyncUser.delete_message)
    preview_delete_session = blocking(AsyncUser.preview_delete_session)
    preview_delete_message = blocking(AsyncUser.preview_delete_message)
    get_facts = blocking(AsyncUser.get_facts)
    get_fact = blocking(AsyncUser.get_fact)
    set_fact = blocking(AsyncUser.set_fact)
    delete_fact = blocking(AsyncUser.delete_fact)
    preview_delete_fact = blocking(AsyncUser.preview_delete_fact)
    remember = blocking(AsyncUser.remember)
    list_memories = iterating(AsyncUser.list_memories)
    get_memory = blocking(AsyncUser.get_memory)
    edit_memory = blocking(AsyncUser.edit_memory)
    delete_memory = blocking(AsyncUser.delete_memory)
    preview_delete_memory = blocking(AsyncUser.preview_delete_memory)
    status = blocking(AsyncUser.status)
    wait_until_processed = blocking(AsyncUser.wait_until_processed)
    export_pages = iterating(AsyncUser.export_pages)
    import_page = blocking(AsyncUser.import_page)
    merge = blocking(AsyncUser.merge)
    delete_agent = blocking(AsyncUser.delete_agent)
    forget = blocking(AsyncUser.forget)

    # Spelled out, since `blocking` cannot pass overloads on to a type checker.
    @overload
    def context(
        self,
        session_id: Id | None = None,
        query: str | None = None,
        *,
        format: Literal["twotier"] = "twotier",
        **options: Unpack[ContextOptions],
    ) -> replies.Context: ...

    @overload
    def context(
        self,
        session_id: Id | None = None,
        query: str | None = None,
        *,
        format: VendorFormat,
        **options: Unpack[ContextOptions],
    ) -> replies.FormattedContext: ...

    def context(
        self,
        session_id: Id | None = None,
        query: str | None = None,
        *,
        format: Format = "twotier",
        **options: Unpack[ContextOptions],
    ) -> object:
        """What a model needs in order to answer `query`. See `AsyncUser.context`."""
        return run(self._inner.context(session_id, query, format=format, **options))

    def chat_stream(
        self, session_id: Id, message: str, **options: Unpack[ChatOptions]
    ) -> ChatStream:
        """Like `chat`, but returns as soon as the first of the text has arrived."""
        stream = self._inner.chat_stream(session_id, message, **options)
        return ChatStream(run(stream.__aenter__()))

    def anthropic_tools(self) -> list[BetaFunctionTool[Any]]:
        """`recall`, `remember` and `forget_memory`, for the Anthropic SDK's tool runner."""
        from twotier.client._anthropic_tools import blocking_tool

        return [blocking_tool(tool) for tool in self._inner.anthropic_tools()]
