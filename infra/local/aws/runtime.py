"""The inside of a handler process: what Lambda's Python runtime does, over a socket.

Each message is an event, and gets one `Outcome`. A null event only builds the handler.
"""

import json
import os
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from twotier.adapters.providers.table import chat_provider
from twotier.errors import TwotierError
from twotier.settings import Settings

if TYPE_CHECKING:
    from twotier.bootstrap import Services

    from ..embedder import LocalEmbedder

Handler = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Outcome:
    payload: bytes = b"null"
    error: str | None = None


@dataclass(frozen=True)
class Context:
    """As much of Lambda's context as the handlers use."""

    aws_request_id: str
    ends_at: float

    def get_remaining_time_in_millis(self) -> int:
        return max(int((self.ends_at - time.time()) * 1000), 0)


def serve(connection: Connection, load: Callable[[], Handler]) -> None:
    """Takes one event at a time until the other end closes."""
    connection.send(os.getpid())
    handler: Handler | None = None
    while True:
        payload, context = connection.recv()
        try:
            handler = handler or load()
            event = json.loads(payload)
            result = None if event is None else handler(event, context)
            outcome = Outcome(json.dumps(result, ensure_ascii=False).encode())
        except Exception as error:  # noqa: BLE001 - reported to the invoker, as Lambda does
            # Only our own errors are known to hold no conversation text.
            cause = str(error) if isinstance(error, TwotierError) else type(error).__name__
            frames = traceback.format_tb(error.__traceback__)
            line = {"level": "ERROR", "message": "invocation_failed", "cause": cause}
            print(json.dumps(line | {"request_id": context.aws_request_id, "frames": frames}))
            outcome = Outcome(error=cause)
        connection.send(outcome)


def create_migrator(services: "Services") -> Handler:
    return lambda event, context: services.migrate()


@cache
def load_handler(factory: str, settings: Settings, embedder: "LocalEmbedder | None") -> Handler:
    """Opens no connection and starts no thread, so the result survives a fork."""
    handler: Handler = resolve_name(factory)(_services(settings, embedder))
    return handler


@cache
def _services(settings: Settings, embedder: "LocalEmbedder | None") -> "Services":
    from twotier.bootstrap import Services
    from twotier.text.dates import named_days

    from ..offline import OfflineChat, OfflineExtractor
    from ..offline.chat import WithoutOfflineReplies

    if chat_provider(settings):
        services = Services(settings, embedder=embedder)
    else:
        services = Services(
            settings, embedder=embedder, chat_model=OfflineChat(), extractor=OfflineExtractor()
        )
    if settings.queue_url:
        services.search = WithoutOfflineReplies(services.search)
        # Most of a cold start is the SDKs' clients and the date rules. Pay for them once.
        _ = services.recorder, services.worker, named_days("", date.min)
    return services
