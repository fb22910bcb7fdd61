"""Gemini's chat and embedding models. The SDK loads on the first call."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from twotier.adapters.providers.model_failures import STRUCTURED_MAX_TOKENS, Service
from twotier.adapters.providers.prompt_turns import in_words, turns_of
from twotier.adapters.providers.sdk_loading import OnFirstUse
from twotier.errors import EmbedderUnavailable, ModelFailed
from twotier.models.chat import Completion, Prompt
from twotier.models.recall import Vector
from twotier.settings import Settings

if TYPE_CHECKING:
    from twotier.adapters.providers.gemini_sdk import GeminiSdk

DEFAULT_MODEL = "gemini-3.5-flash-lite"


class Gemini:
    def __init__(self, settings: Settings, model: str) -> None:
        self._reply_max_tokens = settings.reply_max_tokens
        self._service = _service(
            model, "TWOTIER_CHAT_MODEL or TWOTIER_EXTRACTION_MODEL", "TWOTIER_REPLY_MAX_TOKENS"
        )
        self._sdk = _sdk_on_first_use(settings, self._service)

    @property
    def name(self) -> str:
        return self._service.model

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion:
        config = _config(prompt.system, self._reply_max_tokens)
        answer, ending = self._sdk.get().generate(_contents(prompt), config, timeout_seconds)
        return self._service.checked(answer, ending, must_finish=False)

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        contents, config = _contents(prompt), _config(prompt.system, self._reply_max_tokens)
        answer, ending = yield from self._sdk.get().stream(contents, config, timeout_seconds)
        yield self._service.checked(answer, ending, must_finish=False)

    def complete_json(
        self, system: str, user: str, schema: dict[str, Any], timeout_seconds: float
    ) -> Completion:
        config = _config(system, STRUCTURED_MAX_TOKENS)
        config |= {"response_mime_type": "application/json", "response_json_schema": schema}
        contents = [{"role": "user", "parts": [{"text": user}]}]
        answer, ending = self._sdk.get().generate(contents, config, timeout_seconds)
        return self._service.checked(answer, ending, must_finish=True)


def _contents(prompt: Prompt) -> list[dict[str, Any]]:
    """Tool calls go as text: Gemini wants its own thought signature on a function call."""
    return [
        {
            "role": "model" if turn.by_model else "user",
            "parts": [{"text": "\n\n".join(in_words(part) for part in turn.parts)}],
        }
        for turn in turns_of(prompt.messages)
    ]


def _config(system: str, max_tokens: int) -> dict[str, Any]:
    return {
        "system_instruction": system if system.strip() else None,
        "max_output_tokens": max_tokens,
        "automatic_function_calling": {"disable": True},
        "automatic_continuation": False,
    }


@dataclass(frozen=True)
class _Task:
    """How a model is told whether it embeds a query or a document."""

    max_bytes: int
    """A token is at least one byte of UTF-8, so this many fit the model's limit in any script."""
    task_type: str | None = None
    prefix: str = ""

    def text_for(self, text: str) -> str:
        whole = self.prefix + (text.strip() or "(empty)")
        return whole.encode(errors="replace")[: self.max_bytes].decode(errors="ignore")


_TYPED_TASKS = _Task(2_000, "RETRIEVAL_QUERY"), _Task(2_000, "RETRIEVAL_DOCUMENT")
_PREFIXED_TASKS = (
    _Task(8_000, prefix="task: search result | query: "),
    _Task(8_000, prefix="title: none | text: "),
)


class GeminiEmbedder:
    def __init__(self, settings: Settings) -> None:
        self._model = settings.embedding_model.removeprefix("models/")
        self._dimensions = settings.embedding_dimensions
        typed = self._model == "gemini-embedding-001"
        self._query, self._document = _TYPED_TASKS if typed else _PREFIXED_TASKS
        service = _service(self._model, "TWOTIER_EMBEDDING_MODEL", "TWOTIER_EMBEDDING_DIMENSIONS")
        self._sdk = _sdk_on_first_use(settings, service)

    @property
    def name(self) -> str:
        return f"{self._model}@{self._dimensions}"

    def embed_query(self, text: str, timeout_seconds: float) -> Vector:
        return self._embed([text], self._query, timeout_seconds)[0]

    def embed_documents(self, texts: Sequence[str], timeout_seconds: float) -> list[Vector]:
        return self._embed(texts, self._document, timeout_seconds) if texts else []

    def _embed(self, texts: Sequence[str], task: _Task, timeout_seconds: float) -> list[Vector]:
        config = {"output_dimensionality": self._dimensions, "task_type": task.task_type}
        inputs = [task.text_for(text) for text in texts]
        try:
            vectors = self._sdk.get().embed(inputs, config, timeout_seconds)
        except ModelFailed as error:
            raise EmbedderUnavailable(str(error)) from error
        return [self._unit(vector) for vector in vectors]

    def _unit(self, vector: list[float]) -> Vector:
        if len(vector) != self._dimensions:
            raise EmbedderUnavailable(
                f"{self._model} gave {len(vector)} dimensions, not {self._dimensions}. "
                "Check TWOTIER_EMBEDDING_DIMENSIONS."
            )
        length = math.hypot(*vector)
        if not 0 < length < math.inf:
            raise EmbedderUnavailable(f"{self._model} gave a zero or non-finite vector. Try again.")
        return [value / length for value in vector]


def _service(model: str, model_setting: str, option_setting: str) -> Service:
    return Service(
        provider="Gemini",
        model=model,
        credential="GEMINI_API_KEY",
        model_setting=model_setting,
        url_setting="GOOGLE_GEMINI_BASE_URL",
        option_settings=f"GEMINI_API_VERSION, {option_setting}",
    )


def _sdk_on_first_use(settings: Settings, service: Service) -> "OnFirstUse[GeminiSdk]":
    settings.require("gemini_api_key")

    def load() -> "GeminiSdk":
        from twotier.adapters.providers.gemini_sdk import GeminiSdk

        return GeminiSdk(settings, service)

    return OnFirstUse(load)
