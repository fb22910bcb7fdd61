"""Summaries, digests and promises, all made of the conversation's own sentences."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from twotier.models.extraction import (
    DigestProposal,
    ExtractionRequest,
    MemoryProposal,
    ShownMessage,
    SummaryRequest,
)
from twotier.text.common_words import ACKNOWLEDGMENTS, PLEASANTRIES
from twotier.text.questions import subjects, vagueness

from .chat import OPENING
from .clauses import OMITTED, sentences
from .dates import RELATIVE_TIME

# Stored summaries have no line breaks.
_SEPARATOR = " • "
_NOTHING = "(Only small talk so far.)"
_DECISION = re.compile(r"(?i)\b(?:decided|chose|settled on|(?:let's|'ll) (?:go with|use|take))\b")
_ADVICE = re.compile(r"(?i)\bI(?:'d| would)? (?:recommend|suggest|pick|go with)\b")
_is_reply = re.compile("Assistant: ").match
# Something to be delivered, or anything for later. "If you like, I'll" is only an offer.
_PROMISE = re.compile(
    r"(?i)^(?!if |tell |send |let ).*\bI(?:'ll| will) (?!keep|remember|be |need)(?!.*:$)"
    r"(?:follow up|remind|check (?:back|in)|get back|send|e-?mail|call you|let you know|draft"
    rf"|prepare|look into|.*\b(?:next time|later|as soon as|{RELATIVE_TIME}))"
)


def summarise(request: SummaryRequest) -> str:
    return _fold(request.previous, request.messages, chars=1_200, opening=2) or _NOTHING


def digests(request: ExtractionRequest) -> list[DigestProposal]:
    """A shorter summary. Its first line gives the title."""
    written = []
    for old in request.digests:
        messages = (message for message in request.messages if message.session == old.session)
        if text := _fold(old.text, messages, chars=390, opening=1):
            first = re.split(r"\.(?: |$)| • ", text.partition(": ")[2])[0] or text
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
    """Keeps the opening, a decision and the latest and a reply, and then what there is room for."""
    old = [line for line in (previous or "").split(_SEPARATOR) if line not in ("", _NOTHING)]
    lines = [*dropwhile(_is_reply, dict.fromkeys((*old, *_lines(messages))))]
    own = [line for line in lines if not _is_reply(line)]
    replies = sorted(filter(_is_reply, lines), key=lambda line: bool(_PROMISE.search(line)))[::-1]
    later = sorted(own[opening:], key=lambda line: bool(_DECISION.search(line)))[::-1]
    kept: set[str] = set()
    for line in (*own[:opening], *later[:1], *own[-1:], *replies[:1], *later, *replies):
        if len(_SEPARATOR.join({*kept, line})) <= chars:
            kept.add(line)
    return _SEPARATOR.join(line for line in lines if line in kept)


def _lines(messages: Iterable[ShownMessage]) -> Iterator[str]:
    for message in (m for m in messages if m.role == "user" or not m.text.startswith(OPENING)):
        said = [sentence for sentence in sentences(message.text) if OMITTED not in sentence]
        if message.role == "user":
            who, text, chars = message.name or "User", _gist(said), 160
        else:  # past its greeting, a reply opens with the answer
            rest = dropwhile(lambda s: len(subjects(s) - ACKNOWLEDGMENTS) < 3, said)
            text = _promise(message) or next(filter(_ADVICE.search, said), " ".join(rest))
            who, chars = "Assistant", 100
        if text and message.role in ("user", "assistant"):
            yield f"{who}: {text if len(text) <= chars else text[:chars].rsplit(' ', 1)[0] + '…'}"


def _gist(said: list[str]) -> str:
    """Two sentences: decisions, or else those that name the most things. Never "Sent it"."""
    named = {s: len(subjects(s) - PLEASANTRIES) for s in said}
    usable = [s for s in named if named[s] >= (4 if vagueness(s) and s[-1:] != "?" else 2)]
    best = sorted(usable, key=lambda s: (not _DECISION.search(s), -named[s]))[:2]
    return " ".join(s for s in usable if s in best[: 2 if len("".join(best)) < 160 else 1])


def _promise(message: ShownMessage) -> str | None:
    said = sentences(message.text) if message.role == "assistant" else ()
    return next((s for s in said if _PROMISE.search(s) and OMITTED not in s), None)
