"""A chat reply that arrives as server-sent events."""

from collections.abc import Generator
from typing import Any, Self

import httpx
from pydantic import BaseModel

from twotier.client._blocking import Blocking, blocking, run
from twotier.client._errors import ApiError, error_from_reply, no_reply, unexpected_reply
from twotier.client._network import NextEvent
from twotier.client._transport import Call, Transport, parse
from twotier.client.replies import ChatReply


class _Delta(BaseModel, defer_build=True):
    text: str


class AsyncChatStream:
    """Iterate for the text as it is written. Leaving its `async with` block early stops the model.

    The request is sent when the stream is first entered, awaited or iterated.
    """

    def __init__(self, transport: Transport, call: Call) -> None:
        self._transport = transport
        self._unsent: Call | None = call
        self._open: tuple[httpx.Response, NextEvent] | None = None
        self._first: str | None = None
        self._reply: ChatReply | None = None

    @property
    def reply(self) -> ChatReply:
        """The whole reply, once the stream has been read to its end."""
        if self._reply is not None:
            return self._reply
        if self._unsent or self._open:
            raise ApiError("The reply is not complete yet. Use `await stream.until_done()`.")
        raise ApiError("The stream was closed, or failed, before the reply was complete.")

    async def until_done(self) -> ChatReply:
        """The whole reply. Waits for whatever has not been read yet."""
        async for _ in self:
            pass
        return self.reply

    async def close(self) -> None:
        was_open, self._open, self._unsent = self._open, None, None
        if was_open:
            await self._transport.network.release(was_open[0])

    aclose = close

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        await self
        piece, self._first = self._first, None
        if piece is None and (piece := await self._next_piece()) is None:
            raise StopAsyncIteration
        return piece

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        call, self._unsent = self._unsent, None
        if call:
            # Only up to the first piece: a second try would repeat or contradict what was shown.
            self._first = await self._transport.retrying(lambda left: self._begin(call, left))
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def _begin(self, call: Call, seconds: float) -> str | None:
        response = await self._transport.open_stream(call, seconds)
        self._open = response, self._transport.network.events(response)
        return await self._next_piece()

    async def _next_piece(self) -> str | None:
        """Whatever else ends it, a failure or a cancellation too, closes the connection."""
        piece = None
        try:
            piece = await self._read(*self._open) if self._open else None
        finally:
            if piece is None:
                await self.close()
        return piece

    async def _read(self, response: httpx.Response, next_event: NextEvent) -> str | None:
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            raise unexpected_reply(response)
        try:
            while event := await next_event():
                name, data = event.event, event.data.encode()
                if name == "delta":
                    return parse(_Delta, data, response).text
                if name == "error":
                    raise error_from_reply(response, data)
                if name == "done":
                    self._reply = parse(ChatReply, data, response)
                    return None
        except httpx.RequestError as error:
            raise no_reply(response.url, error) from error
        raise ApiError("The stream ended before the reply was complete.", is_transient=True)


class ChatStream(Blocking[AsyncChatStream]):
    """Iterate for the text as it is written. Leaving its `with` block early stops the model."""

    close = blocking(AsyncChatStream.close)

    @property
    def reply(self) -> ChatReply:
        """The whole reply. Waits for whatever has not been read yet."""
        return run(self._inner.until_done())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        try:
            return run(self._inner.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
