"""Token counts without a tokenizer: estimates that err on the high side, in any script."""

import re
from collections.abc import Iterator

# Runs of one kind. A change of case starts a new one, which makes ids and base64 dear, as they are.
_PIECE = re.compile(r" ?(?:[A-Z]?[a-z]{1,5}(?![a-z])|[A-Z]?[a-z]{1,3}|[A-Z]{1,2})|\s{1,4}|.", re.S)
_TOKENS_BY_UTF8_BYTES = (0, 1, 1, 2, 3)

CUT_MARK = " […cut]"


def _running_total(text: str) -> Iterator[tuple[int, int]]:
    total = 0
    for piece in _PIECE.finditer(text):
        total += _TOKENS_BY_UTF8_BYTES[len(piece[0][-1].encode())]
        yield piece.start(), total


def count_tokens(text: str, stop_at: float = float("inf")) -> int:
    """Counting ends just past `stop_at`, so a huge text costs no more than the budget."""
    total = 0
    for _, total in _running_total(text):
        if total > stop_at:
            break
    return total


def cut_to_tokens(text: str, tokens: int) -> str:
    """The text, or as much of its start as fits together with a mark. Empty if nothing does."""
    if count_tokens(text, tokens) <= tokens:
        return text
    room = tokens - count_tokens(CUT_MARK) - 1
    end = next(start for start, total in _running_total(text) if total > room) if room > 0 else 0
    return text[:end] + CUT_MARK if end else ""
