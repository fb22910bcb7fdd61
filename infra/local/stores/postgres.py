"""A real Postgres with pgvector, in a folder."""

import os
import pwd
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import StartFailed
from ..processes import HOST, ChildProcess, locked_folder, saved_secret, start_server, write_private
from ..supervisor import Supervisor
from .programs import program

_SETTINGS = (
    f"listen_addresses={HOST}",
    "unix_socket_directories=",
    "max_connections=200",
    # A failed statement, or the detail of its error, can hold conversation text.
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
)


@dataclass(frozen=True)
class PostgresServer:
    port: int
    password: str = field(repr=False)
    supervisor: Supervisor = field(repr=False)

    @property
    def pid(self) -> int:
        return self.supervisor.child.process.pid

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://twotier:{self.password}@{HOST}:{self.port}/{database}?sslmode=disable"

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        import psycopg

        name = f"db_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def run_postgres(data_dir: Path, *, durable: bool = True) -> Iterator[PostgresServer]:
    """Serves `data_dir`/postgres. Without `durable`, a power cut may destroy it."""
    folder, log = data_dir / "postgres", data_dir / "postgres.log"
    password_file, pid_file = data_dir / "postgres.password", folder / "data" / "postmaster.pid"
    postgres = program("postgres")
    # After a crash of ours, the last server may need a moment to shut down.
    with locked_folder(folder, wait_seconds=10) as lock:
        if any(folder.iterdir()) and not password_file.exists():
            raise StartFailed(f"{folder} is not the local stack's. Choose another --data-dir.")
        password = saved_secret(password_file)
        reachable, options = _path_and_options(folder, lock)
        if not (folder / "data").exists():
            _initialise(folder, reachable, password, durable, options)
        settings = (*_SETTINGS, f"fsync={durable}")
        command = [str(postgres), "-D", f"{reachable}/data", *(f"--{item}" for item in settings)]

        def launch(port: int) -> ChildProcess:
            # We hold the lock, so this is stale, even if its pid is in use again.
            pid_file.unlink(missing_ok=True)
            return ChildProcess([*command, "-p", str(port)], log, "INT", **options)

        is_ready = partial(_has_status, pid_file, b"ready")
        # After a plain `kill` it refuses new connections, and waits for ever for the old ones.
        is_stopping = partial(_has_status, pid_file, b"stopping")
        server, port = start_server("Postgres", launch, lambda port: is_ready(), log)
        kept = Supervisor("Postgres", server, log, partial(launch, port), is_ready, is_stopping)
        with closing(kept):
            yield PostgresServer(port, password, kept)


def _path_and_options(folder: Path, descriptor: int) -> tuple[str, dict[str, Any]]:
    """The path by which Postgres reaches its folder, and the options to start it with."""
    options: dict[str, Any] = {"cwd": folder, "env": {"LC_ALL": "C"}, "pass_fds": [descriptor]}
    if os.geteuid() != 0:
        return str(folder.absolute()), options
    # Postgres refuses root, so it runs as its folder's owner: `nobody`, unless a user made it.
    if folder.stat().st_uid == 0:
        _give_to_nobody(folder)
    options |= {"user": folder.stat().st_uid, "group": folder.stat().st_gid, "extra_groups": []}
    # That user may be unable to enter the folders above. An open descriptor needs none of them.
    path = f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else str(folder.absolute())
    return path, options


def _give_to_nobody(folder: Path) -> None:
    try:
        nobody = pwd.getpwnam("nobody")
        for path in (*folder.rglob("*"), folder):
            os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
    except (KeyError, OSError) as error:
        raise StartFailed(
            f"Postgres refuses root, and {folder} cannot be given to the user `nobody` ({error})."
            " Run as another user, or choose another folder with --data-dir."
        ) from error


def _initialise(
    folder: Path, reachable: str, password: str, durable: bool, options: dict[str, Any]
) -> None:
    """Makes the cluster under another name, so that an interrupted attempt is never served."""
    shutil.rmtree(folder / "new", ignore_errors=True)
    password_file = folder / "password"
    write_private(password_file, password)
    os.chown(password_file, options.get("user", -1), -1)
    command = [
        str(program("initdb")),
        f"--pgdata={reachable}/new",
        f"--pwfile={reachable}/password",
        "--username=twotier",
        "--auth=scram-sha-256",
        "--encoding=UTF8",
        # As on Neon, and the same on every machine.
        "--locale=C",
        "--locale-provider=builtin",
        "--builtin-locale=C.UTF-8",
        "--set=timezone=UTC",
        *([] if durable else ["--no-sync"]),
    ]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, **options)
    except subprocess.CalledProcessError as error:
        raise StartFailed(f"Postgres could not set up {folder}:\n{error.stderr}") from error
    except PermissionError as error:
        raise StartFailed(
            f"Postgres cannot run from {command[0]}. Set TWOTIER_CACHE_DIR to a folder that"
            " allows programs and, if you are root, that the user `nobody` can enter."
        ) from error
    finally:
        password_file.unlink()
    (folder / "new").rename(folder / "data")


def _has_status(pid_file: Path, status: bytes) -> bool:
    """Reads the status line, as `pg_ctl` does."""
    try:
        return b"\n" + status in pid_file.read_bytes()
    except FileNotFoundError:
        return False
