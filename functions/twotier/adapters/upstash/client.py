"""The Upstash SDK, with a deadline and with our errors."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
from upstash_redis import Redis
from upstash_redis.errors import UpstashError

from twotier.adapters.idleness import Idleness
from twotier.errors import CacheUnavailable

logger = logging.getLogger("twotier")


class OverRequestLimit(CacheUnavailable):
    """A request, or what it would read, is over Upstash's 10 MB."""


def connect(url: str, token: str, timeout_seconds: float) -> Redis:
    # The SDK's retry would sleep for 3 s. Base64 only helps with binary values; ours are text.
    redis = Redis(url.rstrip("/"), token, rest_encoding=None, rest_retries=0, allow_telemetry=False)
    # It has no timeout, and no public way to set one. test_upstash_client.py guards these names.
    http = redis._http._client  # noqa: SLF001
    http.timeout = httpx.Timeout(timeout_seconds)
    http.event_hooks["request"].append(partial(_limit_idleness, http, Idleness()))
    http.event_hooks["response"].append(_refuse_errors)
    http.send = partial(_send, http.send)  # type: ignore[method-assign]
    return redis


def _limit_idleness(http: httpx.Client, idleness: Idleness, request: httpx.Request) -> None:
    if idleness.end():
        # This only empties the pool, whereas a closed client could not be used again.
        http._transport_for_url(request.url).close()  # noqa: SLF001


def _send(
    send: Callable[..., httpx.Response], request: httpx.Request, **options: Any
) -> httpx.Response:
    """A kept connection may have died unseen. Every command of ours is safe to repeat."""
    try:
        return send(request, **options)
    except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
        return send(request, **options)


def _refuse_errors(response: httpx.Response) -> None:
    # Left to the SDK, a refused pipeline surfaces as an AttributeError.
    if response.status_code in (401, 403):
        raise CacheUnavailable("Upstash refused the token. Check UPSTASH_REDIS_REST_TOKEN.")
    if response.status_code in (400, 413):
        raise UpstashError(response.read().decode(errors="replace"))
    response.raise_for_status()


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, UpstashError, ValueError) as error:
        logger.warning("redis_unavailable", extra={"cause": type(error).__name__})
        failure = OverRequestLimit if "max request size" in str(error) else CacheUnavailable
        raise failure("Redis is not answering. Try again shortly.") from error
