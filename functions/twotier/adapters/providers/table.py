"""The table of model providers. docs/models.md says how to add one.

A vendor's module imports its SDK, which is slow. So the module is imported when one of its models
is first called, and a route that calls none does not pay for it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from twotier.adapters.providers.sdk_loading import OnFirstUse
from twotier.errors import Misconfigured
from twotier.models.chat import Completion, Prompt
from twotier.models.recall import Vector
from twotier.ports import ChatModel, Embedder, StructuredModel
from twotier.settings import Settings, variable_name


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    """Its value of TWOTIER_PROVIDER."""
    module: str
    chat_class: str
    """Replies and extracts. Like `embedder_class`, it is built from the settings and a model."""
    embedder_class: str | None = None
    default_model: Callable[[Settings], str]
    key_setting: str | None = None
    other_required_settings: tuple[str, ...] = ()

    def has_key(self, settings: Settings) -> bool:
        return bool(self.key_setting and getattr(settings, self.key_setting))

    def on_first_use(
        self, class_name: str | None, settings: Settings, model: str
    ) -> OnFirstUse[Any]:
        """A missing setting is reported at once, not at the first call."""
        for field in filter(None, (self.key_setting, *self.other_required_settings)):
            settings.require(field)
        return OnFirstUse(lambda: resolve_name(f"{self.module}:{class_name}")(settings, model))


def _claude_on_bedrock(settings: Settings) -> str:
    # Bedrock serves it through inference profiles. A geographic one keeps requests in its area.
    region = settings.aws_region or ""
    area = next((a for a in ("us-gov", "us", "eu") if region.startswith(f"{a}-")), "global")
    return f"{area}.anthropic.claude-haiku-5-5"


# Unless TWOTIER_PROVIDER names one, the first whose key is set is used.
PROVIDERS = (
    Provider(
        name="anthropic",
        module="twotier.adapters.providers.claude",
        chat_class="Claude",
        default_model=lambda _: "claude-haiku-5-5",
        key_setting="anthropic_api_key",
    ),
    Provider(
        name="bedrock",
        module="twotier.adapters.providers.claude",
        chat_class="Claude",
        default_model=_claude_on_bedrock,
        other_required_settings=("aws_region",),
    ),
    Provider(
        name="gemini",
        module="twotier.adapters.providers.gemini",
        chat_class="Gemini",
        embedder_class="GeminiEmbedder",
        default_model=lambda _: "gemini-3.5-flash-lite",
        key_setting="gemini_api_key",
    ),
)
EMBEDDING_PROVIDERS = tuple(p for p in PROVIDERS if p.embedder_class)
MODEL_KEYS = tuple(variable_name(p.key_setting) for p in PROVIDERS if p.key_setting)
EMBEDDING_KEYS = tuple(variable_name(p.key_setting) for p in EMBEDDING_PROVIDERS if p.key_setting)


def chat_provider(settings: Settings) -> Provider | None:
    """Who replies and extracts."""
    if settings.provider:
        return next(p for p in PROVIDERS if p.name == settings.provider)
    return next((p for p in PROVIDERS if p.has_key(settings)), None)


def embedding_provider(settings: Settings) -> Provider | None:
    return next((p for p in EMBEDDING_PROVIDERS if p.has_key(settings)), None)


class LanguageModel:
    """The chosen provider's model of this name, or its default one."""

    def __init__(self, settings: Settings, name: str | None = None) -> None:
        if (provider := chat_provider(settings)) is None:
            raise Misconfigured(f"No language model is set. Set {' or '.join(MODEL_KEYS)}.")
        self.name = name or provider.default_model(settings)
        model = provider.on_first_use(provider.chat_class, settings, self.name)
        self._chat: OnFirstUse[ChatModel] = model
        self._structured: OnFirstUse[StructuredModel] = model

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion:
        return self._chat.get().reply(prompt, timeout_seconds)

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        yield from self._chat.get().stream(prompt, timeout_seconds)

    def complete_json(
        self, system: str, user: str, schema: dict[str, Any], timeout_seconds: float
    ) -> Completion:
        return self._structured.get().complete_json(system, user, schema, timeout_seconds)


class EmbeddingModel:
    """TWOTIER_EMBEDDING_MODEL, at the chosen provider."""

    def __init__(self, settings: Settings) -> None:
        provider = embedding_provider(settings) or EMBEDDING_PROVIDERS[0]
        model = settings.embedding_model.removeprefix("models/")
        self.name = f"{model}@{settings.embedding_dimensions}"
        self._model: OnFirstUse[Embedder] = provider.on_first_use(
            provider.embedder_class, settings, model
        )

    def embed_query(self, text: str, timeout_seconds: float) -> Vector:
        return self._model.get().embed_query(text, timeout_seconds)

    def embed_documents(self, texts: Sequence[str], timeout_seconds: float) -> list[Vector]:
        return self._model.get().embed_documents(texts, timeout_seconds) if texts else []
