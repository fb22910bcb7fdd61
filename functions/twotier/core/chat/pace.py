"""Watches a model's stream, so that its silence holds up neither a timeout nor a hang-up."""

import threading
import time
from collections.abc import Generator, Iterator
from contextvars import copy_context
from queue import Empty, SimpleQueue

from twotier.errors import ModelUnavailable
from twotier.models.chat import Completion

_TICK_SECONDS = 0.05

Piece = str | Completion


def paced(written: Iterator[Piece], silence_seconds: float) -> Generator[Piece]:
    """Yields what is written, and "" now and then while nothing is.

    Closing it returns at once. The model's connection closes at its next piece or its deadline.
    """
    arrivals: SimpleQueue[Piece | Exception | None] = SimpleQueue()
    unwanted = threading.Event()
    reading = (_read, written, arrivals, unwanted)
    threading.Thread(target=copy_context().run, args=reading, daemon=True).start()
    try:
        while (piece := (yield from _next(arrivals, silence_seconds))) is not None:
            if isinstance(piece, Exception):
                raise piece
            yield piece
    finally:
        unwanted.set()


def _next(
    arrivals: SimpleQueue[Piece | Exception | None], silence_seconds: float
) -> Generator[str, None, Piece | Exception | None]:
    gives_up_at = time.monotonic() + silence_seconds
    while time.monotonic() < gives_up_at:
        try:
            return arrivals.get(timeout=_TICK_SECONDS)
        except Empty:
            yield ""
    raise ModelUnavailable(f"The chat model wrote nothing for {silence_seconds:g} s. Try again.")


def _read(
    written: Iterator[Piece],
    arrivals: SimpleQueue[Piece | Exception | None],
    unwanted: threading.Event,
) -> None:
    try:
        for piece in written:
            if unwanted.is_set():
                break
            arrivals.put(piece)
    except Exception as error:  # noqa: BLE001 - raised again in the reader's thread
        arrivals.put(error)
    finally:
        if isinstance(written, Generator):
            written.close()
        arrivals.put(None)
