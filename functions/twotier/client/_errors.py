"""Turns whatever went wrong with a call into one error that says what to do."""

import json
from typing import Any

import httpx

from twotier.errors import TwotierError

_TRANSIENT_STATUSES = (408, 429, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CHECK_URL = "Check that the URL is twotier's own, with no route on the end."
_GATEWAY_ADVICE = {
    413: "Send less in one request.",
    429: "The gateway is throttling. Slow down, or raise its limit.",
    500: "The function failed. Its log says why.",
    502: "The function failed. Its log says why.",
    503: "The function timed out or was throttled. Try again shortly.",
    504: "The function timed out. Try again shortly.",
}


class ApiError(TwotierError):
    """A call failed. `detail` is the server's explanation, and `status` is None if none came."""

    def __init__(
        self,
        detail: str,
        status: int | None = None,
        *,
        is_transient: bool = False,
        retry_after_seconds: int | None = None,
        request_id: str | None = None,
    ) -> None:
        super().__init__(detail, retry_after_seconds=retry_after_seconds)
        self.detail = detail
        self.status = status
        self.is_transient = is_transient
        """The same call may well work later."""
        self.request_id = request_id
        """Finds the call in the server's logs."""

    def __str__(self) -> str:
        notes = [f"HTTP {self.status}"] if self.status else []
        if self.request_id and (self.status or 0) >= 500:
            notes.append(f"request {self.request_id}")
        return f"{self.detail} ({', '.join(notes)})" if notes else self.detail


def may_have_succeeded(error: ApiError) -> bool:
    """Whether the server could have done the work before the call failed."""
    if error.status is None:
        return not isinstance(error.__cause__, _NEVER_SENT)
    return error.status >= 500


def no_reply(url: httpx.URL, error: httpx.RequestError) -> ApiError:
    cause = str(error).rstrip(".") or type(error).__name__
    if isinstance(error, httpx.ConnectError):
        advice = "Check the URL, and that the service or `twotier dev` is running."
        detail = f"Cannot connect to {_origin(url)}: {cause}. {advice}"
    elif isinstance(error, httpx.TimeoutException):
        detail = f"{_origin(url)} did not answer in time."
    else:
        detail = f"The connection to {_origin(url)} broke: {cause}."
    return ApiError(detail, is_transient=True)


def unexpected_reply(response: httpx.Response) -> ApiError:
    detail = f"The reply from {_origin(response.url)} is not one of twotier's. {_CHECK_URL}"
    return ApiError(detail, response.status_code)


def error_from_reply(response: httpx.Response, body: bytes) -> ApiError:
    """For an error reply, or for the problem that ends a stream."""
    problem, status = _json_object(body), response.status_code
    wait = response.headers.get("retry-after", "")
    wait_seconds = int(wait) if wait.isdecimal() else None
    if isinstance(problem.get("detail"), str) and isinstance(problem.get("status"), int):
        status, detail = problem["status"], problem["detail"]
        is_transient = status in _TRANSIENT_STATUSES or wait_seconds is not None
    else:
        detail = _gateway_detail(response, problem)
        is_transient = status in (*_TRANSIENT_STATUSES, 500, 502)
    return ApiError(
        detail,
        status,
        is_transient=is_transient,
        retry_after_seconds=wait_seconds,
        request_id=response.headers.get("x-request-id") or response.headers.get("apigw-requestid"),
    )


def _gateway_detail(response: httpx.Response, body: dict[str, Any]) -> str:
    said = body.get("detail") or body.get("message") or body.get("Message")
    said = str(said or response.reason_phrase)[:300].rstrip(".")
    advice = _GATEWAY_ADVICE.get(response.status_code, _CHECK_URL)
    if response.has_redirect_location:
        advice = f"It points to {response.headers['location']}, where no token is sent. {advice}"
    return f"A gateway or another server at {_origin(response.url)} answered: {said}. {advice}"


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
