"""What the extractor is shown of a message."""

from twotier.models.messages import FilePart, Message, Part, TextPart, parts_of, text_of
from twotier.text.secrets import redact
from twotier.text.tokens import CUT_MARK

_SHORTEST_LINE_CHARS = 60


def spoken(message: Message) -> str:
    """Without tools' calls and results, since what is learned reaches other sessions."""
    said: list[Part] = [p for p in parts_of(message.content) if isinstance(p, TextPart | FilePart)]
    return "" if message.role == "tool" else text_of(said).strip()


def excerpt(text: str, chars: int) -> str:
    """The text without its secrets, in about `chars` characters.

    A long reply keeps the start of each line, which names each option of a list, and its end,
    where it asks or promises something.
    """
    text = redact(text)
    if len(text) <= chars:
        return text
    end_chars = chars // 5
    room = chars - end_chars
    lines = [line for line in text[:-end_chars].splitlines() if line.strip()]
    width = room
    while width > _SHORTEST_LINE_CHARS and sum(min(len(line), width) + 2 for line in lines) > room:
        width = width * 9 // 10
    outline = "\n".join(line if len(line) <= width else line[:width] + "…" for line in lines)
    return f"{outline[:room]}{CUT_MARK} {text[-end_chars:]}"
