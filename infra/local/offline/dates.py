"""Turns English relative times into dates, counted from the speaker's own day."""

import re
from collections.abc import Callable
from datetime import date, timedelta

from .words import NUMBER, NUMBER_WORDS, PAST_VERB, one_of

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY, _MONTH = one_of(_WEEKDAYS), one_of(_MONTHS)
_COUNT = f"(?:{NUMBER}|an?)"
_UNIT = "(?:day|week|month|year)"
_DAYS_AWAY = {
    "the day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tomorrow": 1,
    "the day after tomorrow": 2,
}
_STEPS = {"last": -1, "this": 0, "next": 1}

_RELATIVE = (
    rf"(?:(?P<day>{'|'.join(_DAYS_AWAY)})(?: (?:morning|afternoon|evening|night))?"
    rf"|(?P<ago>{_COUNT} {_UNIT})s? ago|in (?P<ahead>{_COUNT} {_UNIT})s?"
    rf"|(?<!the )(?<!my )(?P<step>last|this|next) (?P<period>weekend|week|month|year|{_WEEKDAY})"
    rf"|(?:on |(?<=until )|(?<=till )|(?<=through )|(?<=since )|(?<=by ))(?P<weekday>{_WEEKDAY}))"
    r"(?![\w'])"
)
OPENING_PHRASE = re.compile(
    rf"(?i){_RELATIVE}|(?:in|on|at|after|before|during|every|most|when I was)"
    r"(?: [\w'-]+){1,4}?(?=$| (?:I|we)\b)"
)
_PLACED = re.compile(
    r"(?i)\b(?P<preposition>(?:since|until|till|through|by|for|from|before|after|of) )?" + _RELATIVE
)
_PAST = re.compile(rf"(?i)\b(?:{PAST_VERB}|were|did|since|(?:I|we) (?:just )?\w+[^e]ed)\b")
_UNTIL = r"(?i)\b(?:until|till|through) "


def with_dates(clause: str, today: date) -> str:
    """Rewrites "I ran yesterday" as "I ran on 2024-03-09"."""
    is_past = _PAST.search(clause) is not None

    def place(found: re.Match[str]) -> str:
        phrase = _absolute(found, today, is_past)
        if phrase is None:
            return found[0]
        given = found["preposition"]
        return given + phrase.split(" ", 1)[1] if given else phrase

    return _PLACED.sub(place, clause)


def _absolute(found: re.Match[str], today: date, is_past: bool) -> str | None:
    if found["day"]:
        return _name(today + timedelta(_DAYS_AWAY[found["day"].casefold()]), "day")
    if span := found["ago"] or found["ahead"]:
        if found["ahead"] and is_past:
            return None  # "I read it in two days" is a duration.
        count, unit = span.casefold().split()
        return _name(_shift(today, _count(count) * (-1 if found["ago"] else 1), unit), unit)
    period = (found["period"] or found["weekday"]).casefold()
    step = _STEPS[(found["step"] or "this").casefold()]
    if period == "weekend":
        return f"on the weekend of {today + timedelta(5 - today.weekday() + 7 * step)}"
    if period not in _WEEKDAYS.split():
        return _name(_shift(today, step, period), period)
    ahead = (_WEEKDAYS.split().index(period) - today.weekday()) % 7
    if step < 0 or (step == 0 and is_past and ahead):
        return _name(today + timedelta(ahead - 7), "day")
    return _name(today + timedelta(ahead or 7 * step), "day")


def _count(word: str) -> int:
    words = NUMBER_WORDS.split()
    return int(word) if word.isdecimal() else words.index(word) + 1 if word in words else 1


def _shift(day: date, count: int, unit: str) -> date:
    if unit in ("day", "week"):
        return day + timedelta(count * (7 if unit == "week" else 1))
    year, month = divmod(day.year * 12 + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    first = date(min(max(year, 1), 9998), month + 1, 1)
    return min(first + timedelta(day.day - 1), _month_end(first))


def _month_end(day: date) -> date:
    return (day.replace(day=28) + timedelta(4)).replace(day=1) - timedelta(1)


def _name(day: date, unit: str) -> str:
    """No more precise than the speaker was."""
    return {
        "day": f"on {day}",
        "week": f"in the week of {day - timedelta(day.weekday())}",
        "month": f"in {_MONTHS.split()[day.month - 1].title()} {day.year}",
        "year": f"in {day.year}",
    }[unit]


def last_day(dated_clause: str, today: date) -> date | None:
    """When a temporary state ends. Takes what `with_dates` gives."""
    if _PAST.search(dated_clause):
        return None
    for pattern, resolve in _ENDINGS:
        if found := re.search(pattern, dated_clause):
            try:
                end = resolve(found, today)
            except ValueError:  # "until February 30"
                return None
            return end if end >= today else None
    return None


def _iso_end(found: re.Match[str], today: date) -> date:
    return date.fromisoformat(found["day"]) + timedelta(6 if found["week"] else 0)


def _calendar_end(found: re.Match[str], today: date) -> date:
    month = _MONTHS.split().index(found["month"].casefold()) + 1
    number = found["before"] or found["after"]

    def in_year(year: int) -> date:
        return date(year, month, int(number)) if number else _month_end(date(year, month, 1))

    end = in_year(int(found["year"] or today.year))
    return end if found["year"] or end >= today else in_year(today.year + 1)


def _period_end(found: re.Match[str], today: date) -> date:
    ends = {"week": today + timedelta(6 - today.weekday()), "month": _month_end(today)}
    return ends.get(found["unit"].casefold(), date(today.year, 12, 31))


def _duration_end(found: re.Match[str], today: date) -> date:
    return _shift(today, _count((found["count"] or "a").casefold()), found["unit"].casefold())


_ENDINGS: list[tuple[str, Callable[[re.Match[str], date], date]]] = [
    (rf"{_UNTIL}(?P<week>the week(?:end)? of )?(?P<day>\d{{4}}-\d\d-\d\d)", _iso_end),
    (r"(?i)^I(?:'m| am) .*\bin (?P<week>the week of )(?P<day>\d{4}-\d\d-\d\d)", _iso_end),
    (
        rf"{_UNTIL}(?:the )?(?:end of |(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?"
        rf"(?P<month>{_MONTH})\b(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (?P<year>\d{{4}}))?",
        _calendar_end,
    ),
    (rf"(?:{_UNTIL[4:]}the end|for the rest) of the (?P<unit>week|month|year)", _period_end),
    (
        rf"(?i)(?:\bfor (?:the next|another)|^I(?:'m| am) (?:staying|visiting|away|in|on)\b\D* for)"
        rf" (?:(?P<count>{_COUNT}) )?(?P<unit>{_UNIT})s?\b(?! now)",
        _duration_end,
    ),
]
