"""OpenAI's Responses, whose items are also those of its Agents SDK."""

from collections.abc import Iterator, Sequence

from twotier.formats import reading, turns
from twotier.formats.reading import Node, Said
from twotier.formats.turns import Object, Shown, Turn
from twotier.models.messages import FilePart, Json, Message, Part, Role, ToolCall

# Each of OpenAI's own tools has other names for these.
_INPUTS = ("input", "action", "actions", "operation", "code", "queries")
_OUTPUTS = ("error", "output", "outputs", "results", "result", "tools", "status")


def read(item: Node) -> Said:
    kind = item.text("type", "message")
    if kind == "message":
        role = item.role("developer")
        return Said(role, _content(item, "content", role))
    if kind.endswith("_output"):
        return Said("tool", [reading.result(_call_id(item), _output(item))], has_speaker=False)
    parts: list[Part] = []
    if kind == "image_generation_call":
        parts = [reading.file("image/*")]
    elif kind in ("function_call", "custom_tool_call"):
        parts = [_call(item, item.text("call_id"), item.text("name"))]
    elif kind.endswith("_call"):
        parts = [_call(item, _call_id(item), item.text("name", kind.removesuffix("_call")))]
        if item.get("call_id") is None:  # OpenAI ran it, and no item of output follows
            parts.append(reading.server_result(_call_id(item), _first(item, _OUTPUTS)))
    return Said("assistant", parts, has_speaker=False)


def _call_id(item: Node) -> str:
    if item.get("type") in ("function_call_output", "custom_tool_call_output"):
        return item.text("call_id")
    return item.text("call_id", "") or item.text("id", "")


def _call(item: Node, call_id: str, name: str) -> ToolCall:
    arguments = reading.arguments(item.get("arguments"))
    return reading.call(call_id, name, _first(item, _INPUTS) if arguments is None else arguments)


def _first(item: Node, keys: Sequence[str]) -> Json:
    return next((item.get(key) for key in keys if item.get(key) is not None), None)


def _output(item: Node) -> Json:
    match item.get("output"):
        case [{"type": "input_text" | "input_image" | "input_file"}, *_]:
            return reading.output_of(_content(item, "output", "tool"))
    return _first(item, _OUTPUTS)


def _content(item: Node, key: str, role: Role) -> list[Part]:
    return [part for block in item.blocks(key) for part in _parts(block, role)]


def _parts(block: Node, role: Role) -> list[Part]:
    match kind := block.text("type"):
        case "text" | "input_text" | "output_text":
            return [reading.text(block.text("text"))]
        case "refusal":
            return [reading.text(block.text("refusal"))]
        case "input_image":
            return [reading.file("image/*", block.text("image_url", ""))]
        case "input_file":
            url, name = block.text("file_url", ""), block.text("filename", "")
            return [reading.file(reading.UNKNOWN_MEDIA, url, name)]
        case "input_audio":
            return [reading.file("audio/*")]
    return reading.unknown(kind, role)


def write(messages: Sequence[Message]) -> list[Object]:
    return [item for turn in turns.turns_of(messages) for item in _items(turn)]


def _items(turn: Turn) -> Iterator[Object]:
    """They have no `id`: with one, OpenAI asks for the reasoning that came before the item."""
    if turn.role == "user":
        yield {"role": "user", "content": _blocks(turn.labelled)}
    elif turn.shown:
        yield {"role": turn.role, "content": turns.all_as_words(turn.shown)}
    for tool in turn.tools:
        call = {"call_id": tool.id, "name": tool.name, "arguments": tool.arguments}
        yield {"type": "function_call", **call}
    for tool in turn.tools:
        output = _blocks(turns.shown_in(tool.output)) or ""
        yield {"type": "function_call_output", "call_id": tool.id, "output": output}


def _blocks(shown: list[Shown]) -> str | list[Object]:
    return turns.plain_if_text([_block(item) for item in shown])


def _block(shown: Shown) -> Object:
    if isinstance(shown, FilePart) and turns.is_web_image(shown):
        return {"type": "input_image", "image_url": shown.url, "detail": "auto"}
    if isinstance(shown, FilePart) and turns.is_web_pdf(shown):
        return {"type": "input_file", "file_url": shown.url}
    return {"type": "input_text", "text": turns.as_words(shown)}
