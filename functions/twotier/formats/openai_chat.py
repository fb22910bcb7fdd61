"""OpenAI's Chat Completions."""

import re
from collections.abc import Iterator, Sequence

from twotier.formats import reading, turns
from twotier.formats.reading import Node, Said
from twotier.formats.turns import Object, Shown, ToolUse, Turn
from twotier.models.messages import FilePart, Message, Part, Role, ToolCall

_CALL_ID_CHARS = 40
# Some compatible servers leave a model's reasoning at the start of its text.
_THINKING = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)


def read(message: Node) -> Said:
    role = message.role("developer", "tool", "function")
    parts = [part for block in message.blocks("content") for part in _parts(block, role)]
    if role == "tool":
        # The older `function_call` has no id, so its name stands in for one.
        call_id = message.text("tool_call_id" if message.get("role") == "tool" else "name")
        return Said(role, [reading.result(call_id, reading.output_of(parts))])
    parts.append(reading.text(message.text("refusal", "")))
    if message.get("audio"):
        parts.append(reading.text(message.child("audio").text("transcript", "")))
    parts += map(_call, message.children("tool_calls"))
    if message.get("function_call"):
        function = message.child("function_call")
        parts.append(_function_call(function.text("name"), function))
    return Said(role, parts)


def _parts(block: Node, role: Role) -> list[Part]:
    match kind := block.text("type"):
        case "text" if role == "assistant":
            return [reading.text(_THINKING.sub("", block.text(kind)))]
        case "text" | "refusal":
            return [reading.text(block.text(kind))]
        case "image_url" if isinstance(block.get(kind), str):
            return [reading.file("image/*", block.text(kind))]
        case "image_url":
            return [reading.file("image/*", block.child(kind).text("url"))]
        case "input_audio":
            return [reading.file(f"audio/{block.child(kind).text('format', '*')}")]
        case "file":
            name = block.child(kind).text("filename", "")
            return [reading.file(reading.UNKNOWN_MEDIA, name=name)]
    return reading.unknown(kind, role)


def _call(call: Node) -> ToolCall:
    if call.get("type") == "custom":
        custom = call.child("custom")
        return reading.call(call.text("id"), custom.text("name"), custom.get("input"))
    return _function_call(call.text("id"), call.child("function"))


def _function_call(call_id: str, function: Node) -> ToolCall:
    arguments = reading.arguments(function.get("arguments"))
    return reading.call(call_id, function.text("name"), arguments)


def write(messages: Sequence[Message]) -> list[Object]:
    return [m for turn in turns.turns_of(messages, _CALL_ID_CHARS) for m in _messages(turn)]


def _messages(turn: Turn) -> Iterator[Object]:
    is_named = re.fullmatch(r"[A-Za-z0-9_-]{1,64}", turn.name or "")
    message: Object = {"role": turn.role} | ({"name": turn.name} if is_named else {})
    if turn.role == "user":
        shown = turn.shown if is_named else turn.labelled
        message["content"] = turns.plain_if_text([_block(item) for item in shown])
    else:
        message["content"] = turns.all_as_words(turn.shown) or None
    if turn.tools:
        message["tool_calls"] = [_tool_call(tool) for tool in turn.tools]
    yield message
    for tool in turn.tools:
        output = turns.all_as_words(turns.shown_in(tool.output))
        yield {"role": "tool", "tool_call_id": tool.id, "content": output}


def _block(shown: Shown) -> Object:
    if isinstance(shown, FilePart) and turns.is_web_image(shown):
        return {"type": "image_url", "image_url": {"url": shown.url}}
    return {"type": "text", "text": turns.as_words(shown)}


def _tool_call(tool: ToolUse) -> Object:
    function = {"name": tool.name, "arguments": tool.arguments}
    return {"id": tool.id, "type": "function", "function": function}
