"""A real Valkey in a folder, and a client that passes commands and replies through unchanged."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import valkey
from valkey import ResponseError, ValkeyError
from valkey.connection import DefaultParser

from ..processes import HOST, ChildProcess, locked_folder, start_server, write_private
from ..supervisor import Supervisor
from .programs import program

Command: TypeAlias = Sequence[bytes]
# An error is a value, because one command of a batch can fail alone.
Reply: TypeAlias = "bytes | int | ResponseError | list[Reply] | None"


class _VerbatimErrors(DefaultParser):  # type: ignore[misc,valid-type]
    """The library would cut off an error's first word, such as NOSCRIPT, which clients look for."""

    parse_error = ResponseError


class Valkey:
    """Safe to share between threads."""

    def __init__(self, port: int, password: str) -> None:
        pool = valkey.ConnectionPool(
            host=HOST,
            port=port,
            password=password,
            socket_timeout=30,
            parser_class=_VerbatimErrors,
            lib_name=None,  # Or it sends commands of its own, which would be counted as billed.
            lib_version=None,
        )
        self._client = valkey.Valkey(connection_pool=pool)
        self.close = pool.disconnect

    def run(self, commands: Sequence[Command]) -> list[Reply]:
        """Sends all the commands at once, and gives a reply for each."""
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        try:
            return list(pipeline.execute(raise_on_error=False))
        except ValkeyError as error:
            raise ConnectionError("Valkey is not answering.") from error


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

        def launch(port: int) -> ChildProcess:
            options: dict[str, Any] = {"cwd": folder, "env": {}, "pass_fds": [lock]}
            return ChildProcess([*command, str(port)], log, "TERM", **options)

        def has_loaded(port: int) -> bool:
            if answered := _answers(port, password):
                # If it were kept, a crash would bring back whatever is forgotten from now on.
                (folder / "dump.rdb").unlink(missing_ok=True)
            return answered

        server, port = start_server("Valkey", launch, has_loaded, log)
        kept = Supervisor("Valkey", server, log, partial(launch, port), partial(has_loaded, port))
        with closing(kept), closing(Valkey(port, password)) as client:
            yield client


def _answers(port: int, password: str) -> bool:
    try:
        with closing(Valkey(port, password)) as client:
            return client.run([[b"PING"]]) == [b"PONG"]
    except OSError:
        return False
