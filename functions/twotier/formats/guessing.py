"""Tells a message's format from its shape. Read as another, it would lose parts in silence."""

from typing import Any

from twotier.errors import InvalidInput
from twotier.models.formats import Format

_BEDROCK_BLOCKS = {"text", "image", "document", "toolUse", "toolResult", "reasoningContent"}


def format_of(message: Any) -> Format | None:
    """None if several formats have such a message, or none."""
    match message:
        case {"tool_calls": [_, *_]} | {"tool_call_id": str()} | {"function_call": {}}:
            return "openai"
        case {"type": str(kind)} if kind == "reasoning" or kind.endswith(("_call", "_output")):
            return "openai-responses"
        case {"content": [*parts]}:
            return next(filter(None, map(_format_of_part, parts)), None)
    return None


def _format_of_part(part: Any) -> Format | None:
    match part:
        case {"type": "image_url"} | {"type": "file", "file": {}}:
            return "openai"
        case {"type": "input_text" | "output_text" | "input_image" | "input_file"}:
            return "openai-responses"
        case {"type": "tool_use" | "server_tool_use"} | {"tool_use_id": _}:
            return "anthropic"
        case {"type": "image" | "document", "source": {}}:
            return "anthropic"
        case {"type": "tool_call"} | {"type": "tool_result", "output": _}:
            return "twotier"
        case {"type": "file", "media_type": _}:
            return "twotier"
        case dict() if len(part) == 1 and part.keys() <= _BEDROCK_BLOCKS:
            return "bedrock"
    return None


def likely_vendor(message: Any) -> Format | None:
    """By what our own format refuses, though more than one vendor's may take it."""
    match message:
        case {"stop_reason": _} | {"content": [{"citations": _} | {"cache_control": _}, *_]}:
            return "anthropic"
        case {"content": [{"type": "thinking" | "redacted_thinking"}, *_]}:
            return "anthropic"
        case {"type": "message"}:
            return "openai-responses"
        case {"role": "developer"} | {"refusal": _} | {"tool_calls": _} | {"annotations": _}:
            return "openai"
    return None


def refuse_another_format(format: Format, message: Any, path: str) -> None:
    found = format_of(message) or (likely_vendor(message) if format == "twotier" else None)
    if found not in (None, format):
        raise InvalidInput(
            f"{path}: looks like a message in the {found} format, but is read as {format}. "
            f'Set "format": "{found}", and send one format in a request.'
        )
