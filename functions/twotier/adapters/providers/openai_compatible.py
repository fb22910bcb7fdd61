"""Any server that speaks OpenAI's Chat Completions and Embeddings."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

import openai
from pydantic import SecretStr

from twotier.adapters.providers.deadline_http import Deadline, client_for
from twotier.adapters.providers.embedding_calls import GEMINI_PREFIXES, BatchEmbedder, Role
from twotier.adapters.providers.model_failures import STRUCTURED_MAX_TOKENS, Ending, Service
from twotier.adapters.providers.prompt_turns import turns_of
from twotier.adapters.providers.sdk_loading import ambient_headers
from twotier.errors import BadModelOutput
from twotier.formats.turns import in_words
from twotier.models.chat import Completion, Prompt, Usage
from twotier.settings import Settings

Json = dict[str, Any]
Choices = dict[str, list[Json]]
"""Ways to send an option, the best first, under a pattern for the errors that refuse one."""

_OPENAI = "https://api.openai.com/v1"
_ENDINGS: dict[str | None, Ending] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "stop_sequence", "end_turn"), "finished"),
    **dict.fromkeys(("length", "model_length"), "cut off"),
    "content_filter": "refused",
}
_THINK, _THOUGHT = "<think>", "</think>"
_FOR_JSON = "TWOTIER_STRUCTURED_OUTPUT and TWOTIER_EXTRACTION_MODEL"

# Models that were trained with a mark on each text, which no server adds.
_PREFIXES: dict[str, dict[Role, str]] = {
    r"\be5-(small|base|large)(?!.*instruct)": {"query": "query: ", "document": "passage: "},
    r"nomic-embed-text": {"query": "search_query: ", "document": "search_document: "},
    r"embeddinggemma|gemini-embedding-2": GEMINI_PREFIXES,
}
_TOO_LONG = r"too (long|large|many)|context (length|size)|maximum.*tokens|less than \d+ tokens"
_SHORTEST_CUT = 64


class _Negotiator:
    """Servers differ in the options that they take, and only their errors tell.

    A refusal costs no tokens, and the form that worked is kept for the life of the process.
    """

    def __init__(self) -> None:
        self._worked: dict[str, int] = {}

    def send(self, create: Callable[..., Any], request: Json, choices: Choices) -> Any:
        tried = dict.fromkeys(choices, 0) | self._worked
        while True:
            options = {k: v for name in choices for k, v in choices[name][tried[name]].items()}
            try:
                answer = create(**request, **options)
            except openai.APIStatusError as error:
                left = (name for name in choices if tried[name] + 1 < len(choices[name]))
                refused = next((name for name in left if _says(error, name)), None)
                if refused is None:
                    raise
                tried[refused] += 1
            else:
                self._worked = tried
                return answer


class OpenAIChat:
    def __init__(self, settings: Settings, model: str) -> None:
        self._settings = settings
        self._service = Service(
            provider=_name_of(settings.openai_base_url),
            model=model,
            credential="OPENAI_API_KEY",
            model_setting="TWOTIER_CHAT_MODEL or TWOTIER_EXTRACTION_MODEL",
            url_setting="OPENAI_BASE_URL",
            option_settings="TWOTIER_REASONING_EFFORT, TWOTIER_REPLY_MAX_TOKENS",
        )
        self._create = _route(
            "chat.completions.create", settings.openai_base_url, settings.openai_api_key
        )
        self._replies, self._extractions = _Negotiator(), _Negotiator()

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion:
        request = self._request(prompt.system, _messages(prompt))
        choices = self._limit(self._settings.reply_max_tokens)
        answer, ending = self._complete(self._replies, request, choices, timeout_seconds)
        return self._service.checked(answer, ending, must_finish=False)

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        request = self._request(prompt.system, _messages(prompt)) | {"stream": True}
        choices: Choices = {
            "stream_options|include_usage": [{"stream_options": {"include_usage": True}}, {}],
            **self._limit(self._settings.reply_max_tokens),
        }
        answer, pieces = _Answer(), []
        with _call(self._service, timeout_seconds) as deadline:
            chunks = deadline.run(lambda: self._replies.send(self._create, request, choices))
            texts = (answer.read(chunk, "delta") for chunk in deadline.iterate(chunks))
            for text in _after_thinking(filter(None, texts)):
                pieces.append(text)
                yield text
        if answer.ending is None:
            raise self._service.unreadable()
        whole = Completion("".join(pieces), answer.usage)
        yield self._service.checked(whole, answer.ending, must_finish=False)

    def complete_json(
        self, system: str, user: str, schema: Json, timeout_seconds: float
    ) -> Completion:
        # Some servers ignore the format, and others enforce it without showing it to the model.
        told = f"{system}\n\nAnswer with only a JSON object of this schema:\n{json.dumps(schema)}"
        request = self._request(told.strip(), [{"role": "user", "content": user}])
        choices = {
            "response.format|json.(schema|object|mode)|structured.output": self._formats(schema),
            # A small model's whole context may be less than this limit.
            **self._limit(STRUCTURED_MAX_TOKENS, {}),
        }
        try:
            answer, ending = self._complete(self._extractions, request, choices, timeout_seconds)
        except BadModelOutput as error:
            raise BadModelOutput(f"{error} If every input fails, check {_FOR_JSON}.") from None
        text = self._service.checked(answer, ending, must_finish=True).text
        if not (document := _json_in(text)):
            raise BadModelOutput(f"{self._service.model} gave no JSON. Check {_FOR_JSON}.")
        return Completion(document, answer.usage)

    def _request(self, system: str, messages: list[Json]) -> Json:
        opening = [{"role": "system", "content": system}] if system.strip() else []
        effort = self._settings.reasoning_effort or openai.omit
        return {
            "model": self._service.model,
            "messages": [*opening, *messages],
            "reasoning_effort": effort,
        }

    def _limit(self, tokens: int, *last_resort: Json) -> Choices:
        """A server that does not know the newer name may ignore it, so it gets the older first."""
        ways = [{"max_tokens": tokens}, {"max_completion_tokens": tokens}]
        ways = ways if self._settings.openai_base_url else ways[::-1]
        return {r"max_(\w+_)?tokens|in the completion": [*ways, *last_resort]}

    def _formats(self, schema: Json) -> list[Json]:
        strict = {"name": "answer", "strict": True, "schema": schema}
        ways: dict[str, Json] = {
            "json_schema": {"response_format": {"type": "json_schema", "json_schema": strict}},
            "json_object": {"response_format": {"type": "json_object"}},
            "none": {},
        }
        return list(ways.values())[list(ways).index(self._settings.structured_output) :]

    def _complete(
        self, negotiator: _Negotiator, request: Json, choices: Choices, timeout_seconds: float
    ) -> tuple[Completion, Ending]:
        answer = _Answer()
        with _call(self._service, timeout_seconds) as deadline:
            response = deadline.run(lambda: negotiator.send(self._create, request, choices))
            text = "".join(_after_thinking(iter([answer.read(response, "message")])))
        if answer.ending is None:
            raise self._service.unreadable()
        return Completion(text, answer.usage), answer.ending


class _Answer:
    """What a response, or a stream's chunks so far, say besides their text."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.ending: Ending | None = None

    def read(self, response: Any, field: str) -> str:
        """The SDK checks no types, and a chunk may lack any part."""
        if counts := response.usage:
            self.usage = Usage(
                input_tokens=counts.prompt_tokens or 0, output_tokens=counts.completion_tokens or 0
            )
        if not response.choices:
            return ""
        reason, message = response.choices[0].finish_reason, getattr(response.choices[0], field)
        if message and message.refusal:
            self.ending = "refused"
        elif reason and reason != "error" and self.ending != "refused":
            self.ending = _ENDINGS.get(reason, "unknown")
        content = message and message.content
        if isinstance(content, list):
            return "".join(part["text"] for part in content if part["type"] == "text")
        return str(content or "")


def _messages(prompt: Prompt) -> list[Json]:
    """Tool calls go as text, since many servers and models take no tools."""
    return [
        {
            "role": "assistant" if turn.by_model else "user",
            "content": "\n\n".join(in_words(part) for part in turn.parts),
        }
        for turn in turns_of(prompt.messages)
    ]


def _after_thinking(pieces: Iterator[str]) -> Iterator[str]:
    """Some servers leave a model's thinking at the start of its text, between tags."""
    held = ""
    for piece in pieces:
        held = (held + piece).lstrip()
        text = held.partition(_THOUGHT)[2].lstrip() if held.startswith(_THINK) else held
        if text and not _THINK.startswith(held):
            yield text
            yield from pieces
            return
    if held and not held.startswith(_THINK):
        yield held


def _json_in(text: str) -> str:
    """A model that is held to no format may put words, or a code fence, round its answer."""
    if not text.startswith("{"):
        # Where the prompt's template opens the thinking, only its closing tag is in the text.
        text = text.split(_THOUGHT, 1)[-1]
    found = re.search(r"\{.*\}", text, re.DOTALL)
    return found[0] if found else ""


class OpenAIEmbedder(BatchEmbedder):
    def __init__(self, settings: Settings, model: str, dimensions: int | None) -> None:
        url = settings.embedding_base_url or settings.openai_base_url
        key = settings.embedding_api_key
        # The chat key is for the chat server alone.
        is_shared = (url or _OPENAI).rstrip("/") == (settings.openai_base_url or _OPENAI).rstrip(
            "/"
        )
        borrows = is_shared and key is None
        service = Service(
            provider=_name_of(url),
            model=model,
            credential="OPENAI_API_KEY" if borrows else "TWOTIER_EMBEDDING_API_KEY",
            model_setting="TWOTIER_EMBEDDING_MODEL",
            url_setting="OPENAI_BASE_URL" if is_shared else "TWOTIER_EMBEDDING_BASE_URL",
            option_settings="TWOTIER_EMBEDDING_DIMENSIONS",
        )
        marks = (p for family, p in _PREFIXES.items() if re.search(family, model, re.IGNORECASE))
        super().__init__(
            service, dimensions, batch_texts=32, max_bytes=8_000, prefixes=next(marks, None)
        )
        self._create = _route("embeddings.create", url, settings.openai_api_key if borrows else key)
        self._negotiator = _Negotiator()

    def _call(self, timeout_seconds: float) -> AbstractContextManager[Deadline]:
        return _call(self._service, timeout_seconds)

    def _request(self, texts: list[str], role: Role) -> list[list[float]]:
        """No server tells its limits. So a refused batch is halved, and so is a text too long."""
        request = {"model": self._service.model, "input": texts, "encoding_format": "float"}
        sizes = [{"dimensions": self._dimensions}] if self._dimensions else []
        try:
            answer = self._negotiator.send(self._create, request, {"dimension": [*sizes, {}]})
        except openai.APIStatusError as error:
            if (half := len(texts) // 2) and _says(error, f"{_TOO_LONG}|batch"):
                return self._request(texts[:half], role) + self._request(texts[half:], role)
            if len(texts[0]) > _SHORTEST_CUT and _says(error, _TOO_LONG):
                return self._request([texts[0][: len(texts[0]) // 2]], role)
            raise
        return [item.embedding for item in sorted(answer.data, key=lambda item: item.index or 0)]


def _says(error: openai.APIStatusError, pattern: str) -> bool:
    """Some servers give a 500 for a request that they cannot take."""
    is_refusal = error.status_code in (400, 413, 422, 500, 501)
    return is_refusal and bool(re.search(pattern, error.message, re.IGNORECASE))


def _name_of(url: str | None) -> str:
    return "twotier's model server" if url else "OpenAI"


@contextmanager
def _call(service: Service, timeout_seconds: float) -> Generator[Deadline]:
    """The SDK's errors can quote the conversation or the key, so they are not chained."""
    try:
        with service.call(timeout_seconds) as deadline:
            yield deadline
    except openai.APIStatusError as error:
        raise service.rejected(error.status_code, error.message) from None
    except openai.APITimeoutError:
        raise service.timed_out(timeout_seconds) from None
    except openai.APIConnectionError:
        raise service.unreachable() from None
    except (openai.APIError, AttributeError, LookupError, TypeError):  # JSON of another shape
        raise service.unreadable() from None


def _route(name: str, url: str | None, key: SecretStr | None) -> Callable[..., Any]:
    """The SDK's method of this name. Nothing that the SDK takes from the environment is sent."""
    client = openai.OpenAI(
        base_url=url or _OPENAI,
        api_key="unused",
        http_client=client_for(url or _OPENAI),
        max_retries=0,
        timeout=None,
    )
    unwanted = [*ambient_headers("OPENAI_CUSTOM_HEADERS"), "OpenAI-Organization", "OpenAI-Project"]
    headers: Json = {name.lower(): openai.omit for name in unwanted}
    # The SDK lets only a request, not a client, go without a key.
    headers["authorization"] = f"Bearer {key.get_secret_value()}" if key else openai.omit
    return partial(attrgetter(name)(client), extra_headers=headers)
