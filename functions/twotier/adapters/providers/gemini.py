"""Gemini's chat and embedding models."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types
from google.genai.client import DebugConfig

from twotier.adapters.providers.deadline_http import Deadline, client_for, tls_context
from twotier.adapters.providers.embedding_calls import GEMINI_PREFIXES, BatchEmbedder, Role
from twotier.adapters.providers.model_failures import STRUCTURED_MAX_TOKENS, Ending, Service
from twotier.adapters.providers.prompt_turns import turns_of
from twotier.formats.turns import in_words
from twotier.models.chat import Completion, Prompt, Usage
from twotier.settings import Settings

_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_ENDINGS: dict[str, Ending] = {
    "STOP": "finished",
    "MAX_TOKENS": "cut off",
    "CONTINUATION": "cut off",
    **dict.fromkeys(_REFUSALS, "refused"),
}


class Gemini:
    def __init__(self, settings: Settings, model: str) -> None:
        self._reply_max_tokens = settings.reply_max_tokens
        self._service = _service(
            model, "TWOTIER_CHAT_MODEL or TWOTIER_EXTRACTION_MODEL", "TWOTIER_REPLY_MAX_TOKENS"
        )
        self._client = _client(settings)

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion:
        config = _config(prompt.system, self._reply_max_tokens)
        return self._generate(_contents(prompt), config, timeout_seconds, is_json=False)

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        contents, config = _contents(prompt), _config(prompt.system, self._reply_max_tokens)
        pieces: list[str] = []
        usage, ending = Usage(), None
        with _call(self._service, timeout_seconds) as deadline:
            chunks = self._client.models.generate_content_stream(
                model=self._service.model, contents=contents, config=config
            )
            for chunk in deadline.iterate(chunks):
                usage = _usage(chunk) if chunk.usage_metadata else usage
                ending = _ending(chunk) or ending
                if text := _text(chunk):
                    pieces.append(text)
                    yield text
        if ending is None:
            raise self._service.unreadable()
        yield self._service.checked(Completion("".join(pieces), usage), ending, must_finish=False)

    def complete_json(
        self, system: str, user: str, schema: dict[str, Any], timeout_seconds: float
    ) -> Completion:
        config = _config(system, STRUCTURED_MAX_TOKENS)
        config |= {"response_mime_type": "application/json", "response_json_schema": schema}
        contents = [{"role": "user", "parts": [{"text": user}]}]
        return self._generate(contents, config, timeout_seconds, is_json=True)

    def _generate(
        self, contents: Any, config: Any, timeout_seconds: float, *, is_json: bool
    ) -> Completion:
        with _call(self._service, timeout_seconds) as deadline:
            response = deadline.run(
                lambda: self._client.models.generate_content(
                    model=self._service.model, contents=contents, config=config
                )
            )
        if not response.candidates and not response.prompt_feedback:
            raise self._service.unreadable()
        answer = Completion(_text(response), _usage(response))
        return self._service.checked(answer, _ending(response) or "unknown", must_finish=is_json)


def _contents(prompt: Prompt) -> list[Any]:
    """Tool calls go as text: Gemini wants its own thought signature on a function call."""
    return [
        {
            "role": "model" if turn.by_model else "user",
            "parts": [{"text": "\n\n".join(in_words(part) for part in turn.parts)}],
        }
        for turn in turns_of(prompt.messages)
    ]


def _config(system: str, max_tokens: int) -> Any:
    return {
        "system_instruction": system if system.strip() else None,
        "max_output_tokens": max_tokens,
        "automatic_function_calling": {"disable": True},
        "automatic_continuation": False,
    }


class GeminiEmbedder(BatchEmbedder):
    def __init__(self, settings: Settings, model: str, dimensions: int | None) -> None:
        # The older model is told the task in a field, and all later ones in the text.
        self._is_typed = model == "gemini-embedding-001"
        super().__init__(
            _service(model, "TWOTIER_EMBEDDING_MODEL", "TWOTIER_EMBEDDING_DIMENSIONS"),
            dimensions,
            batch_texts=100,
            max_bytes=2_000 if self._is_typed else 8_000,
            prefixes=None if self._is_typed else GEMINI_PREFIXES,
        )
        self._client = _client(settings)

    def _call(self, timeout_seconds: float) -> AbstractContextManager[Deadline]:
        return _call(self._service, timeout_seconds)

    def _request(self, texts: list[str], role: Role) -> list[list[float]]:
        task = f"RETRIEVAL_{role.upper()}" if self._is_typed else None
        config: Any = {"output_dimensionality": self._dimensions, "task_type": task}
        # Given bare strings, newer models answer with one vector for them all.
        contents: Any = [types.Content(parts=[types.Part(text=text)]) for text in texts]
        answer = self._client.models.embed_content(
            model=self._service.model, contents=contents, config=config
        )
        return [embedding.values or [] for embedding in answer.embeddings or []]


def _service(model: str, model_setting: str, option_setting: str) -> Service:
    return Service(
        provider="Gemini",
        model=model,
        credential="GEMINI_API_KEY",
        model_setting=model_setting,
        url_setting="GOOGLE_GEMINI_BASE_URL",
        option_settings=f"GEMINI_API_VERSION, {option_setting}",
    )


@contextmanager
def _call(service: Service, timeout_seconds: float) -> Generator[Deadline]:
    """The SDK's errors can quote the conversation or the key, so they are not chained."""
    try:
        with service.call(timeout_seconds) as deadline:
            yield deadline
    except errors.APIError as error:
        raise service.rejected(error.code, str(error)) from None


def _client(settings: Settings) -> genai.Client:
    """Every argument that the SDK would otherwise take from the environment is given."""
    url = settings.google_gemini_base_url or "https://generativelanguage.googleapis.com/"
    return genai.Client(
        vertexai=False,
        api_key=settings.require("gemini_api_key"),
        debug_config=DebugConfig(client_mode=None),
        # No timeout: the SDK would send it as X-Server-Timeout, which may not be under 10 s.
        http_options=types.HttpOptions(
            base_url=url,
            api_version=settings.gemini_api_version,
            httpx_client=client_for(url),
            # Never used. Left out, they would have the SDK load the root certificates twice more.
            httpx_async_client=httpx2.AsyncClient(
                transport=httpx2.AsyncBaseTransport(), trust_env=False
            ),
            async_client_args={"ssl": tls_context(url)},
        ),
    )


def _text(response: types.GenerateContentResponse) -> str:
    content = response.candidates[0].content if response.candidates else None
    parts = content.parts if content and content.parts else []
    return "".join(part.text for part in parts if part.text and not part.thought)


def _ending(response: types.GenerateContentResponse) -> Ending | None:
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        return "refused"
    reason = response.candidates[0].finish_reason if response.candidates else None
    return _ENDINGS.get(reason.value, "unknown") if reason else None


def _usage(response: types.GenerateContentResponse) -> Usage:
    counts = response.usage_metadata
    if counts is None:
        return Usage()
    return Usage(
        input_tokens=counts.prompt_token_count or 0,
        output_tokens=(counts.candidates_token_count or 0) + (counts.thoughts_token_count or 0),
    )
