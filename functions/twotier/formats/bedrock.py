"""Amazon Bedrock's Converse. A block has no `type`: its one key says what it is."""

from collections.abc import Sequence

from twotier.formats import reading, turns
from twotier.formats.reading import Node, Said
from twotier.formats.turns import Object, Shown, Side, ToolUse
from twotier.models.messages import FilePart, Message, Part, Role, ToolResult, as_text

_IMAGE_FORMATS = {f"image/{name}": name for name in ("png", "jpeg", "gif", "webp")}


def read(message: Node) -> Said:
    role = message.role()
    parts = _content(message, role)
    is_cited = any(block.get("citationsContent") for block in message.blocks("content"))
    return Said(role, reading.run_together(parts) if is_cited else parts)


def _content(holder: Node, role: Role) -> list[Part]:
    return [part for block in holder.blocks("content") for part in _parts(block, role)]


def _parts(block: Node, role: Role) -> list[Part]:
    kinds = (key for key, value in block.fields.items() if value is not None and key != "type")
    match kind := next(kinds, None):
        case None | "cachePoint":
            return []
        case "text":
            return [reading.text(block.text(kind))]
        case "json":
            return [reading.text(as_text(block.get(kind)))]
        case "image" | "video" | "audio" | "document":
            return [_file(kind, block.child(kind))]
        case "toolUse":
            use = block.child(kind)
            return [reading.call(use.text("toolUseId"), use.text("name"), use.get("input"))]
        case "toolResult":
            return [_read_result(block.child(kind), role)]
        case "guardContent" if block.child(kind).get("text"):
            return [reading.text(block.child(kind).child("text").text("text"))]
        case "citationsContent":
            return _content(block.child(kind), role)
        case "searchResult" if role == "tool":
            return _content(block.child(kind), role)
    return reading.unknown(kind, role)


def _file(kind: str, file: Node) -> FilePart:
    ending = file.text("format", "*")
    media_type = f"{'application' if kind == 'document' else kind}/{ending}"
    source = file.child("source")
    url = source.child("s3Location").text("uri") if source.get("s3Location") else ""
    return reading.file(media_type, url, file.text("name", ""))


def _read_result(result: Node, role: Role) -> ToolResult:
    match result.get("content"):
        case [{"json": output}] if output is not None:
            pass
        case _:
            output = reading.output_of(_content(result, "tool"))
    if role == "assistant":
        return reading.server_result(result.text("toolUseId"), output)
    return reading.result(result.text("toolUseId"), output, failed=result.get("status") == "error")


def write(messages: Sequence[Message]) -> list[Object]:
    return [{"role": side.role, "content": _blocks(side)} for side in turns.alternating(messages)]


def _blocks(side: Side) -> list[Object]:
    shown = side.shown if side.role == "user" else map(turns.as_words, side.shown)
    calls = [{"toolUse": {"toolUseId": t.id, "name": t.name, "input": t.input}} for t in side.calls]
    return [*map(_result, side.results), *map(_block, shown), *calls]


def _result(tool: ToolUse) -> Object:
    output = tool.output["error"] if tool.failed else tool.output
    # `json` takes only an object, and `text` nothing blank.
    said = turns.all_as_words(turns.shown_in(output)) or "[no output]"
    content = {"json": output} if isinstance(output, dict) and output else {"text": said}
    status = {"status": "error"} if tool.failed else {}
    return {"toolResult": {"toolUseId": tool.id, "content": [content], **status}}


def _block(shown: Shown) -> Object:
    """Converse fetches from S3, and from nowhere else."""
    match shown:
        case FilePart(url=str(url), media_type=kind) if (
            url.startswith("s3://") and kind in _IMAGE_FORMATS
        ):
            source = {"s3Location": {"uri": url}}
            return {"image": {"format": _IMAGE_FORMATS[kind], "source": source}}
    return {"text": turns.as_words(shown)}
