"""Checks ids, and puts them in paths and headers."""

import re
from urllib.parse import quote
from uuid import UUID

from twotier.client._errors import ApiError
from twotier.models.ids import ID_RULE, is_id, to_segment

Id = str | int | UUID
"""A number or a UUID stands for its text."""

# A space at either end is nearly always a slip, which would start a second, empty memory.
_USER_ID = re.compile(r"(?! )[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,255}(?<! )")


def text_of(name: str, value: Id, status: int = 422) -> str:
    """Never `str` of just anything, or everyone who is not signed in would be the user "None"."""
    if isinstance(value, bool) or not isinstance(value, Id):
        kind = "None" if value is None else type(value).__name__
        raise ApiError(f"{name}: must be a string, a whole number or a UUID, not {kind}.", status)
    return value if isinstance(value, str) else str(value)


def checked(name: str, value: Id) -> str:
    if not is_id(text := text_of(name, value)):
        raise ApiError(f"{name}: {ID_RULE}.", 422)
    return text


def path_of(template: str, **ids: Id) -> str:
    """Ids are checked here, because one such as `..` would turn the path into another route's."""
    return template.format(**{name: to_segment(checked(name, ids[name])) for name in ids})


def user_header(name: str, user_id: Id) -> dict[str, str]:
    if not _USER_ID.fullmatch(text := text_of(name, user_id, 400)):
        rule = "must be 1 to 255 printable characters, with no space at either end"
        raise ApiError(f"{name}: {rule}.", 400)
    return _header("x-user-id", text)


def group_header(group_id: Id) -> dict[str, str]:
    return _header("x-group-id", checked("group_id", group_id))


def _header(name: str, text: str) -> dict[str, str]:
    """A header carries only ASCII, and loses the spaces round it."""
    if text.isascii() and text == text.strip():
        return {name: text}
    return {f"{name}-encoded": quote(text, safe="")}
