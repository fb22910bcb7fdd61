"""All that touches the google-genai SDK, which is slow to import."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types
from google.genai.client import DebugConfig

from twotier.adapters.providers.deadline_http import Deadline, client_for, tls_context
from twotier.adapters.providers.model_failures import Ending, Service
from twotier.models.chat import Completion, Usage
from twotier.settings import Settings

_BATCH_TEXTS = 100
_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_ENDINGS: dict[str, Ending] = {
    "STOP": "finished",
    "MAX_TOKENS": "cut off",
    "CONTINUATION": "cut off",
    **dict.fromkeys(_REFUSALS, "refused"),
}


class GeminiSdk:
    def __init__(self, settings: Settings, service: Service) -> None:
        self._service = service
        self._client = _client(settings)

    def embed(self, texts: list[str], config: Any, timeout_seconds: float) -> list[list[float]]:
        embed = partial(self._client.models.embed_content, model=self._service.model, config=config)
        vectors: list[list[float]] = []
        with self._call(timeout_seconds) as deadline:
            for start in range(0, len(texts), _BATCH_TEXTS):
                # Given bare strings, newer models answer with one vector for them all.
                batch: Any = [
                    types.Content.model_validate({"parts": [{"text": text}]})
                    for text in texts[start : start + _BATCH_TEXTS]
                ]
                embeddings = deadline.run(partial(embed, contents=batch)).embeddings or []
                if len(embeddings) != len(batch):
                    raise self._service.unreadable()
                vectors += (embedding.values or [] for embedding in embeddings)
        return vectors

    def generate(
        self, contents: Any, config: Any, timeout_seconds: float
    ) -> tuple[Completion, Ending]:
        with self._call(timeout_seconds) as deadline:
            response = deadline.run(
                lambda: self._client.models.generate_content(
                    model=self._service.model, contents=contents, config=config
                )
            )
        if not response.candidates and not response.prompt_feedback:
            raise self._service.unreadable()
        return Completion(_text(response), _usage(response)), _ending(response) or "unknown"

    def stream(
        self, contents: Any, config: Any, timeout_seconds: float
    ) -> Generator[str, None, tuple[Completion, Ending]]:
        pieces: list[str] = []
        usage, ending = Usage(), None
        with self._call(timeout_seconds) as deadline:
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
        return Completion("".join(pieces), usage), ending

    @contextmanager
    def _call(self, timeout_seconds: float) -> Generator[Deadline]:
        """The SDK's errors can quote the conversation or the key, so they are not chained."""
        try:
            with Deadline(timeout_seconds) as deadline:
                yield deadline
        except errors.APIError as error:
            raise self._service.rejected(error.code, str(error)) from None
        except httpx2.TimeoutException:
            raise self._service.timed_out(timeout_seconds) from None
        except httpx2.HTTPError:
            raise self._service.unreachable() from None
        except ValueError:
            raise self._service.unreadable() from None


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
