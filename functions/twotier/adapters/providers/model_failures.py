"""Says whose fault a failed model call is, and what to do about it.

Providers quote the request in their error messages, so their words are matched and never repeated.
"""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import httpx2

from twotier.adapters.providers.deadline_http import Deadline
from twotier.errors import BadModelOutput, ModelFailed, ModelUnavailable
from twotier.models.chat import Completion

STRUCTURED_MAX_TOKENS = 8_192
BEDROCK_ROLE = "the function's role and the account's access to the model in Bedrock"

Ending = Literal["finished", "cut off", "refused", "unknown"]

# What an account must do before its first call. The statuses of these say something else.
_FIRST_USE = {
    "anthropic-workspace-id": (
        "this key must name a workspace that it may use. Set ANTHROPIC_WORKSPACE_ID"
    ),
    "use case details": (
        "the account has not sent Anthropic's use case form. Fill it in on the model's page in "
        "the Bedrock console, and wait 15 minutes"
    ),
    "marketplace": (
        "the account has no AWS Marketplace subscription to the model yet. Run `twotier doctor` as "
        "someone with the right aws-marketplace:Subscribe, check the account's payment method, "
        "and wait 15 minutes"
    ),
}

# A 400 is about the request's content, unless it holds one of these.
_KEY_PHRASES = ("api key not valid", "api key expired", "api_key_invalid")
_BILLING_PHRASES = ("credit balance", "usage limits", "billing", "spend limit")
_ACCOUNT_PHRASES = (
    "organization has been disabled",
    "location is not supported",
    "failed_precondition",
    "unsupported countries",
)
_MODEL_PHRASES = (
    "model identifier",
    "on-demand throughput",
    "model name format",
    "not a valid model",
)
_OPTION_PHRASES = (
    "thinking.type",
    "thinking is not supported",
    "tool_choice",
    "output_config",
    "output format",
    "max_tokens:",
    "max_output_tokens",
    "maxoutputtokens",
    "unknown name",
    "not enabled for",
    "unsupported parameter",
    "unsupported value",
    "reasoning_effort",
    "tokens is too large",
)


@dataclass(frozen=True)
class Service:
    """A model at its provider, with the names of the settings that an operator can change."""

    provider: str
    model: str
    credential: str
    model_setting: str
    url_setting: str
    option_settings: str

    @contextmanager
    def call(self, timeout_seconds: float) -> Generator[Deadline]:
        """These errors can quote the conversation or the key, so they are not chained."""
        try:
            with Deadline(timeout_seconds) as deadline:
                yield deadline
        except httpx2.TimeoutException:
            raise self.timed_out(timeout_seconds) from None
        except (httpx2.HTTPError, httpx2.InvalidURL):
            raise self.unreachable() from None
        except ValueError:
            raise self.unreadable() from None

    def without_credentials(self, error: Exception) -> ModelUnavailable:
        return ModelUnavailable(
            f"No credentials for {self.provider} could be used ({type(error).__name__}). "
            f"Check {self.credential}."
        )

    def timed_out(self, seconds: float) -> ModelUnavailable:
        return ModelUnavailable(f"{self.provider} did not finish within {seconds:g} s. Try again.")

    def unreachable(self) -> ModelUnavailable:
        return ModelUnavailable(
            f"The connection to {self.provider} failed. Try again; if it lasts, check the network "
            f"and {self.url_setting}."
        )

    def unreadable(self) -> ModelUnavailable:
        return ModelUnavailable(
            f"The answer from {self.provider} broke off or could not be read. Try again; if it "
            f"lasts, check {self.url_setting}."
        )

    def rejected(self, status: int, their_words: str) -> ModelFailed:
        # An error inside a stream comes after its 200.
        verb = f"answered {status}" if status >= 400 else "failed"
        answered = f"{self.provider} {verb} for {self.model}"
        if fix := self._fix(status, their_words.lower()):
            return ModelUnavailable(f"{answered}: {fix}.")
        return BadModelOutput(f"{answered}: it does not accept this input. Shorten or change it.")

    def _fix(self, status: int, words: str) -> str | None:
        def says(phrases: tuple[str, ...]) -> bool:
            return status == 400 and any(phrase in words for phrase in phrases)

        for phrase, fix in _FIRST_USE.items():
            # A 400 may quote the conversation, in which a marketplace is nothing special.
            if phrase in words and (status in (403, 404) or says(("anthropic-workspace-id",))):
                return fix
        if status == 403 and "input was flagged" in words:  # OpenRouter's moderation
            return None
        if status in (401, 403) or says(_KEY_PHRASES):
            return f"the credentials are wrong or may not use this model. Check {self.credential}"
        if status == 402 or says(_BILLING_PHRASES) or "insufficient_quota" in words:
            return "the account has no credit left or is at its spending limit. Check its billing"
        if says(_ACCOUNT_PHRASES):
            return "the account may not use this service from here. Check its status and region"
        if status == 404 or says(_MODEL_PHRASES):
            return (
                f"the model is unknown or retired. Set {self.model_setting} to a current one, or "
                f"check {self.url_setting}"
            )
        if says(_OPTION_PHRASES):
            return (
                f"the model does not take an option that was sent. Check {self.option_settings} "
                f"and {self.model_setting}"
            )
        if status == 429:
            return "the rate limit or quota is used up. Wait, or raise the account's quota"
        if status in (400, 413, 422):
            return None
        return "the service is failing or overloaded. Try again"

    def checked(self, answer: Completion, ending: Ending, *, must_finish: bool) -> Completion:
        """A reply that ran out of tokens is still a reply; half a JSON document is of no use."""
        if ending == "refused":
            raise BadModelOutput(f"{self.model} refused or blocked this input. Rephrase it.")
        if ending == "unknown":
            raise BadModelOutput(f"{self.model} stopped without finishing its answer. Try again.")
        if ending == "cut off" and must_finish:
            raise BadModelOutput(f"The answer from {self.model} was cut off. Send less at a time.")
        if ending == "cut off" and not answer.text.strip():
            raise BadModelOutput(
                f"{self.model} was cut off before it wrote any text. "
                "Raise TWOTIER_REPLY_MAX_TOKENS."
            )
        if not answer.text.strip():
            raise BadModelOutput(f"{self.model} gave an empty answer. Try again.")
        return answer
