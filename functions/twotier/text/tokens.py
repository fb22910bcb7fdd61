"""Token counts without a tokenizer: estimates that err on the high side, in any script."""

import re
from functools import lru_cache
from itertools import accumulate

# Runs of one kind. A change of case starts a new one, which makes ids and base64 dear, as they are.
_PIECE = re.compile(
    r" ?(?:[A-Z]?[a-z]{1,5}(?![a-z])|[A-Z]?[a-z]{1,3}|[A-Z]{1,2})|\s{1,4}|.", re.S | re.A
)
_WIDE = re.compile("[^\0-\u07ff]")
_LONGEST_PIECE_CHARS = 7
_SHORT_CHARS = 1000

CUT_MARK = " […cut]"


def _extra_tokens(text: str) -> int:
    """A character of three bytes counts as two tokens, and one of four as three."""
    return 0 if text.isascii() else sum(1 + (c > "\uffff") for c in _WIDE.findall(text))


def count_tokens(text: str, stop_at: int | None = None) -> int:
    """Counting ends somewhere past `stop_at`, so a huge text costs no more than the budget."""
    if len(text) <= _SHORT_CHARS:
        return _count_short(text)
    return _count(text if stop_at is None else text[: _LONGEST_PIECE_CHARS * (max(stop_at, 0) + 1)])


def _count(text: str) -> int:
    return len(_PIECE.findall(text)) + _extra_tokens(text)


# Fitting a budget asks about the same lines and messages several times.
_count_short = lru_cache(maxsize=256)(_count)


def cut_to_tokens(text: str, tokens: int) -> str:
    """The text, or as much of its start as fits together with a mark. Empty if nothing does."""
    if count_tokens(text, tokens) <= tokens:
        return text
    room = tokens - count_tokens(CUT_MARK) - 1
    pieces = _PIECE.findall(text[: _LONGEST_PIECE_CHARS * max(room, 0)])
    totals = accumulate(1 + _extra_tokens(piece) for piece in pieces)
    start = "".join(piece for piece, total in zip(pieces, totals, strict=True) if total <= room)
    return start + CUT_MARK if start else ""
