"""Which parts are the real ones that an env file names, and which stay local."""

from collections.abc import Mapping

from twotier.adapters.providers.table import (
    EmbeddingModel,
    chat_provider,
    check_models,
    embedding_provider,
)
from twotier.errors import Misconfigured
from twotier.handlers.auth.authenticator import Authenticator
from twotier.settings import Settings, variable_name

_AWS_CREDENTIALS = {"AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE"}
_ALWAYS_LOCAL = ("queue_url", "dead_letter_queue_url", "aws_endpoint_url_sqs")


def named_settings(variables: Mapping[str, str]) -> Settings:
    """Refuses a service that is half named, which would otherwise fail only when it is used."""
    keep_ids = variables.get("TWOTIER_KEEP_USER_IDS") or "true"
    settings = Settings.from_variables({**variables, "TWOTIER_KEEP_USER_IDS": keep_ids})
    Authenticator(settings)
    if settings.upstash_redis_rest_url or settings.upstash_redis_rest_token:
        settings.require("upstash_redis_rest_url")
        settings.require("upstash_redis_rest_token")
    on_bedrock = "bedrock" in (settings.provider, settings.embedding_provider)
    if on_bedrock and _AWS_CREDENTIALS.isdisjoint(variables):
        raise Misconfigured(
            "Bedrock needs AWS credentials. Name AWS_PROFILE, or"
            " AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in the env file."
        )
    check_models(settings)
    return settings


def describe(named: Settings) -> dict[str, str]:
    """A line about each part, for the terminal."""
    chat, embeddings = chat_provider(named), embedding_provider(named)
    return {
        "Postgres": "from DATABASE_URL" if named.database_url else "local, with pgvector",
        "Redis": "from UPSTASH_REDIS_REST_URL" if named.upstash_redis_rest_url else "local Valkey",
        "Embeddings": EmbeddingModel(named).name if embeddings else "local all-MiniLM-L6-v2",
        "Model": chat or "offline: rules extract, and no model replies",
    }


def cautions(variables: Mapping[str, str]) -> list[str]:
    """What the env file says that may not do what its author expects."""
    named = Settings.from_variables(variables)
    known = {variable_name(field) for field in Settings.model_fields}
    lines = [
        f"{name} is not a setting, and is ignored. See docs/configuration.md."
        for name in variables
        if name.startswith("TWOTIER_") and name not in known
    ]
    lines += [
        f"{variable_name(field)} is ignored: the queue is always local."
        for field in _ALWAYS_LOCAL
        if getattr(named, field)
    ]
    if named.openai_api_key and not chat_provider(named) and not named.embedding_provider:
        lines.append("OPENAI_API_KEY is used only with TWOTIER_PROVIDER=openai.")
    if named.database_url:
        lines.append(
            "This stack migrates the database at DATABASE_URL, and its worker takes every pending"
            " message there. Do not share that database with a deployment."
        )
    return lines
