"""`format`, as the routes that record and that give a context take it."""

from collections.abc import Callable
from typing import Annotated, Any, get_args

from pydantic import Field

from twotier.errors import IdTaken, InvalidInput
from twotier.formats import read_message, write_window
from twotier.formats.reading import has_vendors_id
from twotier.handlers.http.request import json_body, log_degraded, services
from twotier.handlers.http.routes.fields import Stored
from twotier.models.basics import MAX_ITEMS, digest
from twotier.models.formats import Format, VendorContext
from twotier.models.messages import NewMessage, Turn
from twotier.models.recall import Context, SystemParts

MessageFormat = Annotated[Format, Field(description="Whose shape `messages` have.")]


def with_our_messages(body: Any) -> Any:
    """A record request's JSON, with its messages read. Other faults are left to its model."""
    match body:
        case {"messages": [*messages]} if len(messages) <= MAX_ITEMS:
            format = body.get("format", "twotier")
            if format not in get_args(Format):
                raise InvalidInput(f"format: must be one of {', '.join(get_args(Format))}.")
            read = [read_message(format, m, f"messages.{n}") for n, m in enumerate(messages)]
            return body | {"messages": read}
    return body


def recorded(
    turn_of: Callable[[list[NewMessage]], Turn], messages: list[NewMessage], format: Format
) -> Stored:
    """Records a turn. Mocks and some compatible servers repeat ids, which the app cannot help.

    Such a message gets an id that is derived from its content, so that a resend finds it.
    """
    sent = json_body()["messages"] if format != "twotier" else []
    vendors = {n for n, message in enumerate(sent) if has_vendors_id(message)}
    while True:
        turn = turn_of(messages)
        try:
            degraded = services().recorder.record(turn)
        except IdTaken as taken:
            clash = (taken.message_id, taken.digest)
            places = {n for n in vendors if (turn.messages[n].id, turn.messages[n].digest) == clash}
            if not places:
                raise
            vendors -= places
            spare = {"id": digest(taken.message_id, taken.digest.hex()).hex()}
            messages = [
                m.model_copy(update=spare) if n in places else m for n, m in enumerate(messages)
            ]
        else:
            return Stored(ids=[m.id for m in turn.messages], degraded=log_degraded(degraded))


def in_format(format: Format, context: Context) -> Context | VendorContext:
    if format == "twotier":
        return context
    window = write_window(format, context.messages)

    def after_system_messages(memory: str) -> str:
        return "\n\n".join(filter(None, [*window.system, memory]))

    parts = context.system_parts
    changes = {
        "format": format,
        "messages": window.messages,
        "system": after_system_messages(context.system),
        "system_parts": SystemParts(
            stable=after_system_messages(parts.stable), per_turn=parts.per_turn
        ),
    }
    return VendorContext(**dict(context) | changes)
