"""Every setting, validated once. docs/configuration.md describes them."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from twotier.errors import Misconfigured

T = TypeVar("T")

Provider = Literal["anthropic", "bedrock", "gemini", "openai"]
EmbeddingProvider = Literal["bedrock", "gemini", "openai"]
Seconds = Annotated[float, Field(gt=0)]

MAX_DIMENSIONS = 3072

# These keep the name that their vendor gives them. All others start with TWOTIER_.
_VENDOR_PREFIXES = ("anthropic_", "aws_", "database_", "gemini_", "google_", "openai_", "upstash_")


def variable_name(field: str) -> str:
    return field.upper() if field.startswith(_VENDOR_PREFIXES) else f"TWOTIER_{field.upper()}"


def _split(value: object) -> object:
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(",") if item.strip())
    return value


CommaSeparated = Annotated[tuple[T, ...], BeforeValidator(_split)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=variable_name, validate_by_name=True)

    # Stores
    database_url: SecretStr | None = None
    upstash_redis_rest_url: str | None = None
    upstash_redis_rest_token: SecretStr | None = None
    redis_prefix: str = Field("twotier", pattern=r"^[A-Za-z0-9_.:-]+$")
    queue_url: str | None = None
    dead_letter_queue_url: str | None = None
    aws_region: str | None = None
    aws_endpoint_url_sqs: str | None = None
    archive_bucket: str | None = None
    aws_endpoint_url_s3: str | None = None

    # Who may call
    api_keys: CommaSeparated[SecretStr] = ()
    jwt_issuer: str | None = None
    jwt_audiences: CommaSeparated[str] = ()
    jwt_groups_claim: str | None = None
    jwks_url: str | None = None
    keep_user_ids: bool = False
    stream_url: str | None = None
    requests_per_minute: int = Field(120, ge=0)
    jwt_daily_tokens: int = Field(5_000_000, ge=0)
    jwt_context_tokens: int = Field(16_000, ge=1)

    # Models
    provider: Provider | None = None
    chat_model: str | None = None
    extraction_model: str | None = None
    reply_max_tokens: int = Field(2048, gt=0)
    embedding_provider: EmbeddingProvider | None = None
    embedding_model: str | None = None
    embedding_dimensions: int | None = Field(None, gt=0, le=MAX_DIMENSIONS)
    embedding_base_url: str | None = None
    embedding_api_key: SecretStr | None = None
    anthropic_api_key: SecretStr | None = None
    anthropic_workspace_id: str | None = None
    anthropic_base_url: str | None = None
    anthropic_bedrock_base_url: str | None = None
    aws_endpoint_url_bedrock_runtime: str | None = None
    claude_thinking: Literal["disabled", "adaptive", "default"] = "disabled"
    gemini_api_key: SecretStr | None = None
    google_gemini_base_url: str | None = None
    gemini_api_version: str = "v1"
    openai_api_key: SecretStr | None = None
    openai_base_url: str | None = None
    reasoning_effort: str | None = None
    structured_output: Literal["json_schema", "json_object", "none"] = "json_schema"

    # Memory
    window_messages: int = Field(20, ge=1, le=200)
    window_ttl_seconds: int = Field(86_400, ge=1)
    retention_days: int | None = Field(None, ge=1)
    min_similarity: float | None = Field(None, ge=-1, le=1)
    recall_tool_results: bool = False
    extraction_instructions: str | None = None
    fact_keys: CommaSeparated[str] = ()
    extract_every_turns: int = Field(1, ge=1)
    forget_in_chat: bool = True

    # Deadlines. Those on the request path add up to less than API Gateway's 30 s.
    redis_timeout_seconds: Seconds = 1.0
    embedding_timeout_seconds: Seconds = 2.0
    recall_timeout_seconds: Seconds = 2.0
    store_timeout_seconds: Seconds = 4.0
    queue_timeout_seconds: Seconds = 2.0
    chat_timeout_seconds: Seconds = 20.0
    extraction_timeout_seconds: Seconds = 45.0

    @classmethod
    def from_variables(cls, variables: Mapping[str, str]) -> "Settings":
        """Reads environment variables. An empty one counts as unset, as CloudFormation needs."""
        known = {variable_name(field) for field in cls.model_fields}
        given = {name: value.strip() for name, value in variables.items() if name in known}
        try:
            return cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            problems = (f"{e['loc'][0]}: {e['msg']}" for e in error.errors() if e["loc"])
            # The cause would print the rejected value, which may be a secret.
            raise Misconfigured("; ".join(problems) + ". See docs/configuration.md.") from None

    def require(self, field: str) -> str:
        """The value of a setting that the caller cannot work without."""
        value = getattr(self, field)
        if value is None:
            raise Misconfigured(f"{variable_name(field)} is not set. See docs/configuration.md.")
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
