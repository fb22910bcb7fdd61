"""Sends calls over one pool of connections, and repeats them until a deadline."""

import json
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from twotier.client._errors import (
    ApiError,
    error_from_reply,
    may_have_succeeded,
    no_reply,
    unexpected_reply,
)
from twotier.client._network import Network
from twotier.client.replies import Health

T = TypeVar("T")
Reply = TypeVar("Reply", bound=BaseModel)

_CONNECT_SECONDS = 5
_TRY_SECONDS = 35  # API Gateway gives up after 30
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 8
# The rate limit ends within this. A daily allowance is left to the caller, whatever the timeout.
_LONGEST_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Call:
    """Every call must be safe to send twice."""

    method: str
    path: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: Mapping[str, Any] | None = None
    query: Mapping[str, Any] | None = None


class Transport:
    def __init__(
        self, url: str, timeout_seconds: float, retries: int, connect: Callable[[str], Network]
    ) -> None:
        if timeout_seconds <= 0 or retries < 0:
            raise ValueError("timeout_seconds must be above 0, and retries 0 or more.")
        self.url = _checked(url)
        self.network = connect(self.url)
        self._timeout_seconds = timeout_seconds
        self._retries = retries
        self._stream_url: httpx.URL | None = None

    async def fetch(
        self, reply_type: type[Reply], call: Call, *, if_gone: Reply | None = None
    ) -> Reply:
        """`if_gone` stands in for a 404 that an earlier try of this same call may have caused."""
        failures: list[ApiError] = []

        async def attempt(seconds: float) -> Reply:
            try:
                return await self._fetch_once(reply_type, call, seconds)
            except ApiError as error:
                if if_gone and error.status == 404 and any(map(may_have_succeeded, failures)):
                    return if_gone
                failures.append(error)
                raise

        return await self.retrying(attempt)

    async def retrying(self, attempt: Callable[[float], Awaitable[T]]) -> T:
        """`attempt` is told how many seconds it has."""
        deadline, failures = time.monotonic() + self._timeout_seconds, 0
        while True:
            try:
                return await attempt(min(_TRY_SECONDS, max(deadline - time.monotonic(), 0.001)))
            except ApiError as error:
                # Waiting for a reply that is still being written uses up time, not retries.
                failures += error.status != 409
                backoff = min(_FIRST_PAUSE_SECONDS * 2**failures, _LONGEST_PAUSE_SECONDS)
                pause = max(error.retry_after_seconds or 0, backoff * random.uniform(0.5, 1))
                too_late = time.monotonic() + pause >= deadline or pause > _LONGEST_WAIT_SECONDS
                if not error.is_transient or failures > self._retries or too_late:
                    raise
            await self.network.sleep(pause)

    async def open_stream(self, call: Call, seconds: float) -> httpx.Response:
        """Sends the call to wherever /health says that streams are served."""
        url = self._stream_url or await self._find_stream_url(seconds)
        self._stream_url = None  # a redeploy may have moved it, so a failure asks again
        response = await self._open(url, call, seconds)
        self._stream_url = url
        return response

    async def _find_stream_url(self, seconds: float) -> httpx.URL:
        health = await self._fetch_once(Health, Call("GET", "/health"), seconds)
        base = httpx.URL(self.url)
        url = base.join(health.stream_url)
        if url.scheme not in ("https", base.scheme):
            raise ApiError(
                f"/health gives the stream_url {url}, where the token would travel unencrypted. "
                "Set TWOTIER_STREAM_URL to an https URL, or chat without streaming."
            )
        return url

    async def _fetch_once(self, reply_type: type[Reply], call: Call, seconds: float) -> Reply:
        response = await self._open(httpx.URL(self.url + call.path), call, seconds)
        return parse(reply_type, await self._read(response), response)

    async def _open(self, url: httpx.URL, call: Call, seconds: float) -> httpx.Response:
        # Not build_request, which would pass one user's cookies on to the next.
        request = httpx.Request(
            call.method,
            url,
            params=call.query,
            headers={
                **self.network.http.headers,
                "content-type": "application/json",
                **call.headers,
            },
            content=None if call.body is None else _encoded(call.body),
        )
        timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        request.extensions["timeout"] = timeout.as_dict()
        try:
            response = await self.network.send(request)
        except httpx.RequestError as error:
            raise no_reply(url, error) from error
        if response.status_code != 200:
            raise error_from_reply(response, await self._read(response))
        return response

    async def _read(self, response: httpx.Response) -> bytes:
        try:
            return await self.network.read(response)
        except httpx.RequestError as error:
            raise no_reply(response.url, error) from error
        finally:
            await self.network.release(response)


def parse(reply_type: type[Reply], body: bytes, response: httpx.Response) -> Reply:
    try:
        return reply_type.model_validate_json(body)
    except ValidationError:
        raise unexpected_reply(response) from None  # pydantic's message would quote the body


def _encoded(body: Mapping[str, Any]) -> bytes:
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=to_jsonable_python)
    # Half of a surrogate pair becomes its JSON escape, which the server cleans.
    return text.encode(errors="backslashreplace")


def _checked(url: str) -> str:
    wanted = "url: give the service's address alone, such as https://abc.example.com."
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        raise ValueError(wanted) from None
    extras = parsed.userinfo or parsed.query or parsed.fragment
    if parsed.scheme not in ("http", "https") or not parsed.host or extras:
        raise ValueError(wanted)
    return str(parsed).rstrip("/")
