"""Chooses how much the extractor is shown beside a new message. Every character is paid for."""

from collections.abc import Sequence
from itertools import accumulate

from twotier.models.batches import KnownMemory, StoredMessage
from twotier.text.calendar_words import WEEKDAYS
from twotier.text.common_words import POINTERS
from twotier.text.dates import named_days
from twotier.text.questions import only_asks, subjects
from twotier.text.terms import stems, words

PRECEDING_MESSAGES = 4
NEAREST_MEMORIES = 30
# A longer message says what it is about.
REFERRING_CHARS = 400
_FEW_SUBJECTS = 4
_PRECEDING_CHARS = 600
_FEWEST_MEMORIES = 8
_MEMORY_CHARS = 1_200
# A memory with this share of a statement's words is plainly on its subject.
_SHARED = 0.66


def refers_back(text: str) -> bool:
    """Whether it may make no sense alone, like "I sold it" or "Thursday, please"."""
    return len(text) <= REFERRING_CHARS and (
        len(subjects(text)) <= _FEW_SUBJECTS or not POINTERS.isdisjoint(words(text))
    )


def preceding(new: StoredMessage, others: Sequence[StoredMessage]) -> list[StoredMessage]:
    """The last exchange before a message, and the one before that if it is short or needed."""
    before = [m for m in others if m.session_id == new.session_id and m.seq < new.seq]
    before = sorted(before, key=lambda m: m.seq)[-PRECEDING_MESSAGES:]
    is_short = sum(len(m.message.text) for m in before) <= _PRECEDING_CHARS
    return before if is_short or refers_back(new.message.text) else before[-2:]


def likely_meant(vague: StoredMessage, recent: Sequence[StoredMessage]) -> list[StoredMessage]:
    """What an opening such as "Make it Thursday instead" may mean, though it shares no word.

    `recent` has the ends of the latest other sessions, newest first.
    """
    exchange = [m for m in recent[:2] if m.session_id == recent[0].session_id]
    stated = [m for m in recent if m.message.role == "user" and not only_asks(m.message.text)]
    last_of_session = {m.session_id: m for m in reversed(stated)}
    last = [m for m in stated if m is last_of_session[m.session_id]]
    dated = [m for m in stated if _names_a_day(m)] if _names_a_day(vague) else []
    return list({m.row: m for m in (*exchange, *last[:3], *dated[:2])}.values())


def _names_a_day(stored: StoredMessage) -> bool:
    text, today = stored.message.text[:REFERRING_CHARS], stored.message.created_at.date()
    return bool(set(WEEKDAYS) & set(words(text)) or named_days(text, today))


def worth_showing(texts: Sequence[str], nearest: Sequence[KnownMemory]) -> list[KnownMemory]:
    """The first of the memories that are nearest to these messages.

    "I'm ninety days sober" shares no word with "Enjoys red wine", and a match by meaning alone
    can be far down the list. So a statement gets them all, unless the first few have its words.
    """
    totals = accumulate(len(memory.text) for memory in nearest)
    fitting = sum(total <= _MEMORY_CHARS * len(texts) for total in totals)
    first = nearest[: max(fitting, _FEWEST_MEMORIES * len(texts))]
    known = [stems(memory.text) for memory in first]

    def needs_more(text: str) -> bool:
        if len(text) > REFERRING_CHARS:
            return True
        said = stems(text)
        return not only_asks(text) and all(len(said & k) < _SHARED * len(said) for k in known)

    return list(nearest if any(map(needs_more, texts)) else first)
