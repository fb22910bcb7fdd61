"""How a label matches a text that an extractor may word in many ways.

`kayak & sold|gave away & !canoe` needs "kayak", one of the next two, and no "canoe".
"""

import re
import unicodedata


def checked(pattern: str) -> str:
    if not all(phrase for _, phrases in _terms(pattern) for phrase in phrases):
        raise ValueError("has an empty phrase; put words on both sides of each & and |")
    return pattern


def matches(pattern: str, text: str) -> bool:
    folded = _fold(text)
    return all(
        any(_holds(folded, phrase) for phrase in phrases) == is_wanted
        for is_wanted, phrases in _terms(pattern)
    )


def _terms(pattern: str) -> list[tuple[bool, list[str]]]:
    terms = [term.strip() for term in _fold(pattern).split("&")]
    return [
        (not term.startswith("!"), [phrase.strip() for phrase in term.removeprefix("!").split("|")])
        for term in terms
    ]


def _holds(text: str, phrase: str) -> bool:
    # "tea" is in "teas" and not in "instead". Other scripts may not put spaces between words.
    word_start = "(?<![a-z0-9])" if phrase[0].isascii() and phrase[0].isalnum() else ""
    return re.search(word_start + re.escape(phrase), text) is not None


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
