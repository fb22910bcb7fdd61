"""The ids of users and groups, as headers name them."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from twotier.errors import MalformedRequest
from twotier.models.ids import is_id

USER, GROUP = "X-User-Id", "X-Group-Id"
USER_ID_RULE = "1 to 255 characters, none of them a control character"
_GROUP_ID_RULE = "1 to 255 printable characters, with no / and no leading dot"

_PLAIN = re.compile(r"[ -~]*")
_ENCODED = re.compile(r"(?:[!-$&-~]|%[0-9A-Fa-f]{2})*")


def is_user_id(text: str) -> bool:
    return 1 <= len(text) <= 255 and not any(unicodedata.category(c) in ("Cc", "Cs") for c in text)


def is_sent(headers: Mapping[str, str], name: str) -> bool:
    return name.lower() in headers or f"{name.lower()}-encoded" in headers


def named_user(headers: Mapping[str, str]) -> str | None:
    return _named(headers, USER, is_user_id, USER_ID_RULE)


def named_group(headers: Mapping[str, str]) -> str | None:
    return _named(headers, GROUP, is_id, _GROUP_ID_RULE)


def _named(
    headers: Mapping[str, str], name: str, is_valid: Callable[[str], bool], rule: str
) -> str | None:
    """None only if neither form was sent. A bad id must never pass for no id."""
    ids = set()
    if (plain := headers.get(name.lower())) is not None:
        if not _PLAIN.fullmatch(plain):
            raise MalformedRequest(
                f"{name} takes printable ASCII only. Send any other id in {name}-Encoded, as "
                "percent-encoded UTF-8."
            )
        ids.add(plain)
    if (encoded := headers.get(f"{name.lower()}-encoded")) is not None:
        # Bytes that are not UTF-8 become surrogates, which no id may hold.
        ids.add(decoded := unquote(encoded, errors="surrogateescape"))
        if not _ENCODED.fullmatch(encoded) or re.search("[\udc80-\udcff]", decoded):
            raise MalformedRequest(f"{name}-Encoded must be percent-encoded UTF-8, as Jos%C3%A9.")
    if len(ids) > 1:
        raise MalformedRequest(f"{name} and {name}-Encoded name different ids. Send one of them.")
    if any(id_.isspace() or not is_valid(id_) for id_ in ids):
        raise MalformedRequest(f"{name} must be {rule}.")
    return next(iter(ids), None)
