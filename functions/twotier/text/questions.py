"""Tells questions from statements, and vague queries from specific ones."""

import re
import zlib

from twotier.text.common_words import ADVICE, FILLERS, POINTERS, QUESTION_WORDS, STOP_WORDS
from twotier.text.terms import words

_SENTENCE = re.compile(r"(?:[^.!?。！？؟\n]|[.!?](?=\w))+[.!?。！？؟]*")


def asking_share(text: str) -> float:
    """How much of the text is questions, from 0 to 1."""
    sentences = [s for found in _SENTENCE.findall(text) if (s := found.strip())]
    return sum(len(s) for s in sentences if _asks(s)) / max(sum(map(len, sentences)), 1)


def _asks(sentence: str) -> bool:
    if sentence[-1] in ".!。！":
        return sentence.endswith("?!")
    opening = sentence.split()[0].lower().removesuffix("'s")
    return sentence[-1] in "?？؟" or (opening in QUESTION_WORDS and "," not in sentence)


def only_asks(text: str) -> bool:
    """Errs towards no: "I'm vegan so what can I eat?" also says something."""
    opening = next(iter(text.lower().split()), "").removesuffix("'s")
    return opening in QUESTION_WORDS and not any(mark in text for mark in ".,;!")


def subjects(text: str) -> set[str]:
    """The words that name something. "Ok, thanks" has none."""
    return set(words(text)) - STOP_WORDS - POINTERS - FILLERS


def fingerprint(text: str) -> int:
    """Equal for texts with the same words in the same order. It fits a signed 32-bit integer."""
    return zlib.crc32(" ".join(words(text)).encode()) >> 1


def vagueness(query: str) -> float:
    """How far the conversation so far should speak for this query, from 0 to 1."""
    if not (named := subjects(query) - ADVICE):
        return 0.75  # "what about that one?"
    if POINTERS.isdisjoint(words(query)):
        return 0
    # "Is she allergic?" still needs help. Unspaced scripts give two or three words for one.
    count = sum(1 if len(word) > 2 else 0.35 for word in named)
    return 0.45 if count <= 2 else 0.25 if count <= 4 else 0
