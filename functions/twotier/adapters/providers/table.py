"""The table of model providers. docs/models.md says how to add one.

A vendor's module imports its SDK, which is slow. So the module is imported when one of its models
is first called, and a route that calls none does not pay for it.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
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
class Adapter:
    """How a provider replies and extracts, or how it embeds."""

    path: str
    """`module:Class` in this folder, built from the settings, a model and, to embed, a size."""
    default_model: Callable[[Settings], str | None]
    needs: Callable[[Settings], Iterable[str]]
    """The settings that it cannot work without."""
    default_dimensions: int | None = None
    """None leaves the size to the model."""

    @property
    def module(self) -> str:
        return f"{__package__}.{self.path.partition(':')[0]}"

    def model(self, settings: Settings, name: str | None, setting: str) -> str:
        """A missing setting is reported at once, not at the first call."""
        for field in self.needs(settings):
            settings.require(field)
        return name or self.default_model(settings) or settings.require(setting)

    def on_first_use(self, *arguments: object) -> OnFirstUse[Any]:
        return OnFirstUse(lambda: resolve_name(f"{__package__}.{self.path}")(*arguments))


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    """Its value of TWOTIER_PROVIDER and TWOTIER_EMBEDDING_PROVIDER."""
    chat: Adapter
    embeddings: Adapter | None = None
    chosen_by_key: str | None = None
    """Where no provider is named, the first that has this setting is used."""
    keys: tuple[str, ...] = ()
    """Its other secret settings."""


def _claude_on_bedrock(settings: Settings) -> str:
    # Bedrock serves it through inference profiles. A geographic one keeps requests in its area.
    region = settings.aws_region or ""
    area = next((a for a in ("us-gov", "us", "eu") if region.startswith(f"{a}-")), "global")
    return f"{area}.anthropic.claude-haiku-5-5"


def _key_unless_elsewhere(url: str | None, *keys: object) -> list[str]:
    """A server of one's own may take no key."""
    return [] if url or any(keys) else ["openai_api_key"]


def _openai_embeddings_url(settings: Settings) -> str | None:
    return settings.embedding_base_url or settings.openai_base_url


PROVIDERS = (
    Provider(
        name="anthropic",
        chat=Adapter(
            path="claude:Claude",
            default_model=lambda _: "claude-haiku-5-5",
            needs=lambda _: ["anthropic_api_key"],
        ),
        chosen_by_key="anthropic_api_key",
    ),
    Provider(
        name="bedrock",
        chat=Adapter(
            path="claude:Claude",
            default_model=_claude_on_bedrock,
            needs=lambda _: ["aws_region"],
        ),
        embeddings=Adapter(
            path="bedrock:BedrockEmbedder",
            default_model=lambda _: "amazon.titan-embed-text-v2:0",
            needs=lambda _: ["aws_region"],
        ),
    ),
    Provider(
        name="gemini",
        chat=Adapter(
            path="gemini:Gemini",
            default_model=lambda _: "gemini-3.5-flash-lite",
            needs=lambda _: ["gemini_api_key"],
        ),
        embeddings=Adapter(
            path="gemini:GeminiEmbedder",
            default_model=lambda _: "gemini-embedding-2",
            needs=lambda _: ["gemini_api_key"],
            default_dimensions=768,
        ),
        chosen_by_key="gemini_api_key",
    ),
    # Its key chooses nothing: an env file may well hold one for the app's own calls.
    Provider(
        name="openai",
        chat=Adapter(
            path="openai_compatible:OpenAIChat",
            default_model=lambda _: None,
            needs=lambda s: _key_unless_elsewhere(s.openai_base_url),
        ),
        embeddings=Adapter(
            path="openai_compatible:OpenAIEmbedder",
            default_model=lambda s: None if _openai_embeddings_url(s) else "text-embedding-3-small",
            needs=lambda s: _key_unless_elsewhere(_openai_embeddings_url(s), s.embedding_api_key),
        ),
        keys=("openai_api_key", "embedding_api_key"),
    ),
)
CHAT = {p.name: p.chat for p in PROVIDERS}
EMBEDDINGS = {p.name: p.embeddings for p in PROVIDERS if p.embeddings}
CHOOSING_KEYS = tuple(variable_name(p.chosen_by_key) for p in PROVIDERS if p.chosen_by_key)
MODEL_KEYS = (*CHOOSING_KEYS, *(variable_name(key) for p in PROVIDERS for key in p.keys))
TO_CHOOSE_A_MODEL = f"{', '.join(CHOOSING_KEYS)} or TWOTIER_PROVIDER"
TO_CHOOSE_EMBEDDINGS = "GEMINI_API_KEY or TWOTIER_EMBEDDING_PROVIDER"


def chat_provider(settings: Settings) -> str | None:
    """Who replies and extracts."""
    return settings.provider or _first_with_key(settings, CHAT)


def embedding_provider(settings: Settings) -> str | None:
    if settings.embedding_base_url and settings.embedding_provider != "openai":
        # Ignoring it would send the texts to someone else than the operator meant.
        raise Misconfigured("TWOTIER_EMBEDDING_BASE_URL needs TWOTIER_EMBEDDING_PROVIDER=openai.")
    return settings.embedding_provider or _first_with_key(settings, EMBEDDINGS)


def _first_with_key(settings: Settings, among: Container[str]) -> str | None:
    keyed = (p.name for p in PROVIDERS if p.chosen_by_key and getattr(settings, p.chosen_by_key))
    return next((name for name in keyed if name in among), None)


def check_models(settings: Settings) -> None:
    """Names what a chosen provider lacks. It calls nobody."""
    if chat_provider(settings):
        for setting in ("chat_model", "extraction_model"):
            LanguageModel(settings, getattr(settings, setting), setting)
    if embedding_provider(settings):
        EmbeddingModel(settings)


class LanguageModel:
    """The chosen provider's model of this name, which `setting` holds, or its default one."""

    def __init__(
        self, settings: Settings, name: str | None = None, setting: str = "chat_model"
    ) -> None:
        if (provider := chat_provider(settings)) is None:
            raise Misconfigured(f"No language model is set. Set {TO_CHOOSE_A_MODEL}.")
        self.name = CHAT[provider].model(settings, name, setting)
        model = CHAT[provider].on_first_use(settings, self.name)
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
        if (provider := embedding_provider(settings)) is None:
            raise Misconfigured(f"No embedding model is set. Set {TO_CHOOSE_EMBEDDINGS}.")
        adapter = EMBEDDINGS[provider]
        model = adapter.model(settings, settings.embedding_model, "embedding_model")
        model = model.removeprefix("models/") if provider == "gemini" else model
        dimensions = settings.embedding_dimensions or adapter.default_dimensions
        self.name = f"{model}@{dimensions}" if dimensions else model
        self._model: OnFirstUse[Embedder] = adapter.on_first_use(settings, model, dimensions)

    def embed_query(self, text: str, timeout_seconds: float) -> Vector:
        return self._model.get().embed_query(text, timeout_seconds)

    def embed_documents(self, texts: Sequence[str], timeout_seconds: float) -> list[Vector]:
        return self._model.get().embed_documents(texts, timeout_seconds) if texts else []
