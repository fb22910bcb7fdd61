"""Cuts long text into passages: the units that are indexed, embedded and shown as hits."""

import re

# Short enough for a small embedding model to read whole, and for ten hits to fit a context.
PASSAGE_CHARS = 700
# Passages overlap, so that a phrase that straddles a cut is whole in one of them.
_OVERLAP_CHARS = 100

_BREAKS = (re.compile(r"[.!?]\s+|[。！？।؟\n]\s*"), re.compile(r"\s+"))


def passages(text: str) -> list[tuple[int, int]]:
    """The start and end of each passage. Together they cover all that is not blank."""
    spans = []
    start = 0
    while len(text) - start > PASSAGE_CHARS:
        limit = start + PASSAGE_CHARS
        end = max(_breaks(text, start + PASSAGE_CHARS // 2, limit), default=limit)
        spans.append((start, end))
        start = min(_breaks(text, end - _OVERLAP_CHARS, end), default=end - _OVERLAP_CHARS)
    spans.append((start, len(text)))
    return [(start, end) for start, end in spans if text[start:end].strip()]


def _breaks(text: str, start: int, end: int) -> list[int]:
    """Where sentences begin in this stretch or, failing that, words."""
    for pattern in _BREAKS:
        if found := [match.end() for match in pattern.finditer(text, start, end)]:
            return found
    return []
