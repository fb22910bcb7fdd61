"""Reads a file of JSON into objects that know where in it they came from, and whose they are."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from twotier.errors import InvalidInput
from twotier.models.basics import Time
from twotier.models.ids import KEY_RULE
from twotier.text.clean import storable

Model = TypeVar("Model", bound=BaseModel)

_NOT_BLANK = re.compile(r"\S")
_NAMES_SHOWN = 5
_MAX_DEPTH = 32
_FIELD_DEPTH = 4  # in a request, under its body, its list and one item
_UNIX_TIME = TypeAdapter(Time)  # tells seconds from milliseconds
_EARLIEST_UNIX_SECONDS = 100_000_000  # 1973. Anything less is more likely a count.
_CAUSES = {
    "missing": "is required",
    "string_too_short": "is empty; fill it in, or remove the item",
    "string_pattern_mismatch": KEY_RULE,
    "extra_forbidden": "is not a known field; correct or remove it",
}


@dataclass(frozen=True)
class Entry:
    place: str
    fields: dict[str, Any]

    def error(self, field: str, cause: str) -> InvalidInput:
        return InvalidInput(f"{self.place}: {field}: {cause}.")

    def validated(self, model: type[Model], fields: Mapping[str, Any], **names: str) -> Model:
        """`names` gives what the file calls a field, where that differs."""
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
        steps = [names.get(str(s), str(s)) for s in problem["loc"] if s not in ("string", "parts")]
        raise self.error(".".join(steps), _cause(problem))

    def written_time(self, field: str) -> datetime | None:
        value = self.fields.get(field)
        try:
            if value in (None, ""):
                return None
            if isinstance(value, str) and not (value.isdigit() and len(value) > len("YYYYMMDD")):
                return datetime.fromisoformat(value.strip().upper())
            if isinstance(value, str | int | float) and float(value) >= _EARLIEST_UNIX_SECONDS:
                return _UNIX_TIME.validate_python(value).astimezone(UTC)
        except (ValueError, OverflowError):
            pass
        cause = f"{value!r:.40} is not a time; write it as 2025-03-10T09:00:00Z, or in Unix seconds"
        raise self.error(field, cause)

    def time(self, field: str, zone: tzinfo | None) -> datetime | None:
        moment = self.written_time(field)
        if moment is None or moment.tzinfo:
            return moment
        if zone is None:
            fix = "say where it was with --timezone, as in --timezone UTC"
            raise self.error(field, f"{self.fields[field]} has no UTC offset; {fix}")
        return moment.replace(tzinfo=zone)

    def identifier(self, field: str) -> Any:
        """Databases number their rows."""
        value = self.fields.get(field)
        return str(value) if type(value) is int else value


def read_documents(data: bytes) -> list[tuple[int, Any]]:
    """Each JSON value and its first line: one to a line, or one over many, it makes no odds."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line}: is not UTF-8. Save the file as UTF-8 text.") from None
    decoder, documents = json.JSONDecoder(), []
    line, start, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _not_json(error, start, line) from None
        except (RecursionError, ValueError):
            raise InvalidInput(f"line {line}: is nested too deep, or has a huge number.") from None
        documents.append((line, document))
    return documents


def entries_of(line: int, document: Any) -> Iterator[Entry]:
    """The object itself, or those in its list."""
    items = document.get("results") if isinstance(document, dict) else document
    numbered = enumerate(items, start=1) if isinstance(items, list) else [(0, document)]
    for number, item in numbered:
        place = f"item {number} of the list on line {line}" if number else f"line {line}"
        if not isinstance(item, dict):
            raise InvalidInput(f"{place}: must be a JSON object, in braces.")
        yield Entry(place, item)


def _by_user(entries: Sequence[Entry]) -> dict[str | None, list[Entry]]:
    """None stands for the entries that name nobody."""
    groups: dict[str | None, list[Entry]] = {}
    for entry in entries:
        field = "userId" if "userId" in entry.fields else "user_id"
        user_id = entry.identifier(field)
        if not isinstance(user_id, str | None):
            raise entry.error(field, "must be a string")
        groups.setdefault(user_id or None, []).append(entry)
    return groups


def of_one_user(entries: list[Entry], wanted: str | None) -> list[Entry]:
    groups = _by_user(entries)
    names = [name for name in groups if name]
    listed = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    if wanted is not None:
        if wanted not in groups:
            raise InvalidInput(f"nothing has the user_id {wanted}. It names: {listed or 'nobody'}.")
        return groups[wanted]
    if len(names) > 1:
        raise InvalidInput(
            f"it holds {len(names):,} users ({listed}). Choose one with --from-user ID, "
            "or import each under its own id with --each-user."
        )
    return entries


def of_each_user(entries: list[Entry]) -> dict[str, list[Entry]]:
    groups = _by_user(entries)
    if nameless := groups.get(None):
        raise nameless[0].error("user_id", "is missing, and --each-user needs it")
    return {name: group for name, group in groups.items() if name}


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


def _not_json(error: json.JSONDecodeError, start: int, line: int) -> InvalidInput:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    # A line that lacks its closing brace is noticed only at the start of the next.
    if error.lineno > line and "\n" not in error.doc[start : error.pos].strip():
        return InvalidInput(f"line {line}: is not valid JSON: it is cut short. {cause} at its end.")
    return InvalidInput(f"line {error.lineno}: is not valid JSON. {cause} at column {error.colno}.")


def _cause(problem: ErrorDetails) -> str:
    message = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    return _CAUSES.get(problem["type"], message)
