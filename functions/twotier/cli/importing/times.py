"""Reads a time as programs and spreadsheets write it, and never guesses between two meanings."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, cast

from dateutil import parser
from pydantic import TypeAdapter

from twotier.cli.importing.entries import Entry
from twotier.models.basics import Time

_UNIX_TIME = TypeAdapter(Time)  # tells seconds from milliseconds
_EARLIEST_UNIX_SECONDS = 100_000_000  # 1973. Anything less is more likely a count.
_UNIX_DIGITS = re.compile(r"\d{9,}(\.\d+)?")
_EXCEL_DAYS = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # 1982 to 2091
_EXCEL_DAY_ZERO = datetime.fromisoformat("1899-12-30")
# dateutil reads GMT+1 as POSIX does, as an hour behind.
_NAME_OF_OFFSET = re.compile(r"(GMT|UTC)(?=[+-])|\(.*\)$")
_FILLERS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))


@dataclass(frozen=True)
class Times:
    zone: tzinfo | None = None
    date_order: str | None = None

    def read(self, entry: Entry, field: str) -> datetime | None:
        moment = self.as_written(entry, field)
        if moment is None or moment.tzinfo:
            return moment
        if self.zone is None:
            fix = "say where it was with --timezone, as in --timezone UTC"
            raise entry.error(field, f"{entry.fields[field]} has no UTC offset; {fix}")
        return moment.replace(tzinfo=self.zone)

    def as_written(self, entry: Entry, field: str) -> datetime | None:
        if (value := entry.fields.get(field)) in (None, ""):
            return None
        meanings: set[datetime] = set()
        with suppress(ValueError, OverflowError):
            meanings = self._meanings(value.strip() if isinstance(value, str) else value)
        if len(meanings) == 1:
            return meanings.pop()
        fix = "; write it as 2025-03-10T09:00:00Z, or in Unix seconds"
        if meanings:
            fix = " until you say whether the day or the month is first: --date-order dmy or mdy"
        raise entry.error(field, f"{value!r:.40} is not a time{fix}")

    def _meanings(self, value: Any) -> set[datetime]:
        if not isinstance(value, str) or _UNIX_DIGITS.fullmatch(value):
            if isinstance(value, str | int | float) and float(value) >= _EARLIEST_UNIX_SECONDS:
                return {_UNIX_TIME.validate_python(value).astimezone(UTC)}
            return set()
        if _EXCEL_DAYS.fullmatch(value):
            seconds = round(float(value.replace(",", ".")) * 86_400)
            return {_EXCEL_DAY_ZERO + timedelta(seconds=seconds)}
        with suppress(ValueError):
            return {datetime.fromisoformat(value.upper())}
        if value.isdigit():
            return set()
        if re.match(r"\d{4}", value):
            return {_parsed(value, day_first=False)}
        if self.date_order:
            return {_parsed(value, day_first=self.date_order == "dmy")}
        if re.match(r"\d\d?\.\d\d?\.\d{4}", value):
            return {_parsed(value, day_first=True)}
        return {_parsed(value, day_first=True), _parsed(value, day_first=False)}


def _parsed(text: str, *, day_first: bool) -> datetime:
    text = _NAME_OF_OFFSET.sub("", text)
    one, other = (
        parser.parse(text, default=filler, dayfirst=day_first, tzinfos=_zone) for filler in _FILLERS
    )
    if one != other:
        raise ValueError("it lacks a part of the date")
    return cast(datetime, one)


def _zone(name: str | None, offset_seconds: int | None) -> tzinfo | None:
    if offset_seconds is None and name:
        raise ValueError("a name such as CST stands for several zones")
    return None if offset_seconds is None else timezone(timedelta(seconds=offset_seconds))
