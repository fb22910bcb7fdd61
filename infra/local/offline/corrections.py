"""Tells a repeat from a correction, and what a reworded memory corrects in the facts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from twotier.models.extraction import ExtractionRequest

from .english import NEGATION, RELATIVE, covers, first_person, one_of, plain, stems
from .facts import KEYS, LISTS, Change, changes, passing_state

_ASIDE = re.compile(r"(?i)(?:,| because| since| any ?more| these days| (?:on|in) \D{0,20}\d{4}).*")
_AFTER_OBJECT = re.compile(r"(?i) (?:to|for|from|at|in|on|with|named|called|last)\b.*")
_FACT_WORDS = frozenset(stems("name called live reside work years old"))
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_SINGLE = one_of("name number address budget deadline size goal birthday major manager boss")
_ATTRIBUTE = re.compile(rf"(?i)(my (?:favou?rite [\w ]+?|[\w' ]*?{_SINGLE})) (?:is|are) (.+)")


@dataclass(frozen=True)
class Meaning:
    changes: frozenset[Change]
    """To the user's facts, and to anything else that has one value at a time."""
    words: tuple[str, ...]
    is_negative: bool
    is_denied: bool
    """The claim has stopped being true. "I didn't run" is negative, but denies no habit."""
    verb: str
    topic: frozenset[str]
    """What is affirmed or denied, without reasons and dates."""

    @classmethod
    def of(cls, text: str, stated: list[Change]) -> "Meaning":
        claim, is_denied = plain(text)
        core = _ASIDE.sub("", claim)
        verb = " ".join(core.split()[:2]).lower()
        if is_denied and verb == "i have":
            core = _AFTER_OBJECT.sub("", core)
        found = stated or [replace(c, holds=c.holds != is_denied) for c in _other_values(claim)]
        return cls(
            changes=frozenset(replace(c, value=c.value.casefold()) for c in found),
            words=tuple(stems(claim)),
            is_negative=is_denied or NEGATION.search(claim) is not None,
            is_denied=is_denied,
            verb=" ".join(stems(verb)) or verb,
            topic=frozenset(stems(core)),
        )

    def repeats(self, other: "Meaning") -> bool:
        if self.is_negative != other.is_negative or self.changes != other.changes:
            return False
        differing = set(self.words) ^ set(other.words)
        # An event that is told again without its date keeps the wording that has it.
        is_same = self.words in (other.words, tuple(w for w in other.words if not w.isdigit()))
        return is_same or (bool(self.changes) and differing <= _FACT_WORDS)

    def contradicts(self, other: "Meaning") -> bool:
        if any(_clash(ours, theirs) for ours in self.changes for theirs in other.changes):
            return True
        denial, claim = (self, other) if self.is_denied else (other, self)
        if not denial.is_denied or claim.is_negative or not denial.topic - {"lik"}:
            return False
        # "I gave up squash" names no verb, so it ends whatever was done with squash.
        has_no_verb = denial.topic == {denial.verb}
        return (denial.verb == claim.verb or has_no_verb) and denial.topic <= claim.topic


def _other_values(claim: str) -> list[Change]:
    """A passing state, a favourite or the like, or a relative's facts."""
    if state := passing_state(claim):
        return [state]
    if found := _ATTRIBUTE.match(claim):
        is_value = "favo" in found[1].lower() or not found[2].islower() or found[2][0].isdigit()
        return [Change(" ".join(stems(found[1])), found[2])] if is_value else []
    if found := re.match(rf"(?i)my ({RELATIVE}) (.+)", claim):
        theirs = changes(first_person(f"I {found[2]}"))
        return [replace(c, key=f"{found[1].lower()} {c.key}") for c in theirs if c.key not in LISTS]
    return []


def _clash(one: Change, other: Change) -> bool:
    if one.key != other.key or not (one.holds or other.holds):
        return False
    if one.holds and other.holds:
        return one.key not in LISTS and one.value != other.value
    denied, held = (other, one) if one.holds else (one, other)
    return covers(denied.value, held.value)


def reworded(old: str, new: str, request: ExtractionRequest) -> Iterator[Change]:
    old, new = (first_person(text[:600]).rstrip(".") for text in (old, new))
    stated = changes(new)
    for was in changes(old):
        rivals = [c.value for c in stated if c.holds and c.key == was.key and c.key in LISTS]
        if rivals and not any(covers(was.value, value) for value in rivals):
            yield replace(was, holds=False)
    yield from stated
    # A fact that has no rule follows a changed number, or a "not" in the same words.
    before, after = set(_NUMBER.findall(old)), set(_NUMBER.findall(new))
    gone, added = before - after, after - before
    is_denied = NEGATION.search(new) and not NEGATION.search(old)
    for key in request.facts.keys() - KEYS:
        for value in (value for value in request.values_of(key) if covers(value, old)):
            if is_denied and set(stems(new)) - {"longer", "anymor"} == set(stems(old)):
                yield Change(key, value, holds=False)
            elif len(gone) == len(added) == 1 and set(_NUMBER.findall(value)) == gone:
                yield Change(key, _NUMBER.sub(min(added), value))
