"""Enough of a statement's meaning to tell a repeat from a contradiction."""

import re
from dataclasses import dataclass
from datetime import date

from .facts import LISTS, Change
from .words import FUNCTION_WORD, NUMBER, one_of, plain

_LIKES = one_of("like love enjoy adore am_into am_fond_of am_a_(?:big_|huge_)?fan_of")
_DISLIKES = one_of("hate dislike detest loathe can_not_stand am_sick_of")
_OWNS = one_of("own have bought got adopted drive")
_DISOWNS = one_of("sold lost gave_away got_rid_of returned donated rehomed cancell?ed")
_STOPPED = one_of("stopped quit gave_up given_up used_to")
# Verbs that mean the same, or the opposite, are brought to one form.
_VERBS = [
    (re.compile(rf"(?i)^I (?:have )?{_DISOWNS}\b"), "I not own"),
    (re.compile(rf"(?i)^I (?:have )?{_STOPPED}\b"), "I not"),
    (re.compile(rf"(?i)^I {_DISLIKES}\b"), "I not like"),
    (re.compile(rf"(?i)^I ((?:do not |no longer |not )?){_LIKES}\b"), r"I \1like"),
    (
        re.compile(rf"(?i)^I ((?:do not |no longer )?){_OWNS}(?= (?:an?|the|my|any|two)\b)"),
        r"I \1own",
    ),
    (re.compile(r"(?i)^my (\w+)(?: \w+)? (?:has )?(?:died|passed away).*"), r"I not own \1"),
]
_DENIAL = re.compile(r"(?i)^(?:\S+ ){1,4}?(?:not|no longer|never)\b")
_ONE_OFF = re.compile(r"(?i)\b(?:did|was|were|could|have) (?:not|never)\b|\b(?:not|never) .*\d{4}-")
_ASIDE = re.compile(r"(?i)(?:,| because| since| these days| (?:on|in) \D{0,20}\d{4}).*")
_OBJECT_END = re.compile(r"(?i) (?:to|for|from|at|in|on|with|named|called|last)\b.*")
_FUNCTION_WORD = re.compile(FUNCTION_WORD)
# Too weak to make a memory alone: "I love it", "I did that".
_LIGHT_VERBS = frozenset(
    {"lik", "lov", "hat", "get", "got", "go", "went", "try", "mak", "mad", "want", "own", "tri"}
)
_FACT_WORDS = frozenset({"nam", "call", "liv", "bas", "resid", "work", "year", "old", "employ"})

# Things of which there is one value at a time.
_SLOTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in [
        r"(?P<of>my favou?rite [\w ]+?) (?:is|are)\b",
        r"(?P<of>my [\w' ]*?(?:name|number|address|budget|deadline|size|goal|birthday|major)) is\b",
        r"(?P<of>my (?:manager|boss|doctor|dentist|landlord|best friend)) is (?-i:[A-Z])",
        r"(?P<of>my \w+) (?:lives in|(?:has )?moved to)\b",
        r"(?P<of>my \w+ works) (?:at|for)\b",
        rf"(?P<of>my \w+) (?P<age>is|turned) {NUMBER}(?: years? old| on \d.*)?$",
        rf"I have {NUMBER} (?P<of>\w+)$",
        r"(?P<of>I (?:weigh|drive an?|wake up at))\b",
    ]
]


@dataclass(frozen=True)
class Statement:
    text: str
    changes: list[Change]
    ends_on: date | None = None


@dataclass(frozen=True)
class Meaning:
    changes: frozenset[Change]
    words: tuple[str, ...]
    """The stems of every word that carries meaning."""
    is_denial: bool
    topic: tuple[str, ...]
    """What is affirmed or denied, verb first, without reasons and dates."""
    slot: str | None

    @classmethod
    def of(cls, statement: Statement) -> "Meaning":
        text = core = plain(statement.text)
        for pattern, family in _VERBS:
            core = pattern.sub(family, core)
        is_denial = _DENIAL.match(core) is not None
        topic = stems(_ASIDE.sub("", core))
        if is_denial and topic[:1] == ("own",):
            topic = ("own", *stems(_OBJECT_END.sub("", _ASIDE.sub("", core)))[-1:])
        slot = next((found for rule in _SLOTS if (found := rule.match(text))), None)
        return cls(
            frozenset(Change(c.key, c.value.casefold(), c.holds) for c in statement.changes),
            stems(core if topic[:1] == ("lik",) else text),
            is_denial,
            () if _ONE_OFF.search(text) else topic,
            slot and f"{slot.re.pattern} {stems(slot['of'].replace('favou', 'favo'))}",
        )

    @property
    def is_empty(self) -> bool:
        return not self.changes and set(self.words) <= _LIGHT_VERBS

    def repeats(self, other: "Meaning") -> bool:
        if self.is_denial != other.is_denial or self.changes != other.changes:
            return False
        differing = set(self.words) ^ set(other.words)
        return self.words == other.words or (bool(self.changes) and differing <= _FACT_WORDS)

    def contradicts(self, other: "Meaning") -> bool:
        if any(_clash(ours, theirs) for ours in self.changes for theirs in other.changes):
            return True
        if self.is_denial == other.is_denial:
            return self.slot is not None and self.slot == other.slot and not self.is_denial
        denial, claim = (self, other) if self.is_denial else (other, self)
        denied = set(denial.topic)
        has_same_verb = denial.topic[:1] == claim.topic[:1]
        return has_same_verb and denied <= set(claim.topic) and not denied <= _LIGHT_VERBS


def stems(text: str) -> tuple[str, ...]:
    words = re.findall(r"\w+(?:[+#]+|(?:-\d+)*)", text.casefold().replace("'s ", " "))
    return tuple(_stem(word) for word in words if not _FUNCTION_WORD.fullmatch(word))


def _stem(word: str) -> str:
    stem = re.sub(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$", "", word)
    return re.sub(r"([bgmnpt])\1$", r"\1", stem)


def covers(named: str, value: str) -> bool:
    """Whether "cat" means the value "cat named Miso". An empty name means any value."""
    return set(stems(named)) <= set(stems(value))


def _clash(one: Change, other: Change) -> bool:
    if one.key != other.key or not (one.holds or other.holds):
        return False
    if one.holds and other.holds:
        return one.key not in LISTS and one.value != other.value
    denied, held = (other, one) if one.holds else (one, other)
    return covers(denied.value, held.value)
