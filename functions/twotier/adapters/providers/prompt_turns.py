"""Turns a window into what every provider accepts: two sides that alternate, the user first."""

from collections.abc import Iterator
from dataclasses import dataclass

from twotier.formats.turns import OPENING, in_words
from twotier.models.messages import (
    Message,
    Part,
    TextPart,
    ToolCall,
    ToolResult,
    parts_of,
)


@dataclass(frozen=True)
class PromptTurn:
    by_model: bool
    parts: list[Part]


def turns_of(messages: list[Message]) -> list[PromptTurn]:
    turns: list[PromptTurn] = []
    for message in messages:
        for by_model, part in _sided_parts(message):
            if not turns or turns[-1].by_model != by_model:
                turns.append(PromptTurn(by_model, []))
            turns[-1].parts.append(part)
    if not turns or turns[0].by_model:
        turns.insert(0, PromptTurn(False, [TextPart(text=OPENING)]))
    return turns


def _sided_parts(message: Message) -> Iterator[tuple[bool, Part]]:
    label = _label(message)
    for part in parts_of(message.content):
        if isinstance(part, ToolCall | ToolResult):
            # Some apps keep a call and its result in one assistant message.
            yield isinstance(part, ToolCall), part
        elif (text := in_words(part)).strip():
            yield message.role == "assistant", TextPart(text=label + text)
            label = ""


def _label(message: Message) -> str:
    if message.role == "tool":
        return f"[output of the tool {message.name}] " if message.name else "[tool output] "
    return f"{message.name}: " if message.name else ""
