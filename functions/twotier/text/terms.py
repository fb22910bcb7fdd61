"""Splits text in any script into the words that keyword search matches. Postgres stems them."""

import re
import unicodedata
from functools import cache, lru_cache

from twotier.text.common_words import BASE_FORMS, STOP_WORDS

_LONGEST_WORD_CHARS = 64

# Scripts that put no spaces between words, and Hangul, which joins particles to them.
_IDEOGRAPHS = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = (
    "\u0e00-\u0eff"  # Thai, Lao
    "\u0f40-\u0fbc"  # Tibetan
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17d3"  # Khmer
    "\u3041-\u30fa\u30fc"  # kana
    "\uac00-\ud7a3"  # Hangul
) + _IDEOGRAPHS
# Marks that writers add or leave out at will: accents, and Hebrew and Arabic vowel points.
_OPTIONAL_MARKS = "\u00ad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\ufe0f"
_CONTRACTION = re.compile(r"\b\w+n['’]t\b|(?<=\w)['’](?:s|m|d|re|ve|ll)\b")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|ies|es|[sey])$")
_ASCII_WORD = re.compile(r"[a-z0-9]+")


def fold(text: str) -> str:
    """Without the differences that a searcher does not mean: case, accents, width."""
    if text.isascii():
        return text.lower()
    marks, _, _ = _patterns()
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return unicodedata.normalize("NFC", marks.sub("", decomposed))


def words(text: str) -> list[str]:
    """Folded, in order and with repeats. Unspaced scripts give pairs of letters."""
    plain = _CONTRACTION.sub("", fold(text))
    found = _ASCII_WORD.findall(plain) if plain.isascii() else _words_of_any_script(plain)
    return [word[:_LONGEST_WORD_CHARS] for word in found]


def keywords(text: str) -> list[str]:
    """The distinct words that are worth looking up, in order."""
    distinct = dict.fromkeys(words(text))
    found = (BASE_FORMS.get(word, word) for word in distinct if word not in STOP_WORDS)
    return list(dict.fromkeys(found))


def stems(text: str) -> set[str]:
    """Its keywords, cut roughly enough to compare two texts without asking Postgres."""
    return {stem(word) for word in words(text) if word not in STOP_WORDS}


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    base = BASE_FORMS.get(word, word)
    return _ENDING.sub("", base) if base.isalpha() else base


def _words_of_any_script(plain: str) -> list[str]:
    _, runs, ideograph = _patterns()
    found: list[str] = []
    for unspaced, word in runs.findall("".join(map(_letter_or_space, plain))):
        if len(unspaced) < 2:
            found.append(word or unspaced)
        else:
            found += (unspaced[at : at + 2] for at in range(len(unspaced) - 1))
            found += ideograph.findall(unspaced)  # each can be a word by itself
    return found


@lru_cache(maxsize=8192)
def _letter_or_space(character: str) -> str:
    # `\w` would not do: it breaks Indic and Thai words at every vowel sign.
    category = unicodedata.category(character)
    if category == "So":  # an emoji is a word
        return f" {character} "
    return character if category[0] in "LMN" else " "


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """Built on first use: large character classes take milliseconds to compile."""
    return (
        re.compile(f"[{_OPTIONAL_MARKS}]"),
        re.compile(f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)"),
        re.compile(f"[{_IDEOGRAPHS}]"),
    )
