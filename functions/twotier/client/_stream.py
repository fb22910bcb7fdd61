"""A chat reply that arrives as server-sent events."""

from collections.abc import Generator
from contextlib import closing
from typing import Self

import httpx
from httpx_sse import EventSource
from pydantic import BaseModel

from twotier.client._errors import ApiError, error_from_reply, no_reply, unexpected_reply
from twotier.client._transport import Call, Transport, parse
from twotier.client.replies import ChatReply

_Pieces = Generator[str | ChatReply, None, None]


class _Delta(BaseModel, defer_build=True):
    text: str


class ChatStream:
    """Iterate for the text as it is written. Leaving its `with` block early stops the model."""

    def __init__(self, transport: Transport, call: Call) -> None:
        def begin(seconds: float) -> tuple[str | ChatReply, _Pieces]:
            pieces = _pieces(transport.open_stream(call, seconds))
            return next(pieces), pieces

        # Only up to the first piece: a second try would repeat or contradict what was shown.
        first, self._rest = transport.retrying(begin)
        self._first: str | ChatReply | None = first
        self._reply: ChatReply | None = None

    @property
    def reply(self) -> ChatReply:
        """The whole reply. Waits for whatever has not been read yet."""
        for _ in self:
            pass
        if self._reply is None:
            raise ApiError("The stream was closed, or failed, before the reply was complete.")
        return self._reply

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        piece = next(self._rest) if self._first is None else self._first
        self._first = None
        if isinstance(piece, str):
            return piece
        self._reply = piece
        self.close()
        raise StopIteration

    def close(self) -> None:
        self._rest.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _pieces(response: httpx.Response) -> _Pieces:
    with closing(response):
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            raise unexpected_reply(response)
        try:
            for event in EventSource(response).iter_sse():
                name, data = event.event, event.data.encode()
                if name == "delta":
                    yield parse(_Delta, data, response).text
                elif name == "error":
                    raise error_from_reply(response, data)
                elif name == "done":
                    yield parse(ChatReply, data, response)
                    return
        except httpx.RequestError as error:
            raise no_reply(response.url, error) from error
    raise ApiError("The stream ended before the reply was complete.", is_transient=True)
