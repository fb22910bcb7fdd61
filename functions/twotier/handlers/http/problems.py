"""The one place where errors become HTTP statuses, as RFC 9457 problems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from twotier import errors
from twotier.handlers.telemetry import log_crash, logger
from twotier.models.basics import FrozenModel
from twotier.models.ids import KEY_PATTERN, KEY_RULE

CONTENT_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    errors.MalformedRequest: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.RateLimited: 429,
    errors.Misconfigured: 500,
    errors.ModelFailed: 502,
    errors.Unavailable: 503,
}
_MAX_FIELDS_NAMED = 5
# Union branches, which pydantic puts into a location as though they were fields.
_NOT_FIELDS = {"body", "path", "query", "string", "parts", "list"}


class Problem(FrozenModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


@dataclass(frozen=True)
class ErrorResponse:
    problem: Problem
    headers: dict[str, str]

    @classmethod
    def of(cls, status: int, detail: str, **headers: str) -> "ErrorResponse":
        problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
        return cls(problem, {"Content-Type": CONTENT_TYPE, **headers})


def error_response(error: Exception) -> ErrorResponse:
    status = next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), None)
    if status is None or not isinstance(error, errors.TwotierError):
        log_crash(error)
        return ErrorResponse.of(500, "twotier failed unexpectedly. Its log has this X-Request-Id.")
    if status >= 500:
        logger().error("refused", extra={"error": type(error).__name__, "detail": str(error)})
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if error.retry_after_seconds:
        headers["Retry-After"] = str(error.retry_after_seconds)
    return ErrorResponse.of(status, str(error), **headers)


def invalid(problems: Sequence[Mapping[str, Any]]) -> errors.TwotierError:
    """One error for pydantic's list of them. It names fields, and never quotes their values."""
    detail = " ".join(f"{_field(p['loc'])}: {_cause(p)}." for p in problems[:_MAX_FIELDS_NAMED])
    over_limit = any(p["type"] in ("too_long", "string_too_long") for p in problems)
    return errors.TooLarge(detail) if over_limit else errors.InvalidInput(detail)


def _field(location: Sequence[str | int]) -> str:
    place, *path = location or ["body"]
    names = [str(name)[:64] for n, name in enumerate(path) if n == 0 or name not in _NOT_FIELDS]
    return ".".join(names) or str(place)


def _cause(problem: Mapping[str, Any]) -> str:
    context = problem.get("ctx") or {}
    match problem["type"]:
        case "missing":
            return "is required"
        case "extra_forbidden":
            return "is not a known field; check its spelling in /openapi.json"
        case "string_pattern_mismatch" if context.get("pattern") == KEY_PATTERN:
            return KEY_RULE
        case "union_tag_invalid" | "union_tag_not_found":
            return f"needs a `type` of {context.get('expected_tags', 'a known kind')}"
        case "literal_error" if problem["loc"][-1] == "version":
            return "is not one that this release reads; upgrade the deployment"
        case "timezone_aware":
            return "needs a UTC offset, as in 2025-03-10T09:00:00Z"
        case "model_type" | "model_attributes_type":
            return "must be a JSON object"
    return str(problem["msg"]).removeprefix("Value error, ")
