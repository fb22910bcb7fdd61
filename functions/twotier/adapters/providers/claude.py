"""Claude, through the Anthropic API or Amazon Bedrock. The SDK loads on the first call."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from twotier.adapters.providers import claude_requests
from twotier.adapters.providers.model_failures import STRUCTURED_MAX_TOKENS, Service
from twotier.adapters.providers.sdk_loading import OnFirstUse
from twotier.models.chat import Completion, Prompt
from twotier.settings import Settings

if TYPE_CHECKING:
    from twotier.adapters.providers.claude_sdk import ClaudeSdk

_DEFAULT_MODEL = "claude-haiku-5-5"


def default_model(settings: Settings) -> str:
    if settings.provider != "bedrock":
        return _DEFAULT_MODEL
    # Bedrock serves it through inference profiles. A geographic one keeps requests in its area.
    region = settings.aws_region or ""
    area = next((a for a in ("us-gov", "us", "eu") if region.startswith(f"{a}-")), "global")
    return f"{area}.anthropic.{_DEFAULT_MODEL}"


class Claude:
    def __init__(self, settings: Settings, model: str) -> None:
        self._settings = settings
        self._on_bedrock = settings.provider == "bedrock"
        settings.require("aws_region" if self._on_bedrock else "anthropic_api_key")
        self._service = _service(model, self._on_bedrock)
        self._sdk = OnFirstUse(self._load_sdk)

    @property
    def name(self) -> str:
        return self._service.model

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion:
        answer, ending = self._sdk.get().create(self._chat_request(prompt), timeout_seconds)
        return self._service.checked(answer, ending, must_finish=False)

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        request = self._chat_request(prompt)
        answer, ending = yield from self._sdk.get().stream(request, timeout_seconds)
        yield self._service.checked(answer, ending, must_finish=False)

    def complete_json(
        self, system: str, user: str, schema: dict[str, Any], timeout_seconds: float
    ) -> Completion:
        sdk = self._sdk.get()
        if self._on_bedrock:
            # A model that thinks cannot be forced to call a tool.
            forced = self._settings.claude_thinking == "disabled"
            request = claude_requests.tool_json_request(system, user, schema, forced=forced)
        else:
            request = claude_requests.native_json_request(system, user, sdk.strict(schema))
        answer, ending = sdk.create(
            request | self._options(STRUCTURED_MAX_TOKENS),
            timeout_seconds,
            answer_in_tool=self._on_bedrock,
        )
        return self._service.checked(answer, ending, must_finish=True)

    def _chat_request(self, prompt: Prompt) -> dict[str, Any]:
        return claude_requests.chat_request(prompt) | self._options(self._settings.reply_max_tokens)

    def _options(self, max_tokens: int) -> dict[str, Any]:
        options: dict[str, Any] = {"model": self.name, "max_tokens": max_tokens}
        if self._settings.claude_thinking != "default":
            options["thinking"] = {"type": self._settings.claude_thinking}
        return options

    def _load_sdk(self) -> "ClaudeSdk":
        from twotier.adapters.providers.claude_sdk import ClaudeSdk

        return ClaudeSdk(self._settings, self._service)


def _service(model: str, on_bedrock: bool) -> Service:
    role = "the function's role and the account's access to the model in Bedrock"
    return Service(
        provider="Bedrock" if on_bedrock else "Anthropic",
        model=model,
        credential=role if on_bedrock else "ANTHROPIC_API_KEY",
        model_setting="TWOTIER_CHAT_MODEL or TWOTIER_EXTRACTION_MODEL",
        url_setting="ANTHROPIC_BEDROCK_BASE_URL" if on_bedrock else "ANTHROPIC_BASE_URL",
        option_settings="TWOTIER_CLAUDE_THINKING, TWOTIER_REPLY_MAX_TOKENS",
    )
