"""Reads a request body into JSON that every store can hold, or says why not."""

import json
import math
from typing import Any, NoReturn

from twotier.errors import InvalidInput, MalformedRequest, TooLarge
from twotier.models.basics import MAX_TEXT_CHARS
from twotier.text.clean import storable

MAX_BODY_BYTES = 5 * 1024 * 1024
_MAX_DEPTH = 32
# More than the longest message can hold. Refused here, before pydantic spends a kilobyte on each.
_MAX_ITEMS = MAX_TEXT_CHARS // 2
_TOO_DEEP = f"body: is nested more than {_MAX_DEPTH} deep. Flatten it, or send that part as text."


def read_json(body: bytes, envelope_depth: int = 0) -> Any:
    """None for an empty body. The Content-Type does not matter: a bare `curl -d` works."""
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge("body: is over 5 MB. Send it in several requests.")
    if not body.strip():
        return None
    try:
        return _cleaned(json.loads(body, parse_constant=_refuse_number), depth=1 - envelope_depth)
    except RecursionError:
        raise InvalidInput(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise MalformedRequest(f"body: is not valid JSON. {error.msg} at {where}.") from None
    except UnicodeDecodeError:
        raise MalformedRequest("body: is not UTF-8. Encode it as UTF-8.") from None
    except ValueError:
        _refuse_number()


def _refuse_number(_text: str = "") -> NoReturn:
    raise MalformedRequest("body: holds a number that is too large or not finite. Send it as text.")


def _cleaned(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and not math.isfinite(value):
        _refuse_number()
    if not isinstance(value, list | dict):
        return value
    if depth > _MAX_DEPTH:
        raise InvalidInput(_TOO_DEEP)
    if len(value) > _MAX_ITEMS:
        raise TooLarge(f"body: has a list or object of over {_MAX_ITEMS:,} items. Send fewer.")
    # In place, so that a large body is never held twice.
    if isinstance(value, list):
        for position, item in enumerate(value):
            value[position] = _cleaned(item, depth + 1)
    else:
        for key in list(value):
            value[storable(key)] = _cleaned(value.pop(key), depth + 1)
    return value
