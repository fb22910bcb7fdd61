"""A real Valkey in a folder, and just enough of a client to pass commands through to it."""

import secrets
import socket
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ..loopback import HOST
from ..processes import Tethered, locked_folder, start_server, write_private
from .programs import program


@dataclass(frozen=True)
class Refusal:
    """An error reply. It is a value, because one command of a batch can fail alone."""

    message: str


Command: TypeAlias = Sequence[bytes]
Reply: TypeAlias = "bytes | int | Refusal | list[Reply] | None"


class Valkey:
    """Safe to share between threads."""

    def __init__(self, port: int, password: str) -> None:
        self.port = port
        self._password = password.encode()
        self._idle: deque[_Connection] = deque()

    def run(self, commands: Sequence[Command]) -> list[Reply]:
        """Sends all the commands at once, and gives a reply for each."""
        try:
            connection, login = self._idle.pop(), []
        except IndexError:
            connection, login = _Connection(self.port), [(b"AUTH", self._password)]
        try:
            replies = connection.run([*login, *commands])
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return replies[len(login) :]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class _Connection:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection((HOST, port), timeout=30)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")

    def run(self, commands: Sequence[Command]) -> list[Reply]:
        pieces = []
        for command in commands:
            pieces.append(b"*%d\r\n" % len(command))
            pieces += [b"$%d\r\n%b\r\n" % (len(word), word) for word in command]
        self._socket.sendall(b"".join(pieces))
        return [self._read() for _ in commands]

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def _read(self) -> Reply:
        line = self._replies.readline()
        kind, rest = line[:1], line[1:-2]
        match kind:
            case b"$" | b"*" if rest == b"-1":
                return None
            case b"$":
                return self._replies.read(int(rest) + 2)[:-2]
            case b"*":
                return [self._read() for _ in range(int(rest))]
            case b":":
                return int(rest)
            case b"+":
                return rest
            case b"-":
                return Refusal(rest.decode(errors="replace"))
        raise ConnectionError("Valkey closed the connection.")


@contextmanager
def run_valkey(data_dir: Path) -> Iterator[Valkey]:
    """Serves `data_dir`/valkey. It saves when it stops, and starts empty after a crash."""
    folder, log = data_dir / "valkey", data_dir / "valkey.log"
    command = [str(program("valkey-server")), "./valkey.conf", "--port"]
    password = secrets.token_hex(24)
    with locked_folder(folder, wait_seconds=10) as lock:
        write_private(
            folder / "valkey.conf",
            f'bind {HOST}\nrequirepass {password}\nsave ""\nshutdown-on-sigterm save\n',
        )
        server, port = start_server(
            "Valkey",
            lambda port: Tethered(
                [*command, str(port)], log, "TERM", cwd=folder, env={}, pass_fds=[lock]
            ),
            lambda port: _answers(port, password),
            log,
        )
        try:
            # If it were kept, a crash would bring back whatever is forgotten from now on.
            (folder / "dump.rdb").unlink(missing_ok=True)
            with closing(Valkey(port, password)) as valkey:
                yield valkey
        finally:
            server.stop()


def _answers(port: int, password: str) -> bool:
    try:
        with closing(Valkey(port, password)) as valkey:
            return valkey.run([[b"PING"]]) == [b"PONG"]
    except OSError:
        return False
