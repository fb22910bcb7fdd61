"""What the new wording of a memory changes in the facts. In doubt, it changes nothing."""

import re
from collections.abc import Iterator
from dataclasses import replace

from twotier.models.extraction import ExtractionRequest

from .english import NEGATION, covers, first_person, stems
from .facts import KEYS, LISTS, Change, changes

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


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
