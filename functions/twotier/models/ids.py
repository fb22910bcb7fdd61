"""The ids that an app chooses, how they travel in a path, and the plainer keys."""

import base64
import re
import unicodedata
from decimal import Decimal
from typing import Any
from urllib.parse import quote, unquote

MAX_ID_CHARS = 255
ID_RULE = f"must be 1 to {MAX_ID_CHARS} printable characters, with no / and no dot at the start"
KEY_PATTERN = r"^[A-Za-z0-9_:-][A-Za-z0-9_.:-]{0,127}$"
KEY_RULE = "must be 1 to 128 of A-Z a-z 0-9 _ - . : and must not start with a dot"

_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are written with them
# API Gateway decodes a path twice and cuts it at a `?`, so an id may come as base64url instead.
_BASE64 = ".b64."
_CHANGED_ON_THE_WAY = re.compile(r"[%?+]")


def is_id(text: str) -> bool:
    """Of a session, a message, an agent or a group."""
    if not 0 < len(text) <= MAX_ID_CHARS or "/" in text or text.startswith("."):
        return False
    return text.isprintable() or all(
        c in _JOINERS or unicodedata.category(c) not in _UNPRINTABLE for c in text
    )


def is_key(text: str) -> bool:
    """A fact's key, or a memory's id."""
    return re.fullmatch(KEY_PATTERN, text) is not None


def checked_id(value: Any) -> str:
    """A number is taken as its decimal text."""
    if type(value) is float:
        value = f"{Decimal(repr(value)).normalize():f}"
    elif type(value) is int:
        value = str(value)
    if not (isinstance(value, str) and is_id(value)):
        raise ValueError(ID_RULE)
    return value


def to_segment(text: str) -> str:
    """An id as a part of a path, in a form that no gateway changes."""
    if _CHANGED_ON_THE_WAY.search(text):
        return _BASE64 + base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")
    return quote(text, safe=":")


def from_segment(segment: str) -> str:
    try:
        text = unquote(segment, errors="strict")
        if text.startswith(_BASE64):
            encoded = text.removeprefix(_BASE64).rstrip("=")
            padded = encoded + "=" * (-len(encoded) % 4)
            text = base64.b64decode(padded, altchars="-_", validate=True).decode()
    except ValueError:
        raise ValueError(
            f"must be UTF-8, percent-encoded or as base64url after {_BASE64}"
        ) from None
    return checked_id(text)
