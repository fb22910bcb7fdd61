"""Loads an SDK when it is first needed, so that other routes do not pay for it."""

import gc
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class OnFirstUse(Generic[T]):
    """Builds a value once, however many threads ask for it."""

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._lock = threading.Lock()
        self._value: T | None = None

    def get(self) -> T:
        with self._lock:
            if self._value is None:
                self._value = self._build_without_collecting()
            return self._value

    def _build_without_collecting(self) -> T:
        # An SDK defines thousands of classes and no garbage; the collector would only rescan them.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return self._build()
        finally:
            if was_collecting:
                gc.enable()
