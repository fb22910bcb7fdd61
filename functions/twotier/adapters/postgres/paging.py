"""Keyset pages, bounded by count and by size."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from twotier.errors import InvalidInput
from twotier.models.basics import PAGE_BYTES, Page

T = TypeVar("T")

FIRST = (0, 0)
LAST = (2**63 - 1, 2**63 - 1)


def cursor_at(place: int, row: int) -> str:
    return f"{place:x}-{row:x}"


def position(cursor: str | None, start: tuple[int, int]) -> tuple[int, int]:
    if not cursor:
        return start
    if match := re.fullmatch(r"([0-9a-f]{1,15})-([0-9a-f]{1,15})", cursor):
        return int(match[1], 16), int(match[2], 16)
    raise InvalidInput("cursor: is not one of ours. Pass `next_cursor` back as it came.")


def paged(query: str, direction: str = "ASC", room_bytes: int = PAGE_BYTES) -> str:
    """Wraps a query whose rows have `place`, `id` and `size_bytes`. Needs %(limit)s.

    The size is capped in SQL, so that 200 large rows never travel only to be dropped.
    """
    order = f"ORDER BY place {direction}, id {direction}"
    return f"""
        SELECT * FROM (
            SELECT *, row_number() OVER w AS n, lead(true) OVER w AS has_next,
                sum(size_bytes) OVER w AS bytes_so_far
            FROM ({query} {order} LIMIT %(limit)s + 1) found WINDOW w AS ({order})
        ) counted
        WHERE n = 1 OR (n <= %(limit)s AND bytes_so_far <= {room_bytes}) {order}
    """


def page(found: Iterable[Any], to_item: Callable[[Any], T]) -> Page[T]:
    rows = list(found)
    more = rows and rows[-1].has_next
    cursor = cursor_at(rows[-1].place, rows[-1].id) if more else None
    return Page([to_item(row) for row in rows], cursor)
