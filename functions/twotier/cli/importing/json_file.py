"""Reads the objects of a JSON file: one to a line, in a list, or in a wrapper round a list."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

import ijson

from twotier.cli.importing.entries import Entry, UnknownFormat
from twotier.cli.importing.notices import Notices
from twotier.errors import InvalidInput

_START = re.compile(r"\s*(\{|\[\s*[{\]])")
_TELLING_KEY = re.compile(r'"(mapping|chat_messages|role|content|memory|messages|records)"\s*:')
_END_OF_KEY = re.compile(r'(?<=\w")(?=\s*:)')
_NOT_BLANK = re.compile(r"\S")
_WRAPPERS = ("results", "data", "memories", "conversations")
_CHUNK_CHARS = 1 << 18


def is_json(head: str) -> bool:
    return _START.match(head) is not None


def is_chat_export(head: str) -> bool:
    key = _TELLING_KEY.search(head) if head.lstrip().startswith("[") else None
    return key is not None and key[1] in ("mapping", "chat_messages")


def read_long_list(text: IO[str]) -> Iterator[Entry]:
    """Holds only a few items at a time."""
    items, count = ijson.sendable_list(), 0
    # The C backend fails on half an emoji, which chats hold wherever a text was cut.
    parser = ijson.get_backend("python").items_coro(
        items, "item", use_float=True, multiple_values=True
    )
    try:
        while chunk := text.read(_CHUNK_CHARS):
            # The parser frees what it has read only when a piece ends at the end of a string.
            for piece in filter(None, _END_OF_KEY.split(chunk, maxsplit=1)):
                parser.send(piece.encode())
            for item in items:
                count += 1
                yield _entry(f"conversation {count}", item)
            items.clear()
        parser.close()
    except (ijson.JSONError, json.JSONDecodeError):
        raise InvalidInput(
            f"conversation {count + len(items) + 1}: is not valid JSON, so the file was cut short "
            "or changed. Download the export again."
        ) from None


def read(lines: Iterator[str], notices: Notices) -> Iterator[Entry]:
    has_more_pages, is_first = False, True
    for line, document in _documents(lines):
        items, shared = document, {}
        if isinstance(document, dict) and "role" not in document:
            items = next((v for k in _WRAPPERS if isinstance(v := document.get(k), list)), None)
            shared = _from_mem0s_wrapper(document, line, notices)
            has_more_pages = bool(items and document.get("next"))
        numbered = enumerate(items, start=1) if isinstance(items, list) else [(0, document)]
        for number, item in numbered:
            if is_first and not isinstance(item, dict):
                raise UnknownFormat
            is_first = False
            place = f"item {number} of the list on line {line}" if number else f"line {line}"
            yield Entry(place, shared | _entry(place, item).fields)
    if has_more_pages:
        notices.add("mem0 has more pages than this file holds. Import those too.")


def _from_mem0s_wrapper(wrapper: dict[str, Any], line: int, notices: Notices) -> dict[str, Any]:
    """What holds for each item. mem0's CLI names the user and the agent once, outside its list."""
    match wrapper:
        case {"results": _, "relations": relations} if relations:
            notices.add("mem0's graph relations are left out.")
        case {"status": "error", "command": _, "error": error}:
            cause = f"holds an error of mem0's CLI ({error!s:.200}). List the memories again."
            raise InvalidInput(f"line {line}: {cause}")
        case {"command": "list" | "search", "data": [*items]}:
            if not any(isinstance(item, dict) and "metadata" in item for item in items):
                notices.add(
                    "mem0's CLI gave one page, without metadata. Its SDK's get_all gives that too."
                )
            return scope if isinstance(scope := wrapper.get("scope"), dict) else {}
    return {}


def _entry(place: str, item: Any) -> Entry:
    if not isinstance(item, dict):
        raise InvalidInput(f"{place}: must be a JSON object, in braces.")
    return Entry(place, item)


def _documents(lines: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """Each JSON value and its first line. Only one that spans lines has the rest read at once."""
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            document = json.loads(line)
        except (RecursionError, ValueError):
            yield from _spanning_lines("\n" * (number - 1) + line + "".join(lines))
            return
        yield number, document


def _spanning_lines(text: str) -> Iterator[tuple[int, Any]]:
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _not_json(error, start, line) from None
        except (RecursionError, ValueError):
            raise InvalidInput(f"line {line}: is nested too deep, or has a huge number.") from None
        yield line, document


def _not_json(error: json.JSONDecodeError, start: int, line: int) -> InvalidInput:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    # A line that lacks its closing brace is noticed only at the start of the next.
    if error.lineno > line and "\n" not in error.doc[start : error.pos].strip():
        return InvalidInput(f"line {line}: is not valid JSON: it is cut short. {cause} at its end.")
    return InvalidInput(f"line {error.lineno}: is not valid JSON. {cause} at column {error.colno}.")
