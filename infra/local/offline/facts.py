"""Reads what an English clause says about the user's profile."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .words import (
    CHILD,
    DIET,
    JOB,
    LANGUAGE,
    NOT_A_NAME,
    NUMBER,
    PARTNER,
    PET,
    RESTRICTION,
    one_of,
    plain,
)

LISTS = frozenset({"allergies", "children", "dietary_restrictions", "language", "pets"})
"""Keys that hold several values at once."""


@dataclass(frozen=True)
class Change:
    """`value` holds, or does not. An empty value that does not hold means whatever is set."""

    key: str
    value: str
    holds: bool = True


_NEGATION = re.compile(r"(?i) (?:(?:do |does )?(?:not|no longer|never)|(?<!am )used to)\b")
_TAIL = one_of(r"""
    with since for from and but or so because as which who where when while until till after before
    at in on near last this these right again anymore any_more too though now nowadays years?
    full[-_]time part[-_]time remotely to by if please living based working studying doing
""")
_WORD = rf"(?!{_TAIL}\b)[^\W_][\w&'.+-]*"
_PHRASE = rf"{_WORD}(?: (?:& )?{_WORD}){{0,3}}"
_NOT_PROPER = one_of(r"""
    an? my our your his her their the that it some \d+ fear hope peace denial town constant pain
    home night nights weekends work bed myself free fun money hours another different
""")
_CAPITALISED = rf"(?-i:(?=[^a-z\d])){_WORD}"
# Capitals show where a name ends. Without them, the next small word does.
_PROPER = (
    rf"(?:(?:the )?{_CAPITALISED}(?: (?:(?:&|of|de|del|am|upon) )?{_CAPITALISED}){{0,4}}"
    rf"|(?!{_NOT_PROPER}\b){_PHRASE})"
)
_PLACE = rf"(?P<location>{_PROPER}(?-i:, [A-Z]\w+(?: [A-Z]\w+)?)?)"
_EMPLOYER = rf"(?P<employer>{_PROPER})"
_NAME = rf"(?!{NOT_A_NAME}\b){_WORD}(?-i:(?: [A-Z][\w'-]+){{0,2}})"
_ROLE = (
    rf"(?!(?:an? )?(?:former|retired|aspiring|amateur|bad|terrible|good|big|huge|slow|fast)\b)"
    rf"(?P<occupation>(?:(?!of\b){_WORD} ){{0,3}}{JOB})(?=$|\W$|,| {_TAIL}\b)"
)
_AT = rf"(?: (?:at|for|with) (?-i:(?=(?:the )?[A-Z])){_EMPLOYER})?"
_CALLED = rf"(?:,? (?:named|called) {_NAME}(?: and (?-i:[A-Z]\w+))?)?"
_SOME = rf"(?:an?|{NUMBER}) (?:(?!of\b){_WORD} ){{0,2}}"
_END = rf"(?=$|[,;(]| {_TAIL}\b| \()"
_STILL = "(?=.* (?:for|since) )"
_LIVE = f"I (?:live|reside|am (?:living|based|located)|have (?:lived|been living){_STILL})"
_WORK = f"I (?:work|am (?:working|employed)|have (?:worked|been working){_STILL})"
_MOVED = "I (?:have )?(?:moved|relocated)"

_STATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in [
        rf"(?:my (?:first |full )?name is|I am called|I go by) (?P<name>{_NAME}(?: {_WORD}$)?)",
        rf"I am (?-i:(?=[^\Wa-z\d][^\WA-Z\d]))(?P<name>{_NAME})(?<!ing)(?<!'s)(?=$|,| from | by )",
        r"I (?:am|(?:have )?turned) (?P<age>\d\d?)(?: years? old\b|$|,| (?:on|in) \d{4}| again)",
        r"I am an? (?P<age>\d\d?)[ -]years?[ -]old\b",
        rf"my birthday is (?:on )?(?P<birthday>(?=.*\d){_PHRASE})",
        r"(?:my pronouns are|I use) (?P<pronouns>\w+/(?:him|her|them)\b)",
        r"my e-?mail(?: address)? is (?P<email>\S+@\S+)",
        r"my time ?zone is (?P<timezone>[\w/+:-]+(?: \w+)?)$",
        rf"{_LIVE} (?:[\w' -]{{1,40}}? )??(?:in|(?<=based )out of) {_PLACE}",
        rf"{_MOVED} (?:back |house |here )?(?:from {_PHRASE} )?to {_PLACE}",
        rf"I (?:am (?:an? [\w -]{{1,40}}? |{_CAPITALISED} )?from|come from|grew up in)"
        rf" (?P<hometown>{_PROPER})",
        rf"{_WORK} (?:remotely )?(?:as [\w -]{{1,40}}? )?(?:at|for) {_EMPLOYER}",
        rf"{_WORK} (?:(?:at|for) {_PHRASE} )?as (?:an?|the) (?P<occupation>{_PHRASE})",
        rf"I (?:have )?(?:got|started|took|accepted|landed) (?:a |my )?(?:new )?(?:job|working)"
        rf"(?: as an? (?P<occupation>{_PHRASE}))?(?: (?:at|for|with) {_EMPLOYER})?",
        rf"I (?:have )?joined {_EMPLOYER} as an? (?P<occupation>{_PHRASE})",
        rf"my (?:employer|company) is (?:called )?(?-i:(?=[A-Z])){_EMPLOYER}",
        rf"(?:I am|I became|my job is) (?:an?|the) (?:\d\d[ -]years?[ -]old )?{_ROLE}{_AT}",
        rf"I am an? [\w -]{{1,60}}? (?:based|living) in {_PLACE}",
        rf"I (?:am|have been|went|have gone|became|have become|eat|keep|follow) (?:on )?(?:an? )?"
        rf"(?:strict(?:ly)? )?(?P<diet>{DIET})(?: diet| {JOB})?{_END}",
        rf"I (?:have )?switched to (?:an? |being )?(?P<diet>{DIET})(?: diet)?{_END}",
        rf"I (?:am|eat|keep) (?P<dietary_restrictions>{RESTRICTION}){_END}",
        r"I am (?:\w+ and )?allergic to (?P<allergies>.+)",
        r"I have an? (?:severe |mild |bad )?(?:allergy to (?P<allergies>.+))",
        r"I have an? (?:severe |mild |bad )?(?P<allergies>[\w -]{2,30}) allergy\b",
        rf"I (?:speak|am fluent in) (?:fluent )?(?P<language>{LANGUAGE}\b.*)",
        rf"my (?:native|first) language is (?P<language>{LANGUAGE})",
        rf"my {PARTNER}(?:'s name is| is called| is named| is (?-i:(?=[A-Z])))"
        rf" ?(?P<partner>{_NAME})",
        rf"my {PARTNER},? (?-i:(?=[A-Z]))(?P<partner>{_NAME})",
        rf"I am (?:married|engaged) to (?-i:(?=[A-Z]))(?P<partner>{_NAME})",
    ]
]
_HAVE = re.compile(r"(?i)I (?:have|own|got|(?:have )?(?:adopted|rescued)) (?=an? |\w+ )")
_DEPENDANT = re.compile(
    rf"(?i)(?:(?<=I have )|(?<=I own )|(?<=I got )|(?<=ed )|(?<=and )|(?<=, ))"
    rf"(?:(?P<pets>{_SOME}{PET}s?{_CALLED})|(?P<children>{_SOME}{CHILD}s?{_CALLED})){_END}"
)
_PET_NAME = re.compile(
    rf"(?i)my (?P<kind>{PET})(?:'s name is | is called | is named |(?: is)? (?-i:(?=[A-Z])))"
    rf"(?P<name>{_NAME})"
)
_ENDINGS = [
    (key, re.compile(pattern, re.IGNORECASE))
    for key, pattern in [
        ("employer", r"I (?:was|got|have been) (?:laid off|fired|let go|made redundant)()"),
        ("employer", r"I (?:am (?:unemployed|retired|between jobs)|(?:have )?retired)\b()"),
        ("employer", r"I (?:have )?(?:quit|left|lost|resigned from) my job\b()"),
        ("employer", r"I (?:(?:switched|changed) jobs|(?:do not|no longer) work there)\b()"),
        ("location", r"I (?:do not|no longer) live there\b()"),
        ("allergies", r"I (?:do not have any|have no) allergies(?: any ?more)?$()"),
        ("employer", rf"I (?:have )?(?:quit|left|resigned from|stopped working \w+) ({_PROPER})"),
        ("occupation", r"I (?:am|have) retired\b()"),
        ("location", rf"{_MOVED} (?:out of|away from) ({_PROPER})"),
        ("diet", rf"I (?:have )?(?:stopped|quit|gave up) (?:being |eating )?(?:an? )?({DIET})"),
        ("diet", r"I (?:eat|am eating|started eating) meat\b()"),
        ("partner", r"I (?:am (?:single|divorced)|(?:have )?(?:broke|split) up|got divorced)\b()"),
        ("pets", rf"my ({PET})(?: \w+)? (?:has )?(?:died|passed away)"),
        (
            "pets",
            rf"I (?:sold|rehomed|gave away|do not have) (?:my|our|the|an?|any) ({PET})s?{_END}",
        ),
    ]
]
_LIST_END = re.compile(
    r"(?i) (?:but|so|because|since|which|too|as|any ?more|if|when|at|though)\b.*"
)


def changes(clause: str) -> list[Change]:
    text = plain(clause)
    if re.search(r"(?i)\b(?:if|unless|maybe|in (?:my|a|the) (?:dream|story|game|novel))\b", text):
        return []
    # Only a negation of the main verb counts: not the one in "I live in Rome, not Milan".
    negation = _NEGATION.search(text)
    is_denial = negation is not None and text[: negation.start()].count(" ") <= 1
    affirmed = re.sub(r"^I be\b", "I am", _NEGATION.sub("", text, count=1)) if is_denial else text
    stated = dict.fromkeys(_stated(affirmed))
    ended = [Change(key, m[1], holds=False) for key, rule in _ENDINGS if (m := rule.match(text))]
    return [*ended, *(Change(key, value, holds=not is_denial) for key, value in stated)]


def _stated(text: str) -> Iterator[tuple[str, str]]:
    for rule in _STATES:
        found = rule.match(text)
        for key, value in found.groupdict().items() if found else ():
            if value and key in LISTS:
                yield from ((key, item) for item in _items(key, value))
            elif value:
                yield key, _cased(key, value.rstrip("."))
    if _HAVE.match(text):
        for found in _DEPENDANT.finditer(text):
            yield str(found.lastgroup), re.sub(r"(?i)^an? |,", "", found[0])
    if pet := _PET_NAME.match(text):
        yield "pets", f"{pet['kind']} named {_cased('name', pet['name'])}"


def _items(key: str, listed: str) -> Iterator[str]:
    if key == "language":
        yield from map(str.title, re.findall(rf"(?i)\b{LANGUAGE}\b", listed.split(" not ")[0]))
        return
    for item in re.split(r",? (?:and|or|&) (?:to )?|, ", _LIST_END.sub("", listed).strip(" ,")):
        if 0 < len(item.split()) <= 3 and not re.match(
            r"(?i)(?:not|it|them|that|anything)\b", item
        ):
            yield item


def _cased(key: str, value: str) -> str:
    if key == "diet":
        return value.lower().replace("veggie", "vegetarian")
    is_proper = key in ("name", "partner", "location", "hometown", "employer")
    return value.title() if is_proper and value.islower() else value
