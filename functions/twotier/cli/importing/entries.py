"""An object of a file, which knows where in it it came from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from twotier.errors import InvalidInput
from twotier.models.ids import KEY_RULE
from twotier.text.clean import storable

Model = TypeVar("Model", bound=BaseModel)

_MAX_DEPTH = 32
_FIELD_DEPTH = 4  # in a request, under its body, its list and one item
_CAUSES = {
    "missing": "is required",
    "string_too_short": "is empty; fill it in, or remove the item",
    "string_pattern_mismatch": KEY_RULE,
    "extra_forbidden": "is not a known field; correct or remove it",
}


class UnknownFormat(InvalidInput):
    def __init__(self) -> None:
        super().__init__(
            "its format is unknown. These can be imported:\n"
            "  a ChatGPT or Claude export: the zip, its folder or its conversations.json\n"
            '  JSON lines of conversations: {"messages": [...]}\n'
            '  JSON lines of messages: {"session_id": "s1", "role": "user", "content": "Hi"}\n'
            "  a CSV of messages, whose header names the columns role and content\n"
            "  a JSON list of memories from mem0's SDK or CLI\n"
            "  what `twotier export` wrote"
        )


@dataclass(frozen=True)
class Entry:
    place: str
    fields: dict[str, Any]
    names: Mapping[str, str] = field(default_factory=dict)
    """What the file calls a field, where that differs."""
    user_id: str | None = None
    """Who it is sent as, with --each-user."""

    def error(self, field: str, cause: str) -> InvalidInput:
        return InvalidInput(f"{self.place}: {self.names.get(field, field)}: {cause}.")

    def first_of(self, *fields: str) -> str:
        """The first of these spellings that has a value, or else the first."""
        return next((f for f in fields if self.fields.get(f) not in (None, "")), fields[0])

    def validated(self, model: type[Model], fields: Mapping[str, Any], **names: str) -> Model:
        """`names` gives the entry's field for the model's, where that differs."""
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
        steps = [names.get(str(s), str(s)) for s in problem["loc"] if s not in ("string", "parts")]
        raise self.error(".".join(steps), _cause(problem))

    def identifier(self, field: str) -> Any:
        """Databases number their rows."""
        value = self.fields.get(field)
        return str(value) if type(value) is int else value


def as_stored(entry: Entry, field: str, value: Any, depth: int = _FIELD_DEPTH) -> Any:
    """The value as the server will store it, or the error that the server would give."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise entry.error(field, "holds a number that is not finite; write it as text")
    if isinstance(value, list | dict) and depth > _MAX_DEPTH:
        raise entry.error(field, "is nested too deep; flatten it, or write it as text")
    if isinstance(value, list):
        return [as_stored(entry, field, item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {storable(k): as_stored(entry, field, v, depth + 1) for k, v in value.items()}
    return value


def _cause(problem: ErrorDetails) -> str:
    message = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    return _CAUSES.get(problem["type"], message)
