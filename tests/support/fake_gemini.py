"""The Gemini API's generation and embedding routes, with the rules that the service enforces."""

import json
import math
import re
import zlib

from tests.support.fake_model import (
    BREAK_OFF,
    END_EARLY,
    FakeModel,
    Status,
    ended,
    require,
    streamed_words,
)

_ROUTE = r"/v1(?:beta)?/models/([\w.-]+):(\w+)(?:\?alt=sse)?"
_TOKEN_LIMITS = {"gemini-embedding-001": 2_048, "gemini-embedding-2": 8_192}
_TASK_PREFIX = r"^(task: search result \| query: |title: none \| text: )"
_STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def bag_of_words(text, dimensions):
    """Texts that share words point the same way. Like some real vectors, it is not normalised."""
    vector = [0.0] * dimensions
    for word in re.findall(r"\w+", text.lower()) or [text]:
        vector[zlib.crc32(word.encode()) % dimensions] += 1.0
    return vector


class FakeGemini(FakeModel):
    """`embed(text, dimensions)` gives a vector. It gets the text without its task prefix."""

    key = "test-gemini-key"
    quota = math.inf
    """How many more texts it embeds. Each text of a batch counts as a request."""

    def __init__(self, chat=None, structured=None, embed=bag_of_words):
        super().__init__(chat, structured)
        self.embed = embed

    def check(self, request):
        route = re.fullmatch(_ROUTE, request.path)
        require(route, "Not found.", 404)
        model, method = route.groups()
        require(request.headers["x-goog-api-key"] == self.key, "API key not valid.")
        require(int(request.headers.get("X-Server-Timeout", 10)) >= 10, "Deadline is too short.")
        if method == "batchEmbedContents":
            require(model in _TOKEN_LIMITS, f"models/{model} is not found.", 404)
            _check_embedding(model, request.body["requests"])
            require(len(request.body["requests"]) <= self.quota, "Quota exceeded.", 429)
            self.quota -= len(request.body["requests"])
            return "embed", False
        require(model.startswith("gemini-"), f"models/{model} is not found.", 404)
        _check_generation(request.body)
        return ("structured" if _schema(request.body) else "chat"), method.startswith("stream")

    def answer(self, request, exchange, kind, streams, outcome):
        body = request.body
        if kind == "embed":
            embeddings = [{"values": self._vector(item)} for item in body["requests"]]
            return exchange.send_json(200, {"embeddings": embeddings})
        system = _text(body.get("systemInstruction", {"parts": []}))
        messages = [
            {"role": "assistant" if c["role"] == "model" else "user", "text": _text(c)}
            for c in body["contents"]
        ]
        if kind == "chat":
            whole = self.chat(system, messages)
        else:
            whole = json.dumps(self.structured(system, messages[-1]["text"], _schema(body)))
        text, reason = ended(whole, outcome, ("STOP", "MAX_TOKENS", "BLOCKED_PROMPT"))
        if not streams:
            return exchange.send_json(200, _last(text, reason, text))
        chunks = _chunks(text, reason, outcome, exchange)
        lines = (f"data: {json.dumps(chunk)}\r\n\r\n".encode() for chunk in chunks)
        return exchange.send_chunks("text/event-stream", lines)

    def send_error(self, request, exchange, status):
        exchange.send_json(status.code, _error(status))

    def _vector(self, item):
        text = re.sub(_TASK_PREFIX, "", _text(item["content"]))
        return list(self.embed(text, item.get("outputDimensionality", 3072)))


def _text(content):
    return "\n".join(part["text"] for part in content["parts"])


def _schema(body):
    return body.get("generationConfig", {}).get("responseJsonSchema")


def _check_embedding(model, items):
    require(0 < len(items) <= 100, "At most 100 requests can be in one batch.")
    for item in items:
        text = _text(item["content"])
        require(item["model"] == f"models/{model}", "The models of a batch must agree.")
        require(text, "The content contains an empty Part.")
        # The worst case of a tokenizer that falls back to bytes.
        require(len(text.encode()) <= _TOKEN_LIMITS[model], "The input is too long.")
        require("taskType" not in item or model.endswith("001"), "task_type is not supported.")


def _check_generation(body):
    roles = [content["role"] for content in body["contents"]]
    alternating = ["user", "model"] * (len(roles) // 2) + ["user"]
    require(roles == alternating, "Turns must alternate, starting and ending with the user.")
    for content in filter(None, [*body["contents"], body.get("systemInstruction")]):
        require(content["parts"], "contents.parts must not be empty.")
        for part in content["parts"]:
            require("functionCall" not in part, "Function call is missing a thought_signature.")
            require(part.get("text"), "A part must have a text parameter.")
    if _schema(body):
        mime_type = body["generationConfig"].get("responseMimeType")
        require(mime_type == "application/json", "A schema needs the JSON mime type.")


def _candidate(text):
    thought = {"text": "Hm.", "thought": True}
    return {"content": {"role": "model", "parts": [thought, {"text": text}]}} if text else {}


def _last(text, reason, whole):
    if reason == "BLOCKED_PROMPT":
        return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    return {
        "candidates": [{**_candidate(text), "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": len(whole.split())},
    }


def _chunks(text, reason, outcome, exchange):
    for word in streamed_words(text, outcome, exchange):
        yield {"candidates": [_candidate(word)]}
    if outcome == BREAK_OFF:
        yield _error(Status(503, "The model is overloaded."))
    elif outcome != END_EARLY:
        yield _last("", reason, text)


def _error(status):
    name = _STATUSES.get(status.code, "UNAVAILABLE")
    return {"error": {"code": status.code, "message": status.message, "status": name}}
