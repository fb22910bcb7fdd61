"""Makes the copies of an app's messages that are sent to be recorded."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from twotier.client._errors import ApiError
from twotier.models.basics import new_id

VendorFormat = Literal["openai", "openai-responses", "anthropic", "bedrock"]
Format = Literal["twotier"] | VendorFormat
AnyMessage = Mapping[str, Any] | BaseModel

# The OpenAI Agents SDK gives this id to every item of a model that has no ids of its own.
_PLACEHOLDER_ID = "__fake_id__"
# So much of it is enough for the server to know a file.
_DATA_URL = re.compile(r"(data:[\w.+/-]+;base64,[A-Za-z0-9+/]{64})[A-Za-z0-9+/=]*")


def stamped(
    message: AnyMessage, format: Format, zone: ZoneInfo | None, *, is_edit: bool
) -> dict[str, Any]:
    """The id makes a retry safe. The offset tells the extractor which day "yesterday" was."""
    if not isinstance(message, Mapping | BaseModel):
        raise ApiError(
            "messages: give a list, in which each is a dict or an object of a vendor's SDK, "
            f"not a {type(message).__name__}.",
            422,
        )
    copy: dict[str, Any] = dict(message) if format == "twotier" else _plain(message)
    has_id = copy.get("id") not in (None, _PLACEHOLDER_ID)
    if not has_id:
        copy["id"] = new_id()
    # An edit that gives no time keeps that of the message it replaces.
    if zone and copy.get("created_at") is None and not (is_edit and has_id):
        copy["created_at"] = datetime.now(zone)
    return copy


def _plain(value: Any) -> Any:
    """An SDK's objects may be anywhere, as in `{"role": "assistant", "content": reply.content}`.

    Files are left out. The server keeps only a placeholder, and one photo can fill a request.
    """
    match value:
        case BaseModel():
            fields = value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
            return _plain(fields)
        case {"type": "base64", "media_type": str(), "data": _}:
            return {**value, "data": ""}
        case Mapping():
            return {name: _plain(item) for name, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case bytes() | bytearray():
            return ""
        case str() if inline := _DATA_URL.fullmatch(value):
            return inline[1]
    return value
