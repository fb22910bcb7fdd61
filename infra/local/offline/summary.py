"""Summaries, digests and promises, all made of the conversation's own sentences."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from twotier.models.extraction import (
    DigestProposal,
    ExtractionRequest,
    MemoryProposal,
    ShownMessage,
    SummaryRequest,
)
from twotier.text.questions import subjects

from .clauses import OMITTED, sentences

# Stored summaries have no line breaks.
_SEPARATOR = " • "
_NOTHING = "(Only small talk so far.)"
_DECISION = re.compile(r"(?i)\b(?:decided|chose|settled on|(?:let's|'ll) (?:go with|use|take))\b")
_PROMISE = re.compile(
    r"(?i)\bI(?:'ll| will) (?:follow up|remind you|check (?:back|in)|get back to you|send you"
    r"|e-?mail you|call you|let you know)\b"
)


def summarise(request: SummaryRequest) -> str:
    return _fold(request.previous, request.messages, chars=1_200, opening=2) or _NOTHING


def digests(request: ExtractionRequest) -> list[DigestProposal]:
    """A shorter summary. Its first line gives the title."""
    written = []
    for old in request.digests:
        messages = (message for message in request.messages if message.session == old.session)
        if text := _fold(old.text, messages, chars=360, opening=1):
            first = text.split(_SEPARATOR)[0].partition(": ")[2].rstrip(".") or text
            title = old.title or textwrap.shorten(first, 50, placeholder="…")
            written.append(DigestProposal(session=old.session, title=title, text=text))
    return written


def promises(request: ExtractionRequest) -> list[MemoryProposal]:
    return [
        MemoryProposal(kind="assistant", text=f"The assistant promised: {said}", sources=[m.number])
        for m in request.messages
        if m.is_new and (said := _promise(m))
    ]


def _fold(previous: str | None, messages: Iterable[ShownMessage], chars: int, opening: int) -> str:
    """Keeps the opening lines, and then decisions and the latest while there is room."""
    old = [line for line in (previous or "").split(_SEPARATOR) if line not in ("", _NOTHING)]
    width = min(200, chars // 3)
    cut = (s if len(s) <= width else s[: width - 1] + "…" for s in (*old, *_lines(messages)))
    lines = list(dict.fromkeys(cut))
    later = sorted(lines[opening:], key=lambda line: bool(_DECISION.search(line)))[::-1]
    kept, room = set(), chars
    for line in (*lines[:opening], *later[:1], *lines[opening:][-1:], *later):
        room -= 0 if line in kept else len(line + _SEPARATOR)
        if room < -len(_SEPARATOR):
            break
        kept.add(line)
    return _SEPARATOR.join(line for line in lines if line in kept)


def _lines(messages: Iterable[ShownMessage]) -> Iterator[str]:
    for message in messages:
        if message.role == "user" and (gist := _gist(message.text)):
            yield f"{message.name or 'User'}: {gist}"
        elif promise := _promise(message):
            yield f"Assistant: {promise}"


def _gist(text: str) -> str | None:
    """A decision, or else the sentence that names the most things."""
    usable = [s for s in sentences(text) if OMITTED not in s and len(subjects(s)) >= 2]
    return max(usable, key=lambda s: (bool(_DECISION.search(s)), len(subjects(s))), default=None)


def _promise(message: ShownMessage) -> str | None:
    said = sentences(message.text) if message.role == "assistant" else ()
    return next((s for s in said if _PROMISE.search(s) and OMITTED not in s), None)
