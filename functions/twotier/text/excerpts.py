"""Picks the sentences of a passage that bear on a query. Fenced code is kept whole or left out."""

import re
from collections.abc import Mapping

from twotier.text.terms import fold
from twotier.text.tokens import count_tokens, cut_to_tokens

GAP = " … "

_SHORT_TOKENS = 110  # up to here, all of a text that fits is worth showing
_FENCE = "```"
# Fenced code, or a sentence or line, with the space after it. "1." does not end a sentence.
_SENTENCE = re.compile(
    r"```.*?(?:```|\Z)\s*|(?:(?!```).)+?(?:(?:(?<!\d)[.!?]\s|[。！？\n])\s*|(?=```)|\Z)", re.S
)
_LIST_ITEM = re.compile(r"(?:[-*•]|\d+[.)])\s|```")


def sentences(text: str) -> list[str]:
    """Joined, they give the text again."""
    return _SENTENCE.findall(text)


def join(parts: list[str], kept: set[int]) -> str:
    """The kept parts in their order, with a mark wherever some were left out between them."""
    text = ""
    for n in sorted(kept):
        text = text + parts[n] if not text or n - 1 in kept else _before_gap(text) + parts[n]
    return text.strip()


def _before_gap(text: str) -> str:
    return text.rstrip() + ("\n…\n" if text.rstrip(" ").endswith(("\n", _FENCE)) else GAP)


def excerpt(text: str, weights: Mapping[str, float], tokens: int, most_tokens: int) -> str:
    """About `tokens` of the text, by the weights of the query's stems. Empty if nothing fits.

    The best sentence or piece of code comes whole if it is within `most_tokens`.
    """
    if count_tokens(text, _SHORT_TOKENS) <= min(tokens, _SHORT_TOKENS):
        return text.strip()
    parts = sentences(text)
    scores = [_score(part, weights) for part in parts]
    for n in reversed(range(1, len(parts))):
        if parts[n - 1].rstrip().endswith(":"):  # it is what the sentence before promises
            scores[n] = max(scores[n], 0.99 * scores[n - 1])
    best = max(range(len(parts)), key=scores.__getitem__)
    size = count_tokens(parts[best], most_tokens)
    if size > most_tokens:
        return "" if parts[best].startswith(_FENCE) else _around(parts[best], weights, most_tokens)
    kept = {best}
    wanted = _wanted(parts, scores) if scores[best] else set(range(len(parts)))
    for n in sorted(wanted - kept, key=lambda n: (-scores[n], abs(n - best - 0.5))):
        more = count_tokens(parts[n], most_tokens)
        # Code is what the sentence before it promises, so it may run over.
        room = most_tokens if parts[n].startswith(_FENCE) and n == best + 1 else tokens
        if size + more <= room and (scores[n] or kept & {n - 1, n + 1}):
            kept.add(n)
            size += more
    kept -= {n for n in kept - {best} if parts[n].rstrip().endswith(":") and n + 1 not in kept}
    return join(parts, kept)


def _score(text: str, weights: Mapping[str, float]) -> float:
    folded = fold(text)
    return sum([weight for stem, weight in weights.items() if stem in folded])


def _wanted(parts: list[str], scores: list[float]) -> set[int]:
    """The parts that match, those next to them, and the rest of a list that follows."""
    wanted = {near for n, score in enumerate(scores) if score for near in (n - 1, n, n + 1)}
    in_list = False
    for n, part in enumerate(parts):
        if n and parts[n - 1].rstrip(" ").endswith("\n"):
            in_list = bool(_LIST_ITEM.match(part))
        if in_list and n - 1 in wanted:
            wanted.add(n)
    return wanted & set(range(len(parts)))


def _around(sentence: str, weights: Mapping[str, float], tokens: int) -> str:
    """Of a sentence that is too long, the stretch from just before its best word."""
    folded = fold(sentence)
    best = max((stem for stem in weights if stem in folded), key=weights.__getitem__, default="")
    start = max(folded.find(best) - tokens // 2, 0)
    start = max(sentence.rfind(" ", 0, start), start - 20) + 1 if start else 0
    return cut_to_tokens(f"…{sentence[start:]}" if start else sentence, tokens)
