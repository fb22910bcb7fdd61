"""Refuses the messages that a vendor would: by its SDK's types, then by what types cannot say."""

import json
import re
from collections.abc import Iterator
from functools import cache

from pydantic import ConfigDict, TypeAdapter


def check(format, messages):
    {
        "openai": _openai,
        "openai-responses": _responses,
        "anthropic": _anthropic,
        "bedrock": _bedrock,
    }[format](messages)


@cache
def _adapter(kind):
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid"))


def _typed(kind, messages):
    assert _consumed(_adapter(kind).validate_python(messages)) == messages


def _consumed(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: _consumed(item) for key, item in value.items()}
    return [_consumed(item) for item in value] if isinstance(value, list | Iterator) else value


def _calls(calls, id_chars=64):
    """Each is an id, a name and an input."""
    assert len({id_ for id_, _, _ in calls}) == len(calls)
    for id_, name, given in calls:
        assert re.fullmatch(f"[A-Za-z0-9_-]{{1,{id_chars}}}", id_)
        assert re.fullmatch("[A-Za-z0-9_-]{1,64}", name)
        assert isinstance(given, dict)


def _blocks(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    assert blocks
    assert all(block["text"].strip() for block in blocks if "text" in block)
    assert not re.search('url": "(?!http)', json.dumps([b for b in blocks if _is_file(b)]))
    return blocks


def _is_file(block):
    return block.get("type") in ("image", "document", "image_url", "input_image", "input_file")


def _openai(messages):
    from openai.types.chat import ChatCompletionMessageParam

    _typed(ChatCompletionMessageParam, messages)
    calls, waiting = [], []
    for message in messages:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting
        assert re.fullmatch("[A-Za-z0-9_-]{1,64}", message.get("name", "none"))
        if message["content"] is not None or not message.get("tool_calls"):
            _blocks(message["content"])
        for call in message.get("tool_calls", []):
            function = call["function"]
            calls.append((call["id"], function["name"], json.loads(function["arguments"])))
            waiting.append(call["id"])
    assert not waiting
    _calls(calls, id_chars=40)


def _responses(items):
    from openai.types.responses import ResponseInputItemParam

    _typed(ResponseInputItemParam, items)
    calls, waiting = [], []
    for item in items:
        assert "id" not in item
        if item.get("type") == "function_call":
            calls.append((item["call_id"], item["name"], json.loads(item["arguments"])))
            waiting.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            waiting.remove(item["call_id"])
        else:
            assert not waiting
            assert _blocks(item["content"])
            assert item["role"] == "user" or isinstance(item["content"], str)
    assert not waiting
    _calls(calls)


def _alternating(messages, call_of, result_of):
    calls, waiting = [], []
    for at, message in enumerate(messages):
        assert message["role"] == ("user", "assistant")[at % 2]
        blocks = _blocks(message["content"])
        results = [result_of(block) for block in blocks]
        assert results == waiting + [None] * (len(blocks) - len(waiting))
        made = [call for call in map(call_of, blocks) if call]
        assert not (any(map(_is_file, blocks)) if at % 2 else made)
        calls, waiting = calls + made, [id_ for id_, _, _ in made]
    assert not waiting
    _calls(calls)


def _anthropic(messages):
    from anthropic.types import MessageParam

    def result_of(block):
        if block["type"] == "tool_result" and ("content" in block or block.get("is_error")):
            _blocks(block["content"])
        return block.get("tool_use_id")

    _typed(MessageParam, messages)
    _alternating(
        messages,
        lambda b: b["type"] == "tool_use" and (b["id"], b["name"], b["input"]),
        result_of,
    )


@cache
def _converse():
    from botocore.session import get_session

    return get_session().get_service_model("bedrock-runtime").operation_model("Converse")


def _bedrock(messages):
    from botocore.validate import validate_parameters

    def result_of(block):
        if result := block.get("toolResult"):
            assert all(isinstance(b.get("json", {}), dict) for b in _blocks(result["content"]))
            return result["toolUseId"]
        return None

    def call_of(block):
        return (use := block.get("toolUse")) and (use["toolUseId"], use["name"], use["input"])

    validate_parameters({"modelId": "m", "messages": messages}, _converse().input_shape)
    _alternating(messages, call_of, result_of)
