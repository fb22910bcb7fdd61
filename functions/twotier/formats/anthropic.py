"""Anthropic's Messages."""

from collections.abc import Sequence

from twotier.formats import reading, turns
from twotier.formats.reading import Node, Said
from twotier.formats.turns import Object, Shown, Side, ToolUse
from twotier.models.messages import FilePart, Message, Part, Role


def read(message: Node) -> Said:
    role = message.role()
    parts = _content(message, role)
    is_cited = any(block.get("citations") for block in message.blocks("content"))
    return Said(role, reading.run_together(parts) if is_cited and role == "assistant" else parts)


def _content(holder: Node, role: Role) -> list[Part]:
    return [part for block in holder.blocks("content") for part in _parts(block, role)]


def _parts(block: Node, role: Role) -> list[Part]:
    match kind := block.text("type"):
        case "text":
            return [reading.text(block.text("text"))]
        case "image" | "document":
            return [_file(block)]
        case "search_result" if role == "tool":
            heading = f"{block.text('title', '')} {block.text('source', '')}"
            return [reading.text(heading), *_content(block, role)]
        case "tool_result":
            output = reading.output_of(_content(block, "tool"))
            failed = block.get("is_error") is True or block.get("status") == "failed"
            return [reading.result(block.text("tool_use_id"), output, failed=failed)]
        case _ if kind.endswith("tool_use"):
            return [reading.call(block.text("id"), block.text("name"), block.get("input"))]
        case _ if kind.endswith("_tool_result"):
            return [reading.server_result(block.text("tool_use_id"), block.get("content"))]
    return reading.unknown(kind, role)


def _file(block: Node) -> FilePart:
    source = block.child("source")
    url = source.text("url", "")
    document = "application/pdf" if url else reading.UNKNOWN_MEDIA
    media_type = source.text("media_type", "image/*" if block.get("type") == "image" else document)
    return reading.file(media_type, url, block.text("title", ""))


def write(messages: Sequence[Message]) -> list[Object]:
    return [{"role": side.role, "content": _blocks(side)} for side in turns.alternating(messages)]


def _blocks(side: Side) -> str | list[Object]:
    shown = side.shown if side.role == "user" else map(turns.as_words, side.shown)
    calls = [{"type": "tool_use", "id": t.id, "name": t.name, "input": t.input} for t in side.calls]
    return turns.plain_if_text([*map(_result, side.results), *map(_block, shown), *calls])


def _result(tool: ToolUse) -> Object:
    block: Object = {"type": "tool_result", "tool_use_id": tool.id}
    if tool.failed:
        # A failure must say something, and only in text.
        said = turns.all_as_words(turns.shown_in(tool.output["error"]))
        return block | {"content": said or "error", "is_error": True}
    content = turns.plain_if_text([_block(item) for item in turns.shown_in(tool.output)])
    return block | ({"content": content} if content else {})


def _block(shown: Shown) -> Object:
    if isinstance(shown, FilePart) and (turns.is_web_image(shown) or turns.is_web_pdf(shown)):
        kind = "image" if turns.is_web_image(shown) else "document"
        return {"type": kind, "source": {"type": "url", "url": shown.url}}
    return {"type": "text", "text": turns.as_words(shown)}
