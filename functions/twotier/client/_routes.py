"""Turns a method's arguments into calls of a route."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from twotier.client import replies
from twotier.client._stream import AsyncChatStream
from twotier.client._transport import Call, Reply, Transport
from twotier.models.basics import MAX_ITEMS

T = TypeVar("T")


class _Page(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    next_cursor: str | None

    def as_dict(self) -> dict[str, Any]:
        return {**(self.model_extra or {}), "next_cursor": self.next_cursor}


class _Paged(AsyncIterator[T]):
    """Not an async generator, which a running event loop would adopt, and end when it ends."""

    def __init__(
        self,
        fetch: Callable[[str | None], Awaitable[_Page]],
        items_of: Callable[[dict[str, Any]], Iterable[T]],
    ) -> None:
        self._fetch, self._items_of = fetch, items_of
        self._items: deque[T] = deque()
        self._cursor: str | None = None
        self._has_more = True

    async def __anext__(self) -> T:
        while self._has_more and not self._items:
            page = await self._fetch(self._cursor)
            self._items.extend(self._items_of(page.as_dict()))
            self._cursor, self._has_more = page.next_cursor, page.next_cursor is not None
        if not self._items:
            raise StopAsyncIteration
        return self._items.popleft()


@dataclass(frozen=True)
class Routes:
    """Calls routes as one caller. An argument that is None is left to the server's default."""

    transport: Transport
    headers: Mapping[str, str] = field(repr=False)

    async def get(self, reply_type: type[Reply], path: str, **query: Any) -> Reply:
        call = Call("GET", path, self.headers, query=given(query))
        return await self.transport.fetch(reply_type, call)

    async def post(self, reply_type: type[Reply], path: str, **fields: Any) -> Reply:
        return await self.send(reply_type, "POST", path, given(fields))

    async def send(
        self, reply_type: type[Reply], method: str, path: str, body: dict[str, Any]
    ) -> Reply:
        return await self.transport.fetch(reply_type, Call(method, path, self.headers, body))

    async def delete(
        self, reply_type: type[Reply], path: str, *, if_gone: Reply | None = None, **query: Any
    ) -> Reply:
        call = Call("DELETE", path, self.headers, query=query)
        return await self.transport.fetch(reply_type, call, if_gone=if_gone)

    async def preview(self, path: str, **query: Any) -> replies.DeletePreview:
        return await self.get(replies.DeletePreview, f"{path}/delete-preview", **query)

    def stream(self, **body: Any) -> AsyncChatStream:
        call = Call("POST", "/v1/chat/stream", self.headers, given(body))
        return AsyncChatStream(self.transport, call)

    def pages(self, path: str, **query: Any) -> AsyncIterator[dict[str, Any]]:
        return _Paged(lambda at: self.get(_Page, path, cursor=at, **query), lambda page: [page])

    def items(self, reply_type: type[Reply], path: str, **query: Any) -> AsyncIterator[Reply]:
        """A list's items are under the last word of its path."""
        return _Paged(
            lambda at: self.get(_Page, path, cursor=at, limit=MAX_ITEMS, **query),
            lambda page: map(reply_type.model_validate, page[path.rpartition("/")[2]]),
        )


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
