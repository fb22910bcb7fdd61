"""Reads the rows of a CSV as the objects that a JSON file would hold."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from twotier.cli.importing.entries import Entry, UnknownFormat
from twotier.cli.importing.notices import Notices
from twotier.errors import InvalidInput

# The headings that a field goes by, the likeliest first.
HEADINGS = {
    "session_id": ("session_id", "session", "conversation_id", "thread_id", "chat_id"),
    "role": ("role", "sender", "author", "speaker"),
    "content": ("content", "text", "message", "body"),
    "created_at": ("created_at", "timestamp", "sent_at", "datetime", "date", "time"),
    "id": ("id", "message_id"),
    "name": ("name", "speaker"),
    "user_id": ("user_id",),
    "title": ("title",),
    "metadata": ("metadata",),
    "memory": ("memory",),
}
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_MAX_CELL_CHARS = 10_000_000
_NULLS = ("", "NULL", "\\N")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_WHOLE_NUMBER = re.compile(r"(\d+)\.0")  # as pandas writes a column that has gaps
_QUOTING = 'Put a cell that holds a separator or a line break in quotes, and write " in it as "".'


def read(head: str, lines: Iterator[str], notices: Notices) -> Iterator[Entry]:
    above, delimiter = _find_header(head)
    skipped = [line for line in islice(lines, above) if re.search(r"\w", line.removeprefix("sep="))]
    notices.add("The lines above the header are left out.", count=len(skipped))
    rows = _rows(lines, delimiter, above)
    place, header = next(rows)
    columns = _columns(header)
    if twice := [c for c in columns if c and columns.count(c) > 1]:
        raise InvalidInput(f"{place}: two columns are called {twice[0]}. Rename or remove one.")
    names = {column: heading.strip() for column, heading in zip(columns, header, strict=True)}
    for place, cells in rows:
        if cells == header:  # where two files were joined
            continue
        if len(cells) < len(header) and any(columns[len(cells) :]):
            notices.add("A row has fewer cells than the header. The rest count as empty.", place)
        yield _entry(Entry(place, {}, names), columns, cells)


def _find_header(head: str) -> tuple[int, str]:
    for number, line in enumerate(head.split("\n")[:_LINES_ABOVE_HEADER]):
        for delimiter in _DELIMITERS:
            columns = set(_columns(line.split(delimiter)))
            if {"role", "content"} <= columns or {"memory", "user_id"} <= columns:
                return number, delimiter
    raise UnknownFormat


def _columns(header: list[str]) -> list[str]:
    """Case, spaces and underscores in a heading make no odds."""
    columns = [heading.strip() for heading in header]
    unclaimed = {_letters(heading): n for n, heading in reversed(list(enumerate(header)))}
    for field, headings in HEADINGS.items():
        if found := next((h for h in map(_letters, headings) if h in unclaimed), None):
            columns[unclaimed.pop(found)] = field
    return columns


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _rows(lines: Iterator[str], delimiter: str, above: int) -> Iterator[tuple[str, list[str]]]:
    csv.field_size_limit(_MAX_CELL_CHARS)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"line {above + 1}"
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield place, cells
            place = f"line {above + reader.line_num + 1}"
    except csv.Error as error:
        raise InvalidInput(f"{place}: is not valid CSV: {error}. {_QUOTING}") from None


def _entry(row: Entry, columns: list[str], cells: list[str]) -> Entry:
    fields: dict[str, Any] = {}
    for number, cell in enumerate(cells):
        column = columns[number] if number < len(columns) else ""
        if column in ("content", "memory"):
            fields[column] = cell
        elif cell.strip() in _NULLS or (number == 0 and not column and cell.isdigit()):
            continue  # pandas numbers the rows, in a column with no heading
        elif not column:
            raise InvalidInput(f"{row.place}: cell {number + 1} has no heading. {_QUOTING}")
        elif column.endswith(("id", "_at")) and _ROUNDED.fullmatch(cell.strip()):
            fix = "format the column as text, and fill it in again"
            raise row.error(column, f"a spreadsheet has rounded it to {cell}; {fix}")
        elif column.endswith("id") and (whole := _WHOLE_NUMBER.fullmatch(cell.strip())):
            fields[column] = whole[1]
        else:
            fields[column] = cell.strip()
    return Entry(row.place, fields, row.names)
