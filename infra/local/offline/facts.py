"""What an English clause says about the user's profile, and how that changes a fact."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from twotier.text.calendar_words import MONTHS

from . import english
from .english import ADVERB, DIET, JOB, NOT_A_NAME, NUMBER, PARTNER, PET, covers, one_of, plain

LISTS = frozenset(
    {"accessibility", "allergies", "children", "dietary_restrictions", "language", "pets"}
)
"""Keys that hold several values at once."""


@dataclass(frozen=True)
class Change:
    """`value` holds, or does not. An empty value that does not hold means whatever is set."""

    key: str
    value: str
    holds: bool = True


LINK = one_of("""
    with since for from and but or so because as which who where when while until till after before
    at in on near last this these right again any_?more too though now nowadays years? remotely
    (?:full|part)[-_]time to by if please living based working studying doing
""")
_END = rf"(?=$|[,;]| \(| {LINK}\b)"
_WORD = rf"(?!{LINK}\b)[^\W_][\w&'.+-]*"
_PHRASE = rf"{_WORD}(?: (?:& )?{_WORD}){{0,3}}"
_CAPITAL = r"(?-i:(?=[^\Wa-z\d]))"
_TITLE = rf"(?:the )?{_CAPITAL}{_WORD}(?: (?:(?:&|of|de|del|am|upon) )?{_CAPITAL}{_WORD}){{0,4}}"
_COMMON = r"(?:an?|my|our|your|his|her|their|the|that|it|some|another|different|\d+|myself|constant"
_COMMON += "|fear|hope|peace|denial|town|pain|home|nights?|weekends|work|bed|free|fun|money|hours)"
# Capitals show where a name ends. Without them, the next linking word does.
_PROPER = rf"(?:{_TITLE}|(?!{_COMMON}\b){_PHRASE})"
_PLACE = rf"{_PROPER}(?-i:, [A-Z]\w+(?: [A-Z]\w+)?)?"
_NAME = rf"(?!{NOT_A_NAME}\b){_WORD}(?: {_CAPITAL}{_WORD}){{0,2}}"
_NOT_AT_WORK = one_of("former retired aspiring amateur bad terrible good big huge slow fast")
_ROLE = rf"(?!{_NOT_AT_WORK}\b)(?:(?!of\b){_WORD} ){{0,3}}{JOB}{_END}"
_ANY = r"(?:[\w' -]{1,50}? )??"
_AM = r"I (?:am|have been|became|have become|went|have gone|turned|eat|keep|follow|switched to)"
_AM_A = r"(?:I am|I became|I have been|my job is) (?:an?|the) (?:\d\d[ -]years?[ -]old )?"
_WORK = r"I (?:work|(?:have )?(?:started working|(?:started|took|landed|have) a (?:new )?job))"
_IS_CALLED = rf"(?:'s name is | is called | is named |(?: is|,)? {_CAPITAL})"
_HAVE = rf"I have (?:(?:an?|my|our|the|any) |(?={NUMBER} |\w+{_END}))"
_KIND = rf"(?:(?!of\b|no\b){_WORD} ){{0,3}}"
_NAMED = rf"(?:,? (?:named|called) {_NAME}(?: and {_CAPITAL}\w+)?)?{_END}"

# Each rule reads a clause's plain form from its start, and captures the value. The same rule
# reads the denial: "I no longer live in Oslo", "I sold my horse".
_STATES = [
    ("name", rf"(?:my (?:first |full )?name is|I am called|I go by) ({_NAME}(?: {_WORD}$)?)"),
    ("name", rf"I am (?-i:(?=[^\Wa-z\d][^\WA-Z\d]))({_NAME})(?<!ing)(?<!'s)(?=$|,| from | by )"),
    ("age", r"I (?:am|(?:have )?turned) (?:an? )?(\d\d?)(?:[ -]years?[ -]old\b|$|,| \w+ \d{4})"),
    ("birthday", rf"my birthday is (?:on )?(?=.*\d)({_PHRASE})"),
    ("pronouns", r"(?:my pronouns are|I use) (\w+/(?:him|her|them))\b"),
    ("email", r"my e-?mail(?: address)? is (\S+@\S+)"),
    ("timezone", r"my time ?zone is ([\w/+:-]+(?: \w+)?)$"),
    ("location", rf"I (?:live|reside) {_ANY}(?:in|near|outside(?: of)?|out of) ({_PLACE})"),
    ("location", rf"I (?:have )?(?:moved|relocated) (?:back |house |from {_ANY})?to ({_PLACE})"),
    ("location", rf"I am {_ANY}(?:based|living) in ({_PLACE})"),
    ("hometown", rf"I (?:am (?:an? {_ANY}|{_TITLE} )?from|come from|grew up in) ({_PROPER})"),
    ("employer", rf"{_WORK} (?:\S+ly |\w+[ -]time |as {_ANY})?(?:at|for) ({_PROPER})"),
    ("employer", rf"(?:{_AM_A}{_ROLE} (?:at|for|with)|my (?:employer|company) is) ({_TITLE})"),
    ("employer", rf"I (?:have )?joined ({_PROPER}) as an? "),
    ("occupation", rf"(?:{_WORK}|I (?:have )?joined) {_ANY}as (?:an?|the) ({_PHRASE})"),
    ("occupation", rf"{_AM_A}({_ROLE})"),
    ("diet", rf"{_AM} (?:on |being )?(?:an? )?(?:strict\w* )?({DIET})(?: diet| {JOB})?{_END}"),
    ("dietary_restrictions", rf"{_AM} ({english.RESTRICTION}){_END}"),
    ("allergies", rf"(?:I am allergic|{_HAVE}(?:\w+ )?allergy) to (.+)"),
    ("allergies", rf"{_HAVE}(?:severe |serious |mild |bad )?({_PHRASE}) allergy\b"),
    ("accessibility", r"I (?:use|am in|am) an? (?:\w+ )?(wheelchair|hearing aid|screen reader)"),
    ("accessibility", rf"I am ((?:colou?r[ -]?)?blind|deaf|hard of hearing)(?! to){_END}"),
    ("language", r"(?:I speak|I am fluent in|my (?:native|first) language is) (?!to )(.+)"),
    ("partner", rf"(?:my {PARTNER}{_IS_CALLED}|I am (?:married|engaged) to {_CAPITAL})({_NAME})"),
    ("pets", rf"{_HAVE}({_KIND}{PET}s?{_NAMED})"),
    ("pets", rf"my ({PET}{_IS_CALLED}{_NAME})"),
    ("children", rf"{_HAVE}({_KIND}{english.CHILD}s?{_NAMED})"),
]
KEYS = frozenset(key for key, _ in _STATES)
# Endings that are not the denial of a rule above. They read the clause as it was said.
_ENDINGS = [
    ("employer", r"laid off|fired|made redundant|unemployed|retired|(?:quit|left|lost) my job"),
    ("employer", rf"(?:quit|left|resigned from) ({_TITLE})|(?:not|n't|no longer) work there"),
    ("occupation", r"retired"),
    ("location", rf"moved (?:out of|away from) ({_PROPER})|(?:not|n't|no longer) live there"),
    ("diet", r"eat(?:ing)? meat"),
    ("partner", r"single|divorced|(?:broke|split) up"),
    ("allergies", r"(?:(?:not|n't) have any|no) allergies"),
]
_ENDED = rf"(?:I|we|\w+ and I)(?:'m|'ve|'re| (?:am|was|got|have|been|do|started|{ADVERB}))* ?"
_UNREAL = re.compile(r"(?i)\b(?:if|unless|maybe|in (?:my|a|the) (?:dream|story|game|novel))\b")


def changes(clause: str) -> list[Change]:
    if _UNREAL.search(clause):
        return []
    claim, is_denied = plain(clause)
    ended = [
        Change(key, found[found.lastindex] if found.lastindex else "", holds=False)
        for key, rule in _ENDINGS
        if (found := re.match(rf"{_ENDED}(?:{rule}){_END}", clause, re.IGNORECASE))
    ]
    stated = [
        Change(key, value, holds=not is_denied)
        for key, rule in _STATES
        if (found := re.match(rule, claim, re.IGNORECASE))
        for value in _values(key, found[1].rstrip("."))
    ]
    return list(dict.fromkeys(ended + stated))


_ILLNESS = one_of("cold flu fever cough covid headache migraine sore_throat stomach_bug infection")
# States that pass by themselves, and what says that they have. Each reads a plain form.
_PASSING_STATES = {
    Change("illness", ""): rf"I (?:have|caught|came down with) {_ANY}{_ILLNESS}{_END}"
    rf"|I am (?:feeling |off )?(?:sick|ill|unwell|jet[ -]?lagged){_END}|I (?:have )?sprained ",
    Change("illness", "", holds=False): r"I (?:am|am feeling|feel) (?:much |all )?better$"
    rf"|I (?:have )?recovered$|my {_ILLNESS} (?:is|has) (?:gone|over|better)",
    Change("trip", ""): r"I am (?:on (?:holiday|vacation|a (?:\w+ )?trip)|away|visiting|travell?ing"
    rf"|staying (?:in|at|with))\b(?!.* (?:in|on) (?:\w+ )?\d{{4}}|.* in (?:{'|'.join(MONTHS)})\b)"
    rf"|I am in {_CAPITAL}.* (?:until|till|for (?:the|{NUMBER})|right|at the moment|the week)\b",
    Change("trip", "", holds=False): r"I (?:am|got|came) (?:back home|home again|back from .*)$",
}


def passing_state(claim: str) -> Change | None:
    return next((c for c, rule in _PASSING_STATES.items() if re.match(f"(?i){rule}", claim)), None)


def _values(key: str, said: str) -> Iterator[str]:
    if key == "language":
        yield from re.findall(rf"(?i)\b{english.LANGUAGE}\b", said.split(" not ")[0].title())
    elif key == "allergies":
        listed = re.sub(rf"(?i) (?!and\b|or\b|to\b){LINK}\b.*", "", said).strip(" ,")
        items = re.split(r",? (?:and|or|&) (?:to )?|, ", listed)
        vague = re.compile(r"(?i)(?:not?|it|them|that|anything)\b")
        yield from (item for item in items if 0 < len(item.split()) <= 3 and not vague.match(item))
    elif key == "pets":
        yield re.sub(rf"(?i)^({PET}){_IS_CALLED}", r"\1 named ", said)
    elif key in ("name", "partner", "location", "hometown", "employer"):
        yield said.title() if said.islower() else said
    else:
        yield said.lower().replace("veggie", "vegetarian") if key == "diet" else said


def next_values(change: Change, current: list[str]) -> list[str]:
    """A list's items after a change, or a plain fact's one value. None are left if it is unset."""
    if not change.holds:
        return [item for item in current if not covers(change.value, item)]
    # A bare "cat" repeats "cat named Miso", but "York" is not "New York".
    has_kinds = change.key in ("pets", "children")
    if any(covers(change.value, i) and (has_kinds or covers(i, change.value)) for i in current):
        return current
    kept = current
    if has_kinds:  # "cat named Miso" or "three cats" takes the place of "cat" or "two cats"
        count = "^$" if " named " in change.value else rf"^{NUMBER} "
        kept = [item for item in current if not covers(re.sub(count, "", item), change.value)]
    return [*kept, change.value] if change.key in LISTS else [change.value]
