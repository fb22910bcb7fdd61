"""Logs and metrics. They hold ids, counts and times, and never what anyone said."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics

from twotier.core.recording.jobs import request_id
from twotier.handlers import cold_start


@cache
def logger() -> Logger:
    """Also formats what the core and the adapters log, since they use the same logger name."""
    return Logger(service="twotier", utc=True)


@contextmanager
def traced(trace_id: str | None, **keys: Any) -> Iterator[None]:
    """Puts the request id on every log line, and into every job, made inside."""
    token = request_id.set(trace_id)
    logger().thread_safe_append_keys(request_id=trace_id, **keys)
    try:
        yield
    finally:
        logger().thread_safe_clear_keys()
        request_id.reset(token)
        cold_start.end()


def log_crash(error: BaseException) -> None:
    # Without its message: drivers and validators quote the data that they choked on.
    stack = [f"{at.filename}:{at.lineno}" for at in traceback.extract_tb(error.__traceback__)]
    logger().error("crashed", extra={"error": type(error).__name__, "stack": stack})


def publish(values: Mapping[str, float]) -> None:
    """Writes metrics to the log in CloudWatch's embedded format. A name's end gives its unit.

    Zeros are left out: CloudWatch bills a metric for each hour in which it gets a value.
    """
    metrics = EphemeralMetrics()
    metrics.namespace = metrics.namespace or "twotier"
    for name, value in values.items():
        unit = "Milliseconds" if name.endswith(("Latency", "Lag")) else "Count"
        if value:
            metrics.add_metric(name, unit, value)
    if any(values.values()):
        metrics.flush_metrics()
