"""A Lambda function: a pool of processes that each take one event at a time."""

import json
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any
from uuid import uuid4

from twotier.errors import TwotierError
from twotier.settings import Settings

from .launcher import Launcher
from .runtime import Context, Outcome

_MAX_PAYLOAD_BYTES = 6 * 1024 * 1024


class InvocationFailed(TwotierError):
    """The function gave no result."""


class EventTooLarge(InvocationFailed):
    """The event is over Lambda's limit, so the function was not run."""


class ProcessEnded(InvocationFailed):
    """The process ended before it answered."""


class TimedOut(ProcessEnded):
    """The function's time ran out."""


@dataclass(eq=False)
class _Process:
    connection: Connection
    pid: int | None = None


class Function:
    """`factory` names a `create_handler(services)`, as `module:name`. Safe to call from threads."""

    def __init__(
        self,
        name: str,
        factory: str,
        timeout_seconds: float,
        concurrency: int,
        launcher: Launcher,
        settings: Settings,
    ) -> None:
        self.name = name
        self.timeout_seconds = timeout_seconds
        self.concurrency = concurrency
        self._launch = partial(launcher.launch, factory, settings)
        self._slots = threading.Semaphore(concurrency)
        self._idle: list[_Process] = []
        self._all: set[_Process] = set()

    @property
    def pids(self) -> list[int]:
        return [process.pid for process in list(self._all) if process.pid]

    def invoke(self, event: object) -> Any:
        payload = json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode()
        if len(payload) > _MAX_PAYLOAD_BYTES:
            raise EventTooLarge("The request is over Lambda's limit of 6 MB. Send it in parts.")
        context = Context(str(uuid4()), time.time() + self.timeout_seconds)
        if not self._slots.acquire(timeout=self.timeout_seconds):
            raise TimedOut(f"All {self.concurrency} processes of `{self.name}` stayed busy.")
        try:
            outcome = self._run(payload, context)
        finally:
            self._slots.release()
        if outcome.error is not None:
            raise InvocationFailed(outcome.error)
        if len(outcome.payload) > _MAX_PAYLOAD_BYTES:
            raise InvocationFailed("The reply is over Lambda's limit of 6 MB.")
        return json.loads(outcome.payload)

    def warm_up(self) -> None:
        """Starts a process and builds its handler, which checks the settings."""
        self.invoke(None)

    def close(self) -> None:
        """Ends the idle processes. The launcher ends the busy ones."""
        while process := self._take_idle():
            self._discard(process)

    def _run(self, payload: bytes, context: Context) -> Outcome:
        process = self._take_idle()
        try:
            if process is None:
                process = _Process(self._launch())
                self._all.add(process)
                process.pid = self._receive(process, context)
            process.connection.send((payload, context))
            outcome: Outcome = self._receive(process, context)
        except (EOFError, OSError) as error:
            if process:
                self._discard(process)
            raise ProcessEnded(f"The process of `{self.name}` died.") from error
        self._idle.append(process)
        return outcome

    def _receive(self, process: _Process, context: Context) -> Any:
        if process.connection.poll(context.get_remaining_time_in_millis() / 1000):
            return process.connection.recv()
        if process.pid:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        self._discard(process)
        raise TimedOut(f"`{self.name}` took more than {self.timeout_seconds:g} s.")

    def _take_idle(self) -> _Process | None:
        """The most recently used, so that a light load keeps to a few warm processes."""
        with suppress(IndexError):
            # An idle process has nothing to say, so a readable one has died.
            while (process := self._idle.pop()).connection.poll():
                self._discard(process)
            return process
        return None

    def _discard(self, process: _Process) -> None:
        self._all.discard(process)
        process.connection.close()
