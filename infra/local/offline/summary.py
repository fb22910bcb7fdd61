"""A summary made of the conversation's own sentences."""

from twotier.models.extraction import SummaryRequest
from twotier.text.questions import subjects

from .clauses import OMITTED, sentences

_MAX_CHARS = 1_200
_MAX_LINE_CHARS = 200
_OPENING_LINES = 2
# Stored summaries have no line breaks.
_SEPARATOR = " • "
_NOTHING = "(Only small talk so far.)"


def summarise(request: SummaryRequest) -> str:
    """One line for each user message that says something. The opening and the latest stay."""
    lines = [
        line for line in (request.previous or "").split(_SEPARATOR) if line not in ("", _NOTHING)
    ]
    for message in request.messages:
        if message.role == "user" and (gist := _gist(message.text)):
            lines.append(f"{message.name or 'User'}: {gist}")
    lines = [_cut(line) for line in dict.fromkeys(lines)]
    opening, latest = lines[:_OPENING_LINES], []
    room = _MAX_CHARS - sum(len(line + _SEPARATOR) for line in opening)
    for line in reversed(lines[_OPENING_LINES:]):
        room -= len(line + _SEPARATOR)
        if room < 0:
            break
        latest.append(line)
    return _SEPARATOR.join([*opening, *reversed(latest)]) or _NOTHING


def _gist(text: str) -> str | None:
    """The sentence that names the most things."""
    usable = [s for s in sentences(text) if OMITTED not in s and len(subjects(s)) >= 2]
    return max(usable, key=lambda sentence: len(subjects(sentence)), default=None)


def _cut(line: str) -> str:
    return line if len(line) <= _MAX_LINE_CHARS else line[: _MAX_LINE_CHARS - 1] + "…"
