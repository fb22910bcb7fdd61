"""Claude, through the Anthropic API or Amazon Bedrock."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from typing import Any

import anthropic
from anthropic.types import Message, MessageDeltaUsage, RawMessageStreamEvent

from twotier.adapters.providers.deadline_http import Deadline, client_for
from twotier.adapters.providers.model_failures import (
    BEDROCK_ROLE,
    STRUCTURED_MAX_TOKENS,
    Ending,
    Service,
)
from twotier.adapters.providers.prompt_turns import PromptTurn, turns_of
from twotier.adapters.providers.sdk_loading import ambient_headers
from twotier.formats.turns import in_words
from twotier.models.chat import Completion, Prompt, Usage
from twotier.models.messages import Part, ToolCall, ToolResult, as_text
from twotier.models.tool_calls import WaitingCalls
from twotier.settings import Settings

Json = dict[str, Any]

_ANSWER_TOOL = "answer"
_ENDINGS: dict[str | None, Ending] = {
    "end_turn": "finished",
    "stop_sequence": "finished",
    "max_tokens": "cut off",
    "model_context_window_exceeded": "cut off",
    "refusal": "refused",
}
_CACHE_UP_TO_HERE = {"cache_control": {"type": "ephemeral"}}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Claude:
    def __init__(self, settings: Settings, model: str) -> None:
        self._settings = settings
        self._on_bedrock = settings.provider == "bedrock"
        self._service = Service(
            provider="Bedrock" if self._on_bedrock else "Anthropic",
            model=model,
            credential=BEDROCK_ROLE if self._on_bedrock else "ANTHROPIC_API_KEY",
            model_setting="TWOTIER_CHAT_MODEL or TWOTIER_EXTRACTION_MODEL",
            url_setting="ANTHROPIC_BEDROCK_BASE_URL" if self._on_bedrock else "ANTHROPIC_BASE_URL",
            option_settings="TWOTIER_CLAUDE_THINKING, TWOTIER_REPLY_MAX_TOKENS",
        )
        self._credential_errors: tuple[type[Exception], ...] = (anthropic.AnthropicError,)
        if self._on_bedrock:
            from botocore.exceptions import BotoCoreError, ClientError

            self._credential_errors += (BotoCoreError, ClientError, RuntimeError)
            self._messages = _bedrock_client(settings).messages
        else:
            self._messages = _api_client(settings).messages

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion:
        request = _chat_request(prompt) | self._options(self._settings.reply_max_tokens)
        return self._create(request, timeout_seconds, is_json=False)

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        request = _chat_request(prompt) | self._options(self._settings.reply_max_tokens)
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
        answer = Completion("".join(pieces), _usage(counts))
        yield self._service.checked(answer, _ENDINGS.get(stop_reason, "unknown"), must_finish=False)

    def complete_json(
        self, system: str, user: str, schema: Json, timeout_seconds: float
    ) -> Completion:
        if self._on_bedrock:
            # A model that thinks cannot be forced to call a tool.
            forced = self._settings.claude_thinking == "disabled"
            request = _tool_json_request(system, user, schema, forced=forced)
        else:
            # Closes every object, and moves the limits that Claude rejects into descriptions.
            output = {
                "format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}
            }
            request = {**_question(system, user), "output_config": output}
        request |= self._options(STRUCTURED_MAX_TOKENS)
        return self._create(request, timeout_seconds, is_json=True)

    def _options(self, max_tokens: int) -> Json:
        options: Json = {"model": self._service.model, "max_tokens": max_tokens}
        if self._settings.claude_thinking != "default":
            options["thinking"] = {"type": self._settings.claude_thinking}
        return options

    def _create(self, request: Json, timeout_seconds: float, *, is_json: bool) -> Completion:
        with self._call(timeout_seconds) as deadline:
            message = deadline.run(lambda: self._messages.create(**request))
        if not isinstance(message, Message) or message.content is None:
            raise self._service.unreadable()
        ending = _ENDINGS.get(message.stop_reason, "unknown")
        if is_json and self._on_bedrock:
            calls = [block.input for block in message.content if block.type == "tool_use"]
            text = json.dumps(calls[0], ensure_ascii=False) if len(calls) == 1 else ""
            ending = "finished" if message.stop_reason == "tool_use" else ending
        else:
            text = "".join(block.text for block in message.content if block.type == "text")
        answer = Completion(text, _usage(_counts(message.usage)))
        return self._service.checked(answer, ending, must_finish=is_json)

    @contextmanager
    def _call(self, timeout_seconds: float) -> Generator[Deadline]:
        """The SDK's errors can quote the conversation or the key, so they are not chained."""
        service = self._service
        try:
            with service.call(timeout_seconds) as deadline:
                yield deadline
        except anthropic.APIStatusError as error:
            raise service.rejected(error.status_code, error.message) from None
        except anthropic.APITimeoutError:
            raise service.timed_out(timeout_seconds) from None
        except anthropic.APIConnectionError:
            raise service.unreachable() from None
        except anthropic.APIError:
            raise service.unreadable() from None
        except self._credential_errors as error:
            raise service.without_credentials(error) from None


def _api_client(settings: Settings) -> anthropic.Anthropic:
    key = settings.require("anthropic_api_key")
    url = settings.anthropic_base_url or "https://api.anthropic.com"
    headers = {"Authorization": f"Bearer {key}"}
    if settings.anthropic_workspace_id:
        headers["anthropic-workspace-id"] = settings.anthropic_workspace_id
    return anthropic.Anthropic(api_key=key, **_client_options(url, headers))


def _bedrock_client(settings: Settings) -> anthropic.AnthropicBedrock:
    region = settings.require("aws_region")
    url = settings.anthropic_bedrock_base_url or f"https://bedrock-runtime.{region}.amazonaws.com"
    client = anthropic.AnthropicBedrock(aws_region=region, **_client_options(url, {}))
    # Requests are signed with the role, even if a Bedrock API key lies in the environment.
    client.api_key = None
    return client


def _client_options(url: str, headers: dict[str, str]) -> Json:
    omitted = dict.fromkeys(ambient_headers("ANTHROPIC_CUSTOM_HEADERS"), anthropic.omit)
    return {
        "base_url": url,
        "http_client": client_for(url),
        "default_headers": omitted | headers,
        "max_retries": 0,
        "timeout": None,
        "open_telemetry": False,
    }


def _chat_request(prompt: Prompt) -> Json:
    turns = turns_of(prompt.messages)
    ids = _paired_ids(turns)
    messages: list[Json] = []
    for turn in turns:
        blocks = [_block(part, ids.get(id(part))) for part in turn.parts]
        # Results must open their turn, and calls close theirs.
        blocks.sort(key=lambda block: ("tool_result", "text", "tool_use").index(block["type"]))
        messages.append({"role": "assistant" if turn.by_model else "user", "content": blocks})
    # A write to the cache costs extra, so the last turn is left out: it never comes again as it is.
    if prompt.history_recurs and len(messages) > 1:
        messages[-2]["content"][-1] |= _CACHE_UP_TO_HERE
    request: Json = {"messages": messages, **_cached_system(prompt.system)}
    names = {b["name"] for m in messages for b in m["content"] if b["type"] == "tool_use"}
    if names:
        # The app's tools are declared so that the history is valid; nobody here could run one.
        request["tools"] = [{"name": n, "input_schema": {"type": "object"}} for n in sorted(names)]
        request["tool_choice"] = {"type": "none"}
    return request


def _paired_ids(turns: list[PromptTurn]) -> dict[int, str]:
    """New ids, by part, for each call that the very next turn answers, and for its result.

    Claude takes no other arrangement, and only ids that are unique and in its own alphabet.
    """
    ids: dict[int, str] = {}
    numbers = count(1)
    for turn, following in pairwise(turns):
        waiting = WaitingCalls[ToolCall]()
        for part in turn.parts:
            if isinstance(part, ToolCall):
                waiting.add(part.id, turn, part)
        for part in following.parts:
            if isinstance(part, ToolResult) and (call := waiting.answer(part.id)):
                ids[id(call)] = ids[id(part)] = f"toolu_{next(numbers)}"
    return ids


def _block(part: Part, tool_id: str | None) -> Json:
    if tool_id and isinstance(part, ToolCall):
        return {
            "type": "tool_use",
            "id": tool_id,
            "name": re.sub(r"[^A-Za-z0-9_-]", "_", part.name)[:64],
            "input": part.input if isinstance(part.input, dict) else {"input": part.input},
        }
    if tool_id and isinstance(part, ToolResult):
        output = as_text(part.output)
        content = {"content": output} if output.strip() else {}
        return {"type": "tool_result", "tool_use_id": tool_id, **content}
    return {"type": "text", "text": in_words(part)}


def _tool_json_request(system: str, user: str, schema: Json, *, forced: bool) -> Json:
    """For Bedrock, where only some models have native structured output but all have tools."""
    instruction = f"Give your answer by calling the `{_ANSWER_TOOL}` tool exactly once."
    choice = {"type": "tool", "name": _ANSWER_TOOL} if forced else {"type": "auto"}
    return {
        **_question(f"{system}\n\n{instruction}".strip(), user),
        "tools": [{"name": _ANSWER_TOOL, "description": instruction, "input_schema": schema}],
        "tool_choice": {**choice, "disable_parallel_tool_use": True},
    }


def _question(system: str, user: str) -> Json:
    return {"messages": [{"role": "user", "content": user}], **_cached_system(system)}


def _cached_system(text: str) -> Json:
    return {"system": [{"type": "text", "text": text, **_CACHE_UP_TO_HERE}]} if text.strip() else {}


def _counts(usage: anthropic.types.Usage | MessageDeltaUsage | None) -> dict[str, int]:
    names = (*_INPUT_COUNTS, "output_tokens")
    return {name: tokens for name in names if (tokens := getattr(usage, name, None))}


def _usage(counts: dict[str, int]) -> Usage:
    return Usage(
        input_tokens=sum(counts.get(name, 0) for name in _INPUT_COUNTS),
        output_tokens=counts.get("output_tokens", 0),
    )
