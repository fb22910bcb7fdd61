"""Makes handler processes with a fork server that has already loaded the code and the model.

A new interpreter would take over a second and share no memory, so a burst of clients would stall.
"""

import gc
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from twotier.errors import TwotierError
from twotier.settings import Settings

from ..processes import ChildProcess
from ..supervisor import Supervisor
from .runtime import Handler, load_handler, serve

if TYPE_CHECKING:
    from ..embedder import LocalEmbedder

# macOS's system libraries do not survive a fork, so there each handler starts afresh.
_FORK_IS_SAFE = sys.platform == "linux"


class Launcher:
    """Starts loading when it is made. Closing it ends every process that it has made."""

    def __init__(
        self,
        modules: Sequence[str],
        model_files: Sequence[str] | None,
        environment: Mapping[str, str],
        log: Path,
    ) -> None:
        self.log = log
        self._preload = json.dumps([modules, model_files])
        self._environment = environment
        self._lock = threading.Lock()
        self._requests = socket.socket()
        self._supervisor = Supervisor("The handlers' launcher", self._start(), log, self._start)

    def launch(self, factory: str, settings: Settings) -> Connection:
        """The connection to a new process that runs `runtime.serve`."""
        self._supervisor.revive()
        ours, theirs = Pipe()
        with self._lock, theirs:
            socket.send_fds(self._requests, [b"."], [theirs.fileno()])
            ours.send((factory, settings))
        return ours

    def close(self) -> None:
        self._supervisor.close(before=self._hang_up)

    def _start(self) -> ChildProcess:
        with self._lock:
            self._requests.close()
            self._requests, theirs = socket.socketpair()
        with theirs:
            command = _command("fork-server", theirs.fileno(), self._preload)
            return ChildProcess(
                command, self.log, "TERM", env=self._environment, pass_fds=[theirs.fileno()]
            )

    def _hang_up(self) -> None:
        """The fork server ignores signals, and ends when it can get no more requests."""
        with self._lock:
            self._requests.close()


def _command(role: str, descriptor: int, preload: str) -> list[str]:
    return [sys.executable, "-P", "-m", f"{__package__}.launcher", role, str(descriptor), preload]


def _load(preload: str) -> "LocalEmbedder | None":
    modules, model_files = json.loads(preload)
    gc.disable()
    for module in modules:
        import_module(module)
    embedder = None
    if model_files:
        from ..embedder import LocalEmbedder, ModelFiles

        embedder = LocalEmbedder(ModelFiles(*model_files))
    gc.freeze()
    gc.enable()
    return embedder


def _run_fork_server(requests: socket.socket, preload: str) -> None:
    embedder = _load(preload) if _FORK_IS_SAFE else None
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # When the stack stops, the whole group gets SIGTERM. This process stays to collect the others.
    signal.signal(signal.SIGTERM, lambda *_: None)
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with Connection(descriptors[0]) as connection:
            become_handler = _prepare(connection, embedder, preload)
            if os.fork() == 0:
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                become_handler()
    with suppress(ChildProcessError):
        os.wait()


def _prepare(
    connection: Connection, embedder: "LocalEmbedder | None", preload: str
) -> Callable[[], NoReturn]:
    """Does before the fork what every handler would repeat after it."""
    if not _FORK_IS_SAFE:
        os.set_inheritable(connection.fileno(), True)
        return partial(os.execv, sys.executable, _command("handler", connection.fileno(), preload))
    load = partial(load_handler, *connection.recv(), embedder)
    with suppress(TwotierError):  # The handler meets it again, and reports it.
        load()
    # The collector would touch every object, and each fork would then need its own copy.
    gc.freeze()
    return partial(_run_handler, connection, load)


def _run_handler(connection: Connection, load: Callable[[], Handler]) -> NoReturn:
    with suppress(EOFError, ConnectionError):
        serve(connection, load)
    os._exit(0)


def _main(role: str, descriptor: str, preload: str) -> None:
    # All handlers append to one log, so each line must be a single write.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if role == "handler":
        connection = Connection(int(descriptor))
        _run_handler(connection, partial(load_handler, *connection.recv(), _load(preload)))
    _run_fork_server(socket.socket(fileno=int(descriptor)), preload)
    os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
