"""Finds the days that a text names: "8 May 2023", "in June", "last week", "昨天"."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

from twotier.text.calendar_words import AMOUNTS, MONTHS, RELATIVE, SEASONS, WEEKDAYS
from twotier.text.terms import fold

Days = tuple[date, date]
"""The first day, and the day after the last."""
_Reader = Callable[[dict[str, str], date], list[Days]]

_DAY = timedelta(days=1)
_UNITS = ("day", "weekend", "week", "month", "year")
# Every rule needs one of these.
_CUES = {*"0123456789", *MONTHS, *WEEKDAYS, *SEASONS, *_UNITS, *(f"{unit}s" for unit in _UNITS)}
_CUES |= {phrase.split()[-1] for phrase in RELATIVE}


def named_days(text: str, today: date, *, years_back: int = 10) -> list[Days]:
    """Every reading of each date in `text`: 3/4/2024 gives a day in March and one in April.

    A date with no year is read in next year, in this one, and in `years_back` before it.
    """
    plain = fold(text).replace("’", "'")
    if plain.isascii() and _CUES.isdisjoint(re.findall(r"[a-z]+|\d", plain)):
        return []  # as most texts do, without trying the rules or even compiling them
    found: list[Days] = []
    years = range(today.year - years_back, today.year + 2)
    rest = re.sub(r"[\s,']+|(?<=[a-z])[-.](?=[a-z ])", " ", plain).replace("  ", " ")
    for pattern, read in _rules():
        for match in (matches := list(pattern.finditer(rest))):
            for named in _readings(match.groupdict(""), read, years):
                with suppress(ValueError, OverflowError):  # "31 February" names no day
                    found += read(named, today)
        if matches:
            rest = pattern.sub("|", rest)
    return found


def _readings(named: dict[str, str], read: _Reader, years: range) -> list[dict[str, str]]:
    if read is _absolute and not named.get("year"):
        return [named | {"year": str(year)} for year in years]
    if "either" in named:
        return [named, named | {"day": named["month"], "month": named["day"]}]
    return [named]


@cache
def _rules() -> list[tuple[re.Pattern[str], _Reader]]:
    """The most specific first, since each takes its matches out of the text."""
    month = f"(?P<month>{'|'.join(MONTHS)})"
    day = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|er|\.)?"
    year = r"(?P<year>(?:19|20)\d\d)"
    of = " (?:of |de )?"
    unit = f"(?P<unit>{'|'.join(_UNITS)})"
    season = f"(?P<season>{'|'.join(SEASONS)})"
    # Alone, "may", "march" and "2048" are seldom dates.
    during = "(?:in|during|of|since|last|this|early|mid|late|en|im|em|nel|в) "
    rules: list[tuple[str, _Reader]] = [
        (rf"{year}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:t\d\d)?", _absolute),
        (rf"(?P<either>(?P<day>\d\d?)[-/.](?P<month>\d\d?))[-/.]{year}", _absolute),
        (rf"(?:{year}[年년] ?)?(?P<month>\d\d?)[月월] ?(?:(?P<day>\d\d?)[日号일])?", _absolute),
        (rf"{day}{of}{month}{of}{year}", _absolute),
        (rf"{month} (?:the )?{day}(?: {year})?", _absolute),
        (rf"{day}{of}{month}", _absolute),
        (rf"{month}{of}{year}", _absolute),
        (rf"{year}-(?P<month>0\d|1[0-2])", _absolute),
        (rf"{season}{of}{year}", _season),
        (rf"(?:last|this|in|during|over) (?:the )?{season}", _season),
        (rf"{during}{month}", _absolute),
        (rf"(?:{during}|(?=\d{{4}}[年년])){year}", _absolute),
        (rf"(?P<amount>\d{{1,3}}|{'|'.join(AMOUNTS)}) (?:of )?{unit}s? ago", _ago),
        (rf"(?:last|past) (?P<amount>\d{{1,3}}|{'|'.join(AMOUNTS)}) (?:of )?{unit}s", _since),
        (rf"(?P<which>last|past|this|next) {unit}(?! of)", _adjacent),
        (rf"(?P<which>last|past|this|next|on) (?P<weekday>{'|'.join(WEEKDAYS)})", _weekday),
        (rf"(?P<phrase>{'|'.join(RELATIVE)})", _relative),
    ]
    # Not `\b`, which finds no edge between two Chinese words.
    edge = "[0-9a-zа-я]"
    return [(re.compile(f"(?<!{edge})(?:{rule})(?!{edge})"), read) for rule, read in rules]


def _absolute(named: dict[str, str], today: date) -> list[Days]:
    month, day = named.get("month"), named.get("day")
    first = date(int(named["year"]), MONTHS.get(month or "") or int(month or 1), int(day or 1))
    return [_period("day" if day else "month" if month else "year", 0, first)]


def _season(named: dict[str, str], today: date) -> list[Days]:
    month = SEASONS[named["season"]]
    year = int(named.get("year") or today.year - (today.month < month))
    # "Winter 2023" can be either end of that year.
    years = (year - 1, year) if named.get("year") and month == 12 else (year,)
    starts = (date(year, month, 1) for year in years)
    return [(start, _period("month", 3, start)[0]) for start in starts]


def _ago(named: dict[str, str], today: date) -> list[Days]:
    least, most = AMOUNTS.get(named["amount"]) or (int(named["amount"]),) * 2
    return [(_period(named["unit"], -most, today)[0], _period(named["unit"], -least, today)[1])]


def _since(named: dict[str, str], today: date) -> list[Days]:
    return [(first, today + _DAY) for first, _ in _ago(named, today)]


def _adjacent(named: dict[str, str], today: date) -> list[Days]:
    if named["which"] == "past":
        return _since(named | {"amount": "1"}, today)
    return [_period(named["unit"], {"last": -1, "this": 0, "next": 1}[named["which"]], today)]


def _weekday(named: dict[str, str], today: date) -> list[Days]:
    ahead = (WEEKDAYS.index(named["weekday"]) - today.weekday()) % 7
    before, after = _period("day", ahead - 7, today), _period("day", ahead, today)
    if named["which"] == "next":
        return [_period("day", ahead or 7, today)]
    return [before] if named["which"] in ("last", "past") else [before, after]


def _relative(named: dict[str, str], today: date) -> list[Days]:
    return [_period(*RELATIVE[named["phrase"]], today)]


def _period(unit: str, offset: int, today: date) -> Days:
    """The day, weekend, week, month or year that lies `offset` of them from today's."""
    if unit == "day":
        return today + offset * _DAY, today + (offset + 1) * _DAY
    if unit in ("week", "weekend"):
        monday = today + (7 * offset - today.weekday()) * _DAY
        return monday + (5 if unit == "weekend" else 0) * _DAY, monday + 7 * _DAY
    if unit == "year":
        return date(today.year + offset, 1, 1), date(today.year + offset + 1, 1, 1)
    month = 12 * today.year + today.month - 1 + offset
    return date(month // 12, month % 12 + 1, 1), date((month + 1) // 12, (month + 1) % 12 + 1, 1)
