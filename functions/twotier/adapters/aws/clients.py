"""boto3 clients that keep to a deadline, and their failures as our errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ConnectionClosedError, SSLError

from twotier.adapters.idleness import Idleness
from twotier.errors import Unavailable

logger = logging.getLogger("twotier")


def client(service: str, region: str | None, url: str | None, timeout_seconds: float) -> Any:
    made = boto3.Session().client(
        service,
        region_name=region,
        endpoint_url=url,
        config=Config(
            connect_timeout=timeout_seconds,
            read_timeout=timeout_seconds,
            # The SDK's own retries would repeat a timeout, and sleep in between.
            retries={"total_max_attempts": 1},
            tcp_keepalive=True,
        ),
    )
    made.meta.events.register_first(f"needs-retry.{service}", _seconds_until_retry)
    limit_idleness(made)
    return made


def limit_idleness(made: Any) -> None:
    """boto3 would keep a connection for ever. Closing a client only empties its pool."""
    idleness = Idleness()

    def before_send(**_: object) -> None:
        if idleness.end():
            made.close()

    made.meta.events.register("before-send", before_send)


def _seconds_until_retry(attempts: int, caught_exception: object, **_: object) -> int | None:
    """A kept connection that died while Lambda was frozen shows that only when it is used."""
    is_stale = isinstance(caught_exception, ConnectionClosedError | SSLError)
    return 0 if is_stale and attempts == 1 else None


@contextmanager
def translated(log_event: str, failure: type[Unavailable], name: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        logger.warning(log_event, extra={"cause": type(error).__name__})
        raise failure(f"{name} is not answering. Try again shortly.") from error
