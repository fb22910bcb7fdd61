"""The request in hand: who is calling, what serves them, and what to measure about it."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from twotier.bootstrap import Services
from twotier.errors import Unauthenticated
from twotier.handlers.telemetry import logger, publish, traced
from twotier.models.basics import Caller, Degraded, UserKey
from twotier.models.jobs import serving


@dataclass
class Request:
    services: Services
    headers: Mapping[str, str]
    """By lower-case name."""
    body: Any = None
    """As `bodies.read_json` checked and cleaned it."""
    caller: Caller | None = None
    route: str | None = None
    status: int = 500
    metrics: dict[str, float] = field(default_factory=dict)
    degraded: list[Degraded] = field(default_factory=list)


_current: ContextVar[Request] = ContextVar("request")


@contextmanager
def handling(services: Services, headers: Mapping[str, str], trace_id: str) -> Iterator[Request]:
    """Makes a request current, and ends it with one log line and its metrics."""
    request = Request(services, {name.lower(): value for name, value in headers.items()})
    started = time.perf_counter()
    token = _current.set(request)
    with traced(trace_id):
        try:
            yield request
        finally:
            _current.reset(token)
            serving.set(None)
            _report(request, round((time.perf_counter() - started) * 1000, 1))


def _report(request: Request, elapsed_ms: float) -> None:
    logger().info(
        "request",
        extra={
            "route": request.route,
            "user": request.caller and request.caller.user,
            "status": request.status,
            "degraded": request.degraded,
            "elapsed_ms": elapsed_ms,
        },
    )
    outcome = {"DegradedReplies": bool(request.degraded), "ServerErrors": request.status >= 500}
    publish({**request.metrics, **outcome})


def services() -> Services:
    return _current.get().services


def header(name: str) -> str | None:
    return _current.get().headers.get(name)


def json_body() -> Any:
    return _current.get().body


def caller() -> Caller:
    if (known := _current.get().caller) is None:
        raise Unauthenticated("This route needs a token.")
    return known


def user() -> UserKey:
    return caller().user


def measure(**metrics: float) -> None:
    _current.get().metrics.update(metrics)


def log_degraded(degraded: Iterable[Degraded]) -> list[Degraded]:
    """Passes a reply's `degraded` through, by way of the log and the metrics."""
    _current.get().degraded = sorted(set(degraded))
    return _current.get().degraded
