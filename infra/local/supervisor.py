"""Starts a child process again when it ends, and gives up on one that will not stay up."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from .processes import ChildProcess, end_of_log, wait_for_answer

logger = logging.getLogger("twotier")

_LOOK_SECONDS = 0.2
# Before each try in a row. Postgres cannot start until its old queries have ended.
_PAUSES_SECONDS: tuple[float, ...] = (0, 0.5, 1, 2, 4, 8, 16)
# A process that lasted this long gets all its tries again.
_STEADY_SECONDS = 10


class Supervisor:
    """Owns `child` until it is closed. `is_stopping` tells of a shutdown that may never finish."""

    def __init__(
        self,
        name: str,
        child: ChildProcess,
        log: Path,
        launch: Callable[[], ChildProcess],
        answers: Callable[[], bool] = lambda: True,
        is_stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        self.child = child
        self._name = name
        self._log = log
        self._launch = launch
        self._answers = answers
        self._is_stopping = is_stopping
        self._tries = 0
        self._up_since = time.monotonic()
        self._lock = threading.Lock()
        self._done = threading.Event()
        threading.Thread(target=self._watch, name="supervisor", daemon=True).start()

    def revive(self) -> None:
        """Restarts the child now if it has ended, for a caller that cannot wait for a look."""
        with self._lock:
            if self._done.is_set() or not self._has_ended():
                return
            logger.warning("%s stopped. Restarting it.", self._name)
            if time.monotonic() - self._up_since >= _STEADY_SECONDS:
                self._tries = 0
            self.child.stop()
            for pause in _PAUSES_SECONDS[self._tries :]:
                self._tries += 1
                if self._done.wait(pause):
                    return
                if self._start():
                    self._up_since = time.monotonic()
                    logger.warning("%s was restarted.", self._name)
                    return
            if not self._done.is_set():
                self._give_up()

    def close(self, before: Callable[[], None] = lambda: None) -> None:
        """`before` runs once no restart can follow, ahead of the signal to stop."""
        self._done.set()
        with self._lock:
            before()
            self.child.stop()

    def _give_up(self) -> None:
        self._done.set()
        logger.error(
            "%s did not stay up, and is left stopped. Fix the cause, then start the stack anew. %s",
            self._name,
            end_of_log(self._log),
        )

    def _watch(self) -> None:
        while not self._done.wait(_LOOK_SECONDS):
            self.revive()

    def _has_ended(self) -> bool:
        return self.child.process.poll() is not None or self._is_stopping()

    def _start(self) -> bool:
        try:
            self.child = self._launch()
        except OSError as error:
            logger.warning("%s could not be run: %s", self._name, error)
            return False
        answered = wait_for_answer(self.child, lambda: self._done.is_set() or self._answers())
        return answered and not self._done.is_set()
