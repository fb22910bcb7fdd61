"""What the writers of all formats share: a window as turns, each call with its result."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from twotier.models.basics import digest
from twotier.models.messages import (
    FilePart,
    Json,
    Message,
    Part,
    TextPart,
    ToolCall,
    ToolResult,
    as_text,
    parts_of,
)
from twotier.models.tool_calls import WaitingCalls

Object = dict[str, Any]
Shown = str | FilePart
"""Text that is not blank, or a file."""

OPENING = "[The conversation is already under way.]"
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/*")


@dataclass(frozen=True)
class ToolUse:
    """A call and its result. Any vendor takes its id and its name."""

    id: str
    name: str
    input: Object
    output: Json

    @property
    def arguments(self) -> str:
        return json.dumps(self.input, ensure_ascii=False)

    @property
    def failed(self) -> bool:
        """`{"error": null}` is how some tools say that all went well."""
        match self.output:
            case {"error": error, **rest}:
                return not rest and error is not None and error is not False
        return False


@dataclass
class Turn:
    role: Literal["user", "assistant", "system"]
    name: str | None = None
    shown: list[Shown] = field(default_factory=list)
    tools: list[ToolUse] = field(default_factory=list)
    """The calls that end an assistant's turn. Their results must come next."""

    @property
    def labelled(self) -> list[Shown]:
        """With the speaker's name first. A model would imitate a label on its own turns."""
        if not self.name or self.role != "user":
            return self.shown
        first, *rest = self.shown
        if isinstance(first, str):
            return [f"{self.name}: {first}", *rest]
        return [f"{self.name}:", *self.shown]


def turns_of(messages: Sequence[Message], id_chars: int = 64) -> list[Turn]:
    """Leaves out blank text, calls that have no result, and results that have no call."""
    parts = [(message, part) for message in messages for part in _parts(message)]
    answers = _answers(parts)
    answering = set(answers.values())
    turns: list[Turn] = []
    ids: set[str] = set()
    writer: Message | None = None  # of the last turn, until a result closes that turn
    for at, (message, part) in enumerate(parts):
        if at in answering:
            writer = None
        elif at in answers and isinstance(part, ToolCall):
            if writer is None or turns[-1].role != "assistant":
                turns.append(Turn("assistant", message.name))
            answer = parts[answers[at]][1]
            output = answer.output if isinstance(answer, ToolResult) else in_words(answer)
            call_id = _fit_id(part.id, message.id, ids, id_chars)
            turns[-1].tools.append(ToolUse(call_id, _fit_name(part.name), _fit_input(part), output))
            writer = message
        elif isinstance(part, TextPart | FilePart):
            turn = _turn(message, part)
            is_same = writer is not None and turns[-1].role == turn.role
            if is_same and (writer is message or turns[-1].tools):
                turns[-1].shown += turn.shown
            else:
                turns.append(turn)
            writer = message
    return turns


def _parts(message: Message) -> list[Part]:
    parts = parts_of(message.content)
    parts = [part for part in parts if not isinstance(part, TextPart) or part.text.strip()]
    if parts and _is_plain_result(message):
        return [TextPart(text="\n".join(map(in_words, parts)))]
    return parts


def _is_plain_result(message: Message) -> bool:
    parts = parts_of(message.content)
    return message.role == "tool" and all(isinstance(p, TextPart | FilePart) for p in parts)


def _answers(parts: list[tuple[Message, Part]]) -> dict[int, int]:
    """The place of each call's result. One with no id answers the oldest call that waits."""
    answers: dict[int, int] = {}
    waiting = WaitingCalls[int]()
    for at, (message, part) in enumerate(parts):
        if isinstance(part, ToolCall):
            waiting.add(part.id, message, at)
        elif isinstance(part, ToolResult) or _is_plain_result(message):
            call = waiting.answer(part.id if isinstance(part, ToolResult) else None)
            if call is not None:
                answers[call] = at
    return answers


def _turn(message: Message, part: TextPart | FilePart) -> Turn:
    if message.role == "tool":
        # It has no call, so it can only go on the user's side. Quoted, it is not their words.
        return Turn("user", None, [f"[tool output: {_quoted(in_words(part))}]"])
    return Turn(message.role, message.name, [part.text if isinstance(part, TextPart) else part])


def _fit_id(call_id: str, message_id: str, taken: set[str], chars: int) -> str:
    """Kept if it can be. Anthropic's prefix marks a call that Anthropic ran, which ours are not."""
    while call_id in taken or not re.fullmatch(rf"(?!srvtoolu_)[\w-]{{1,{chars}}}", call_id, re.A):
        call_id = f"call_{digest(call_id, message_id).hex()}"
    taken.add(call_id)
    return call_id


def _fit_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


def _fit_input(call: ToolCall) -> Object:
    return call.input if isinstance(call.input, dict) else {"input": call.input}


@dataclass
class Side:
    """One message of a vendor whose roles alternate. Results open it, and calls close it."""

    role: str
    results: list[ToolUse] = field(default_factory=list)
    shown: list[Shown] = field(default_factory=list)
    calls: list[ToolUse] = field(default_factory=list)


def alternating(messages: Sequence[Message]) -> list[Side]:
    """The user comes first."""
    sides: list[Side] = []
    for turn in turns_of(messages):
        if not sides and turn.role == "assistant":
            sides.append(Side("user", shown=[OPENING]))
        if not sides or sides[-1].role != turn.role:
            sides.append(Side(turn.role))
        sides[-1].shown += turn.labelled
        if turn.tools:
            sides[-1].calls = turn.tools
            sides.append(Side("user", results=turn.tools))
    return sides


def shown_in(output: Json) -> list[Shown]:
    """A result as text, or as text and files if it is a list of our parts."""
    shown = list(_as_parts(output)) if isinstance(output, list) else []
    if not shown or len(shown) < len(output):
        shown = [as_text(output)]
    return [item for item in shown if not isinstance(item, str) or item.strip()]


def _as_parts(items: list[Json]) -> Iterator[Shown]:
    for item in items:
        match item:
            case {"type": "text", "text": str(text), **rest} if not rest:
                yield text
            case {"type": "file", "media_type": str(media_type)}:
                known = {k: item[k] for k in ("name", "url") if isinstance(item.get(k), str)}
                yield FilePart.model_construct(media_type=media_type, **known)


def is_web_image(file: FilePart) -> bool:
    return file.media_type in _IMAGE_TYPES and _is_on_web(file)


def is_web_pdf(file: FilePart) -> bool:
    return file.media_type == "application/pdf" and _is_on_web(file)


def _is_on_web(file: FilePart) -> bool:
    return (file.url or "").startswith(("https://", "http://"))


def as_words(shown: Shown) -> str:
    """For a file that the vendor cannot take. Its URL is kept, unless that is the file itself."""
    if isinstance(shown, str):
        return shown
    has_address = shown.url and not shown.url.lower().startswith("data:")
    return f"{in_words(shown)} {shown.url}" if has_address else in_words(shown)


def all_as_words(shown: Sequence[Shown]) -> str:
    return "\n".join(map(as_words, shown))


def in_words(part: Part) -> str:
    """Tool data is quoted as JSON, so that it cannot pass for the user's own words."""
    match part:
        case TextPart():
            return part.text
        case ToolCall():
            return f"[tool call {part.id}: {part.name}({_quoted(part.input)})]"
        case ToolResult():
            return f"[result of tool call {part.id}: {_quoted(part.output)}]"
        case FilePart():
            described = f"{part.name} ({part.media_type})" if part.name else part.media_type
            return f"[attached file, not shown: {described}]"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def plain_if_text(blocks: list[Object]) -> str | list[Object]:
    """One block of text is given as a string, as most apps write it."""
    return blocks[0]["text"] if len(blocks) == 1 and "text" in blocks[0] else blocks
