"""Chat Completions and Embeddings, with OpenAI's rules or those of a server that imitates it."""

import json
import re

from tests.support.fake_gemini import bag_of_words
from tests.support.fake_model import (
    BREAK_OFF,
    END_EARLY,
    FakeModel,
    ended,
    require,
    streamed_words,
)

_FIELDS = {
    *("model", "messages", "stream", "stream_options", "response_format", "reasoning_effort"),
    *("max_tokens", "max_completion_tokens", "input", "encoding_format", "dimensions"),
}


class FakeOpenAI(FakeModel):
    """As it comes, it is OpenAI with a reasoning model. Assign these to play another server."""

    key = "test-openai-key"
    """None takes any key, or none."""
    models = ("gpt-test", "text-embedding-3-small")
    refuses = ("max_tokens",)
    """Fields of a request, and types of response format."""
    before = after = ""
    """What the model writes round its text."""
    dimensions = 1536
    max_texts, max_characters = 2048, 8192

    def __init__(self, chat=None, structured=None, embed=bag_of_words):
        super().__init__(chat, structured)
        self.embed = embed

    def check(self, request):
        body = request.body
        require(request.path in ("/v1/chat/completions", "/v1/embeddings"), "Not found", 404)
        sent = request.headers.get_all("Authorization")
        require(self.key is None or sent == [f"Bearer {self.key}"], "Incorrect API key", 401)
        require(body["model"] in self.models, "The model does not exist", 404)
        for name in body:
            require(name in _FIELDS and name not in self.refuses, f"Unsupported parameter: {name}")
        if request.path.endswith("embeddings"):
            texts = body["input"]
            require(all(texts), "input cannot be an empty string")
            require(len(texts) <= self.max_texts, "batch size is over the limit", 413)
            require(max(map(len, texts)) <= self.max_characters, "maximum context length passed")
            return "embed", False
        require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
        roles = "".join(message["role"][0] for message in body["messages"])
        require(re.fullmatch("s?(ua)*u", roles), "Conversation roles must alternate")
        require(all(m["content"].strip() for m in body["messages"]), "content must not be empty")
        form = body.get("response_format", {})
        require(form.get("type") not in self.refuses, "This response_format type is unavailable")
        if form.get("type") == "json_object":
            require("json" in json.dumps(body["messages"]).lower(), "messages must mention JSON")
        if form.get("json_schema", {}).get("strict"):
            _check_strict(form["json_schema"]["schema"])
        return ("structured" if _schema(body) else "chat"), body.get("stream")

    def answer(self, request, exchange, kind, streams, outcome):
        body = request.body
        if kind == "embed":
            size = body.get("dimensions", self.dimensions)
            vectors = [list(self.embed(text, size)) for text in body["input"]]
            data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
            return exchange.send_json(200, {"data": data[::-1]})
        messages = [{"role": m["role"], "text": m["content"]} for m in body["messages"]]
        system = messages.pop(0)["text"] if messages[0]["role"] == "system" else ""
        if kind == "chat":
            whole = self.chat(system, messages)
        else:
            whole = json.dumps(self.structured(system, messages[-1]["text"], _schema(body)))
        text, reason = ended(self.before + whole + self.after, outcome, ("stop", "length", None))
        refusal = None if reason else "I cannot help with that."
        last = {"index": 0, "finish_reason": reason or "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": len(text.split())}
        if not streams:
            message = {"content": text or None, "refusal": refusal, "reasoning_content": "Hm."}
            choices = [last | {"message": message}]
            return exchange.send_json(200, {"choices": choices, "usage": usage})

        def chunks():
            yield {"choices": []}  # Azure opens with its filter's verdict on the prompt
            yield {"choices": [{"delta": {"reasoning_content": "Hm.", "refusal": refusal}}]}
            for word in streamed_words(text, outcome, exchange):
                yield {"choices": [{"delta": {"content": word}}]}
            if outcome == BREAK_OFF:
                yield {"error": {"message": "Overloaded"}}
            elif outcome != END_EARLY:
                yield {"choices": [last | {"delta": {}}]}
                yield {"choices": [], "usage": usage if "stream_options" in body else None}

        def lines():
            yield from (f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks())
            yield b"data: [DONE]\n\n"

        return exchange.send_chunks("text/event-stream", lines())

    def send_error(self, request, exchange, status):
        headers = {"Retry-After": 30} if status.code == 429 else {}
        exchange.send_json(status.code, {"error": {"message": status.message}}, headers)


def _schema(body):
    """The one that the model is shown, which is all that a server without formats has."""
    shown = re.search(r"schema:\n(\{.*\})$", body["messages"][0]["content"])
    return shown and json.loads(shown[1])


def _check_strict(schema):
    invalid = "Invalid schema for response_format"
    require(not {"default", "oneOf", "allOf"} & set(schema), invalid)
    if schema.get("type") == "object":
        require(schema.get("additionalProperties") is False, invalid)
        require(set(schema.get("required", ())) == set(schema["properties"]), invalid)
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for child in filter(None, [*named, *schema.get("anyOf", []), schema.get("items")]):
        _check_strict(child)
