"""Everything that one message states, as sentences that stand alone."""

import re
from collections.abc import Iterator
from datetime import date

from twotier.models.extraction import ShownMessage

from .clauses import clauses
from .dates import last_day, with_dates
from .dialogue import as_statement, who_is_meant, without_pronoun
from .facts import changes
from .languages import foreign_clauses
from .meaning import Statement
from .sentences import OMITTED, sentences

_LIST = re.compile(r"(.* allergic to |(?:I|We)(?: have| own|'ve got) )(.+)")


def statements(message: ShownMessage, before: list[ShownMessage]) -> Iterator[Statement]:
    """`before` holds the last messages of the same conversation."""
    own = list(sentences(message.text))
    if before and before[-1].role == "assistant":
        answer = as_statement(message.text, before[-1].text)
        own = [answer, *own] if answer else own
    said_last = [m.text for m in before if (m.role, m.name) == (message.role, message.name)]
    meant = who_is_meant(said_last[-1]) if said_last else None
    for sentence in own:
        meant = who_is_meant(sentence) or meant
        yield from _in_sentence(sentence, meant, message.said_at.date())


def _in_sentence(sentence: str, meant: str | None, today: date) -> Iterator[Statement]:
    english = list(clauses(sentence))
    for clause in english:
        if named := without_pronoun(clause, meant):
            for text in _one_item_each(with_dates(named, today)):
                yield Statement(text, changes(text), last_day(text, today))
    if not english and OMITTED not in sentence:
        yield from (Statement(*found) for found in foreign_clauses(sentence, today))


def _one_item_each(clause: str) -> list[str]:
    """Splits a list of allergies or pets, so that one can end while the others stay."""
    listed = _LIST.fullmatch(clause)
    parts = [listed[1] + item for item in re.split(",? and |, ", listed[2])] if listed else []
    is_list = parts and all(len(changes(part)) == 1 for part in parts)
    return parts if is_list and len(parts) == len(changes(clause)) else [clause]


def reread(memory: str, said_on: date) -> Statement:
    """A stored memory keeps the speaker's words, so the same rules can read it again."""
    text = memory.rstrip(".。")
    foreign = (change for _, found in foreign_clauses(text, said_on) for change in found)
    return Statement(text, changes(text) or list(foreign))
