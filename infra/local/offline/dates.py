"""Turns English relative times into dates, counted from the speaker's own day."""

import re
from calendar import monthrange
from datetime import date, timedelta

from twotier.text.calendar_words import AMOUNTS, WEEKDAYS
from twotier.text.dates import named_days

from .english import NUMBER, PAST_VERB
from .facts import changes

_DAY = timedelta(days=1)
_WEEKDAY, _UNIT = "|".join(WEEKDAYS), "day|week|month|year"
_SPAN = rf"(?P<count>{NUMBER}) (?P<unit>{_UNIT})s?"
RELATIVE_TIME = (
    r"(?:the day (?:before yesterday|after tomorrow)|(?:yesterday|today|tomorrow)"
    r"(?: (?:morning|afternoon|evening|night))?"
    r"|tonight|last night|this (?:morning|afternoon|evening)"
    rf"|(?!few|couple|several){NUMBER} (?:{_UNIT})s? ago|in {_SPAN}"
    rf"|(?<!the )(?<!my )(?:last|this|next) (?:weekend|{_UNIT}|{_WEEKDAY})"
    rf"|(?:on |(?<=until )|(?<=till )|(?<=through )|(?<=since )|(?<=by ))(?:{_WEEKDAY}))(?![\w'])"
)
_PLACED = re.compile(
    r"(?i)\b(?P<preposition>(?:since|until|till|through|by|for|from|before|after|of) )?"
    rf"(?P<time>{RELATIVE_TIME})"
)
_PAST = re.compile(rf"(?i)^(?:\S+ ){{1,3}}?(?<!'m |am )(?<!'ve |ing ){PAST_VERB}\b|\bsince\b")
_UNTIL = re.compile(r"(?i)\b(?:until|till|through|for the rest of)(.+)")
# A plan for one day or week, which is over after it.
_PLAN = re.compile(
    r"(?i)^(?!.*\b(?:birthday|anniversary|every|each|born)\b)(?:(?:I|we)(?:'m|'re|'ll|'ve got| am"
    r"| are| will| have (?:an?|my|to)| fly| leave| start| go)|(?:my|our) .*? (?:is|are|has))\b"
    r".*? (?:on|in(?= the week of))( (?:the )?(?:week\w* of )?(?:\d|[a-z]+ \d).*)"
)
_STAY = re.compile(
    r"(?i)(?:\bfor (?:the next|another)|^I(?:'m| am) (?:staying|visiting|away|in|on)\b\D* for)"
    rf" (?:(?P<count>{NUMBER}) )?(?P<unit>{_UNIT})s?\b(?! now)"
)


def with_dates(clause: str, today: date) -> str:
    """Rewrites "I ran yesterday" as "I ran on 2024-03-09"."""
    is_past = _PAST.search(clause) is not None

    def place(found: re.Match[str]) -> str:
        if found["unit"]:  # "I read it in two days" is a duration
            periods = [] if is_past else named_days(f"this {found['unit']}", _after(found, today))
        else:
            start = today + _DAY if "after tomorrow" in found[0].lower() else today
            periods = named_days(re.sub(rf"(?i)^(?={_WEEKDAY})", "on ", found["time"]), start)
        begun = [period for period in periods if period[0] <= today]
        named = _name(*(begun if is_past and begun else periods)[-1]) if periods else None
        if named and found["preposition"]:
            return found["preposition"] + named.partition(" ")[2]
        return named or found[0]

    return _PLACED.sub(place, clause)


def _name(first: date, after_last: date) -> str | None:
    """No more precise than the speaker was."""
    month, year = f"in {first:%B %Y}", f"in {first.year}"
    names = {1: f"on {first}", 2: f"on the weekend of {first}", 7: f"in the week of {first}"}
    days = (after_last - first).days
    return month if 28 <= days <= 31 else year if days in (365, 366) else names.get(days)


def _after(span: re.Match[str], today: date) -> date:
    count = (span["count"] or "a").lower()
    number = int(count) if count.isdecimal() else AMOUNTS.get(count, (1, 1))[1]
    if (unit := span["unit"].lower()) in ("day", "week"):
        return today + number * (7 if unit == "week" else 1) * _DAY
    years, month = divmod(today.month - 1 + number * (12 if unit == "year" else 1), 12)
    year = min(today.year + years, date.max.year)
    return date(year, month + 1, min(today.day, monthrange(year, month + 1)[1]))


def last_day(dated_clause: str, today: date) -> date | None:
    """When a temporary state or a plan ends. Takes what `with_dates` gives."""
    stay = _STAY.search(dated_clause)
    until = _UNTIL.search(dated_clause) or (not changes(dated_clause) and _PLAN.match(dated_clause))
    if stay or not until or _PAST.search(dated_clause):
        return _after(stay, today) if stay and not _PAST.search(dated_clause) else None
    when = re.sub(rf"(?i)^ (?:the end of )?the (?=(?:{_UNIT})\b(?! of))", "this ", until[1])
    extra = 6 if "the week of" in when else 1 if "the weekend of" in when else 0
    ends = (after + (extra - 1) * _DAY for _, after in named_days(f"in {when}", today))
    return min((end for end in ends if end >= today), default=None)
