"""Child processes that cannot outlive us, and the folders that they work in."""

import fcntl
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .errors import StartFailed

HOST = "127.0.0.1"
_START_SECONDS = 60
_STOP_SECONDS = 5
_PORT_ATTEMPTS = 3


class ChildProcess:
    """A process that is sent `stop_signal` when we stop it, or die in any way.

    A shell in its process group waits on a pipe that only we hold open. Having a group of its own
    also keeps Ctrl-C from it, so that the parts of the stack stop in order.
    """

    def __init__(
        self, command: Sequence[str | Path], log: Path, stop_signal: str, **options: Any
    ) -> None:
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
                **options,
            )
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", f"read line; kill -s {stop_signal} 0"],
            stdin=subprocess.PIPE,
            process_group=self.process.pid,
            env={},
        )

    def stop(self) -> None:
        assert self._watcher.stdin is not None
        self._watcher.stdin.close()
        try:
            self.process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._watcher.wait()


def start_server(
    name: str, launch: Callable[[int], ChildProcess], answers: Callable[[int], bool], log: Path
) -> tuple[ChildProcess, int]:
    """Starts a server on a free port, and again on another if that one is taken meanwhile."""
    for _ in range(_PORT_ATTEMPTS):
        with socket.create_server((HOST, 0)) as probe:
            port = probe.getsockname()[1]
        server = launch(port)
        if wait_for_answer(server, partial(answers, port)):
            return server, port
    raise StartFailed(f"{name} did not start. {end_of_log(log)}")


def wait_for_answer(server: ChildProcess, answers: Callable[[], bool]) -> bool:
    """Stops the server unless it answers in time."""
    deadline = time.monotonic() + _START_SECONDS
    try:
        while server.process.poll() is None and time.monotonic() < deadline:
            if answers():
                return True
            time.sleep(0.02)
    except BaseException:
        server.stop()
        raise
    server.stop()
    return False


def end_of_log(log: Path) -> str:
    try:
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError as error:
        return f"{log} cannot be read: {error.strerror}."
    return f"The end of {log}:\n" + "\n".join(lines[-8:])


@contextmanager
def locked_folder(folder: Path, wait_seconds: float) -> Iterator[int]:
    """Makes a private folder and locks it, until all who inherit the descriptor have ended."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise StartFailed(
            f"Cannot use {folder}: {error.strerror}. Choose another folder with --data-dir."
        ) from error
    try:
        deadline = time.monotonic() + wait_seconds
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise StartFailed(
                    f"Another local stack is using {folder}."
                    " Stop it, or choose another folder with --data-dir."
                )
            time.sleep(0.05)
        yield descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_private(path: Path, text: str) -> None:
    """Writes a file that only its owner can read, whole or not at all."""
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def saved_secret(path: Path) -> str:
    """A random secret that is the same on every start."""
    if not path.exists():
        write_private(path, secrets.token_hex(24))
    return path.read_text(encoding="utf-8").strip()
