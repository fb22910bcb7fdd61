"""All that touches the Anthropic SDK, which is slow to import."""

import json
import os
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import anthropic
import httpx2
from anthropic.types import Message, MessageDeltaUsage, RawMessageStreamEvent

from twotier.adapters.providers.deadline_http import Deadline, client_for
from twotier.adapters.providers.model_failures import Ending, Service
from twotier.errors import ModelUnavailable
from twotier.models.chat import Completion, Usage
from twotier.settings import Settings

_ENDINGS: dict[str | None, Ending] = {
    "end_turn": "finished",
    "stop_sequence": "finished",
    "max_tokens": "cut off",
    "model_context_window_exceeded": "cut off",
    "refusal": "refused",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeSdk:
    def __init__(self, settings: Settings, service: Service) -> None:
        self._service = service
        self._credential_errors: tuple[type[Exception], ...] = (anthropic.AnthropicError,)
        if settings.provider == "bedrock":
            from botocore.exceptions import BotoCoreError, ClientError

            self._credential_errors += (BotoCoreError, ClientError, RuntimeError)
            self._messages = _bedrock_client(settings).messages
        else:
            self._messages = _api_client(settings).messages

    def strict(self, schema: dict[str, Any]) -> dict[str, Any]:
        """Closes every object, and moves the limits that Claude rejects into descriptions."""
        return anthropic.transform_schema(schema)

    def create(
        self, request: dict[str, Any], timeout_seconds: float, *, answer_in_tool: bool = False
    ) -> tuple[Completion, Ending]:
        with self._call(timeout_seconds) as deadline:
            message = deadline.run(lambda: self._messages.create(**request))
        if not isinstance(message, Message) or message.content is None:
            raise self._service.unreadable()
        ending = _ENDINGS.get(message.stop_reason, "unknown")
        if answer_in_tool:
            calls = [block.input for block in message.content if block.type == "tool_use"]
            text = json.dumps(calls[0], ensure_ascii=False) if len(calls) == 1 else ""
            ending = "finished" if message.stop_reason == "tool_use" else ending
        else:
            text = "".join(block.text for block in message.content if block.type == "text")
        return Completion(text, _usage(_counts(message.usage))), ending

    def stream(
        self, request: dict[str, Any], timeout_seconds: float
    ) -> Generator[str, None, tuple[Completion, Ending]]:
        pieces: list[str] = []
        counts: dict[str, int] = {}
        stop_reason = None
        with self._call(timeout_seconds) as deadline:
            events: anthropic.Stream[RawMessageStreamEvent] = deadline.run(
                lambda: self._messages.create(**request, stream=True)
            )
            for event in deadline.iterate(events):
                if event.type == "message_start":
                    counts |= _counts(event.message.usage)
                elif event.type == "content_block_delta" and event.delta.type == "text_delta":
                    pieces.append(event.delta.text)
                    yield event.delta.text
                elif event.type == "message_delta":
                    counts |= _counts(event.usage)
                    stop_reason = event.delta.stop_reason
        if stop_reason is None:
            raise self._service.unreadable()
        return Completion("".join(pieces), _usage(counts)), _ENDINGS.get(stop_reason, "unknown")

    @contextmanager
    def _call(self, timeout_seconds: float) -> Generator[Deadline]:
        """The SDK's errors can quote the conversation or the key, so they are not chained."""
        service = self._service
        try:
            with Deadline(timeout_seconds) as deadline:
                yield deadline
        except anthropic.APIStatusError as error:
            raise service.rejected(error.status_code, error.message) from None
        except (anthropic.APITimeoutError, httpx2.TimeoutException):
            raise service.timed_out(timeout_seconds) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError):
            raise service.unreachable() from None
        except (anthropic.APIError, ValueError):
            raise service.unreadable() from None
        except self._credential_errors as error:
            raise ModelUnavailable(
                f"No credentials for {service.provider} could be used ({type(error).__name__}). "
                f"Check {service.credential}."
            ) from None


def _api_client(settings: Settings) -> anthropic.Anthropic:
    key = settings.require("anthropic_api_key")
    url = settings.anthropic_base_url or "https://api.anthropic.com"
    return anthropic.Anthropic(api_key=key, **_options(url, {"Authorization": f"Bearer {key}"}))


def _bedrock_client(settings: Settings) -> anthropic.AnthropicBedrock:
    region = settings.require("aws_region")
    url = settings.anthropic_bedrock_base_url or f"https://bedrock-runtime.{region}.amazonaws.com"
    client = anthropic.AnthropicBedrock(aws_region=region, **_options(url, {}))
    # Requests are signed with the role, even if a Bedrock API key lies in the environment.
    client.api_key = None
    return client


def _options(url: str, headers: dict[str, str]) -> dict[str, Any]:
    # The SDK adds these to every request, and has no switch for it.
    ambient = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
    omitted = {line.partition(":")[0].strip(): anthropic.omit for line in ambient if ":" in line}
    return {
        "base_url": url,
        "http_client": client_for(url),
        "default_headers": omitted | headers,
        "max_retries": 0,
        "timeout": None,
        "open_telemetry": False,
    }


def _counts(usage: anthropic.types.Usage | MessageDeltaUsage | None) -> dict[str, int]:
    names = (*_INPUT_COUNTS, "output_tokens")
    return {name: tokens for name in names if (tokens := getattr(usage, name, None))}


def _usage(counts: dict[str, int]) -> Usage:
    return Usage(
        input_tokens=sum(counts.get(name, 0) for name in _INPUT_COUNTS),
        output_tokens=counts.get("output_tokens", 0),
    )
