"""Messages in the vendors' own shapes, in and out. Pure functions, with one module a format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from twotier.formats import anthropic, bedrock, openai_chat, openai_responses
from twotier.formats.guessing import refuse_another_format
from twotier.formats.reading import Node, Said, as_ours
from twotier.formats.turns import Object
from twotier.models.formats import Format, VendorFormat
from twotier.models.messages import Message, text_of


@dataclass(frozen=True)
class _Vendor:
    read: Callable[[Node], Said]
    write: Callable[[Sequence[Message]], list[Object]]
    has_system_role: bool


_VENDORS: dict[VendorFormat, _Vendor] = {
    "openai": _Vendor(openai_chat.read, openai_chat.write, True),
    "openai-responses": _Vendor(openai_responses.read, openai_responses.write, True),
    # Their SDKs have a system role, but not all of their models take it.
    "anthropic": _Vendor(anthropic.read, anthropic.write, False),
    "bedrock": _Vendor(bedrock.read, bedrock.write, False),
}


@dataclass(frozen=True)
class VendorWindow:
    messages: list[Object]
    system: list[str]
    """The texts of system messages, where the vendor wants them apart."""


def read_message(format: Format, message: Any, path: str = "message") -> Any:
    """The JSON of one `NewMessage`. It is an empty reply if nothing in the message is kept.

    Raises `InvalidInput`, which calls the message `path`.
    """
    if format == "twotier":
        refuse_another_format(format, message, path)
        return message
    node = Node.of(message, path)
    refuse_another_format(format, message, path)
    return as_ours(node, _VENDORS[format].read(node))


def write_window(format: VendorFormat, messages: Sequence[Message]) -> VendorWindow:
    vendor = _VENDORS[format]
    if vendor.has_system_role:
        return VendorWindow(vendor.write(messages), [])
    return VendorWindow(
        vendor.write([message for message in messages if message.role != "system"]),
        [text_of(message.content) for message in messages if message.role == "system"],
    )
