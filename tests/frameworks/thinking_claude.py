"""A scripted Claude that thinks, and refuses thinking if anything before it has changed."""

import hashlib
import json
from collections import deque

from tests.support.loopback import LoopbackServer

FAIL = "fail"


class ThinkingClaude(LoopbackServer):
    """Calls its first tool if asked about the weather. `script` may hold FAIL, or None for none."""

    def __init__(self):
        super().__init__()
        self.script, self.refused = deque(), []

    @property
    def prompts(self):
        return [request.body for request in self.requests]

    def serve(self, request, exchange):
        body = request.body
        messages = body["messages"]
        for at, message in enumerate(messages):
            for block in blocks(message["content"]):
                if block["type"] == "thinking" and block["signature"] != _signature(body, at):
                    self.refused.append(body)
                    return _refuse(exchange, "The block is bound to a different conversation.")
        if self.script and self.script.popleft() == FAIL:
            return _refuse(exchange, "Scripted failure.")
        last, number = blocks(messages[-1]["content"]), len(self.requests)
        lines = [line for block in last for line in block.get("text", "").splitlines()]
        calls = any(line.startswith("Weather") for line in lines)
        said = {"type": "text", "text": "Noted."}
        if calls:
            name = body["tools"][0]["name"]
            said = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
        signature = _signature(body, len(messages))
        reply = {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [{"type": "thinking", "thinking": "Hm.", "signature": signature}, said],
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        if not body.get("stream"):
            return exchange.send_json(200, reply)
        events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in _events(reply))
        return exchange.send_chunks("text/event-stream", events)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _signature(body, at):
    def bound(content):
        return [{k: v for k, v in b.items() if k != "cache_control"} for b in blocks(content)]

    prefix = [bound(body.get("system", [])), *(bound(m["content"]) for m in body["messages"][:at])]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def _refuse(exchange, message):
    error = {"type": "invalid_request_error", "message": message}
    exchange.send_json(400, {"type": "error", "error": error})


def _events(reply):
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        words = [key for key in ("thinking", "signature", "text") if key in block]
        opening = block | dict.fromkeys(words, "")
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for key in words:
            delta = {"type": f"{key}_delta", key: block[key]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": reply["stop_reason"]}
    yield {"type": "message_delta", "delta": delta, "usage": reply["usage"]}
    yield {"type": "message_stop"}
