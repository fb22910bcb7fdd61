"""The request in hand: who is calling, what serves them, and what to measure about it."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from twotier.bootstrap import Services
from twotier.errors import Unauthenticated
from twotier.handlers.telemetry import logger, publish, traced
from twotier.models.basics import Caller, Degraded, UserKey


@dataclass
class Visit:
    services: Services
    headers: Mapping[str, str]
    """By lower-case name."""
    caller: Caller | None = None
    route: str | None = None
    status: int = 500
    metrics: dict[str, float] = field(default_factory=dict)
    degraded: list[Degraded] = field(default_factory=list)


_current: ContextVar[Visit] = ContextVar("visit")


@contextmanager
def visiting(services: Services, headers: Mapping[str, str], trace_id: str) -> Iterator[Visit]:
    """Makes a visit current, and ends it with one log line and its metrics."""
    visit = Visit(services, {name.lower(): value for name, value in headers.items()})
    started = time.perf_counter()
    token = _current.set(visit)
    with traced(trace_id):
        try:
            yield visit
        finally:
            _current.reset(token)
            _report(visit, round((time.perf_counter() - started) * 1000, 1))


def _report(visit: Visit, elapsed_ms: float) -> None:
    logger().info(
        "request",
        extra={
            "route": visit.route,
            "user": visit.caller and visit.caller.user,
            "status": visit.status,
            "degraded": visit.degraded,
            "elapsed_ms": elapsed_ms,
        },
    )
    outcome = {"DegradedReplies": bool(visit.degraded), "ServerErrors": visit.status >= 500}
    publish({**visit.metrics, **outcome})


def services() -> Services:
    return _current.get().services


def header(name: str) -> str | None:
    return _current.get().headers.get(name)


def caller() -> Caller:
    if (known := _current.get().caller) is None:
        raise Unauthenticated("This route needs a token.")
    return known


def user() -> UserKey:
    return caller().user


def measure(**metrics: float) -> None:
    _current.get().metrics.update(metrics)


def noted(degraded: Iterable[Degraded]) -> list[Degraded]:
    """Passes a reply's `degraded` through, by way of the log and the metrics."""
    _current.get().degraded = sorted(set(degraded))
    return _current.get().degraded
