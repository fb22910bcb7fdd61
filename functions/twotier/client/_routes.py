"""Turns a method's arguments into calls of a route."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict

from twotier.client import replies
from twotier.client._errors import ApiError
from twotier.client._stream import ChatStream
from twotier.client._transport import Call, Reply, Transport
from twotier.models.basics import MAX_ITEMS
from twotier.models.ids import checked_id, to_segment


class _Page(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    next_cursor: str | None


@dataclass(frozen=True)
class Routes:
    """Calls routes as one user. An argument that is None is left to the server's default."""

    transport: Transport
    headers: Mapping[str, str] = field(repr=False)

    def get(self, reply_type: type[Reply], path: str, **query: Any) -> Reply:
        return self.transport.fetch(reply_type, Call("GET", path, self.headers, query=given(query)))

    def post(self, reply_type: type[Reply], path: str, **fields: Any) -> Reply:
        return self.send(reply_type, "POST", path, given(fields))

    def send(self, reply_type: type[Reply], method: str, path: str, body: dict[str, Any]) -> Reply:
        return self.transport.fetch(reply_type, Call(method, path, self.headers, body))

    def delete(
        self, reply_type: type[Reply], path: str, *, if_gone: Reply | None = None, **query: Any
    ) -> Reply:
        call = Call("DELETE", path, self.headers, query=query)
        return self.transport.fetch(reply_type, call, if_gone=if_gone)

    def preview(self, path: str, **query: Any) -> replies.DeletePreview:
        return self.get(replies.DeletePreview, f"{path}/delete-preview", **query)

    def stream(self, **body: Any) -> ChatStream:
        call = Call("POST", "/v1/chat/stream", self.headers, given(body))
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


def path_of(template: str, **ids: str) -> str:
    """Ids are checked here, because one such as `..` would turn the path into another route's."""
    segments = {}
    for name, value in ids.items():
        try:
            segments[name] = to_segment(checked_id(value))
        except ValueError as error:
            raise ApiError(f"{name}: {error}.", 422) from None
    return template.format(**segments)


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
