"""The Messages API, at Anthropic and on Bedrock, with the rules that those services enforce."""

import base64
import json
import re
import struct
import zlib
from itertools import pairwise

from tests.support.fake_model import (
    BREAK_OFF,
    END_EARLY,
    FakeModel,
    ended,
    require,
    streamed_words,
)

_VERSION = "2026-10-21"
_FIELDS = {"max_tokens", "messages", "system", "thinking", "tools", "tool_choice"}
_UNSUPPORTED_KEYWORDS = {"minimum", "maximum", "minLength", "maxLength", "maxItems", "oneOf"}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


class FakeAnthropic(FakeModel):
    key = "test-anthropic-key"
    workspace = None
    """Set for a key that can act in several, so that each request must name this one."""

    def check(self, request):
        body = request.body
        if route := re.fullmatch(r"/model/(.+)/invoke(-with-response-stream)?", request.path):
            signature = request.headers.get("Authorization", "")
            require(re.match(r"AWS4-HMAC-SHA256 .*/bedrock/aws4_request", signature), "Denied", 403)
            require(
                re.match(r"[a-z-]+\.anthropic\.", route[1]), "on-demand throughput isn't supported"
            )
            require("anthropic_version" in body, "anthropic_version: Field required")
            fields, streams = _FIELDS | {"anthropic_version"}, bool(route[2])
        else:
            require(request.path == "/v1/messages", "Not found", 404)
            sent = request.headers.get_all("Authorization")
            require(sent == [f"Bearer {self.key}"], "invalid key", 401)
            workspace = request.headers["anthropic-workspace-id"]
            require(workspace == self.workspace, "anthropic-workspace-id is required for this key")
            require(request.headers["anthropic-version"] == _VERSION, "anthropic-version: invalid")
            require(body["model"].startswith("claude-"), f"model: {body['model']}", 404)
            fields, streams = _FIELDS | {"model", "stream", "output_config"}, body.get("stream")
        require(set(body) <= fields, f"{set(body) - fields}: Extra inputs are not permitted")
        _check_messages(body)
        _check_options(body)
        return ("structured" if _schema(body) else "chat"), streams

    def answer(self, request, exchange, kind, streams, outcome):
        body = request.body
        system = _text(body.get("system", ""))
        messages = [{"role": m["role"], "text": _text(m["content"])} for m in body["messages"]]
        if kind == "chat":
            whole = self.chat(system, messages)
        else:
            whole = json.dumps(self.structured(system, messages[-1]["text"], _schema(body)))
        by_tool = kind == "structured" and "tools" in body
        reasons = ("tool_use" if by_tool else "end_turn", "max_tokens", "refusal")
        text, reason = ended(whole, outcome, reasons)
        # Unless told not to, the model thinks, and its text is not the first block.
        thinks = body.get("thinking") != {"type": "disabled"}
        blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}] if thinks else []
        if by_tool and reason in ("tool_use", "max_tokens"):
            call = {"type": "tool_use", "id": "toolu_01", "name": body["tools"][0]["name"]}
            blocks.append({**call, "input": json.loads(text) if text == whole else {}})
        elif text:
            blocks.append({"type": "text", "text": text})
        message = _message(body, blocks, reason, len(text.split()))
        if not streams:
            return exchange.send_json(200, message)
        events = _events(message, outcome, exchange)
        if request.path.startswith("/model/"):
            return exchange.send_chunks("application/vnd.amazon.eventstream", map(_frame, events))
        lines = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events)
        return exchange.send_chunks("text/event-stream", lines)

    def send_error(self, request, exchange, status):
        error = {"type": _ERROR_TYPES.get(status.code, "api_error"), "message": status.message}
        on_bedrock = request.path.startswith("/model/")
        body = {"message": status.message} if on_bedrock else {"type": "error", "error": error}
        exchange.send_json(status.code, body, {"Retry-After": 30} if status.code == 429 else {})


def breakpoints(body):
    """The text of each block up to which a request asks for caching."""
    contents = [body.get("system", []), *(message["content"] for message in body["messages"])]
    return [b["text"] for content in contents for b in _blocks(content) if "cache_control" in b]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content):
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")


def _schema(body):
    if "tools" in body and body.get("tool_choice") != {"type": "none"}:
        return body["tools"][0]["input_schema"]
    return body.get("output_config", {}).get("format", {}).get("schema")


def _check_messages(body):
    roles = [message["role"] for message in body["messages"]]
    require(roles[:1] == roles[-1:] == ["user"], "messages: must start and end with the user")
    require(set(roles) <= {"user", "assistant"}, "messages: unexpected role")
    turns = [_blocks(message["content"]) for message in body["messages"]]
    require(all(turns), "messages: content must not be empty")
    blocks = [block for turn in [_blocks(body.get("system", [])), *turns] for block in turn]
    require(all(b["text"].strip() for b in blocks if b["type"] == "text"), "text must not be blank")
    require(sum("cache_control" in block for block in blocks) <= 4, "too many cache breakpoints")
    calls = [block for block in blocks if block["type"] == "tool_use"]
    require(len({call["id"] for call in calls}) == len(calls), "tool_use ids must be unique")
    for call in calls:
        require(re.fullmatch(r"[A-Za-z0-9_-]+", call["id"]), "tool_use.id: bad pattern")
        require(isinstance(call["input"], dict), "tool_use.input: must be an object")
        require(call["name"] in [t["name"] for t in body.get("tools", [])], "must define tools")
    for before, (role, turn) in zip([[], *turns], zip(roles, turns, strict=True), strict=False):
        asked = sorted(block["id"] for block in before if block["type"] == "tool_use")
        answered = sorted(b["tool_use_id"] for b in turn if b["type"] == "tool_result")
        require(asked == answered, "each tool_use needs its tool_result in the next message")
        require(role == "user" or not answered, "tool_result belongs in a user message")
        for first, second in pairwise(block["type"] for block in turn):
            require(second != "tool_result" or first == second, "tool_result must come first")


def _check_options(body):
    require(body.get("max_tokens", 0) > 0, "max_tokens: Field required")
    for tool in body.get("tools", []):
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool["name"]), "tools.name: bad pattern")
    forced = body.get("tool_choice", {}).get("type") in ("tool", "any")
    thinks = body.get("thinking") != {"type": "disabled"}
    require(not (forced and thinks), "Thinking may not be enabled when tool_choice forces tool use")
    if "output_config" in body:
        _check_schema(_schema(body))


def _check_schema(schema):
    require(not _UNSUPPORTED_KEYWORDS & set(schema), "output_config.format: unsupported keyword")
    if schema.get("type") == "object":
        require(schema.get("additionalProperties") is False, "output_config.format: open object")
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for child in filter(None, [*named, *schema.get("anyOf", []), schema.get("items")]):
        _check_schema(child)


def _message(body, blocks, reason, output_tokens):
    return {
        "id": "msg_01",
        "type": "message",
        "role": "assistant",
        "model": body.get("model", "claude"),
        "content": blocks,
        "stop_reason": reason,
        "usage": {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": output_tokens},
    }


def _events(message, outcome, exchange):
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        kind, at = block["type"], {"index": index}
        yield {"type": "content_block_start", **at, "content_block": block | {kind: ""}}
        for word in streamed_words(block[kind], outcome if kind == "text" else None, exchange):
            delta = {"type": f"{kind}_delta", kind: word}
            yield {"type": "content_block_delta", **at, "delta": delta}
        yield {"type": "content_block_stop", **at}
    if outcome == BREAK_OFF:
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    elif outcome != END_EARLY:
        usage = {"output_tokens": message["usage"]["output_tokens"]}
        delta = {"stop_reason": message["stop_reason"]}
        yield {"type": "message_delta", "delta": delta, "usage": usage}
        yield {"type": "message_stop"}


def _frame(event):
    """One message in AWS's binary event-stream encoding."""
    if event["type"] == "error":
        labels = {":message-type": "exception", ":exception-type": "serviceUnavailableException"}
        document = {"message": event["error"]["message"]}
    else:
        labels = {":message-type": "event", ":event-type": "chunk"}
        document = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in labels.items()
    )
    payload = json.dumps(document).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    framed = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return framed + struct.pack(">I", zlib.crc32(framed))
