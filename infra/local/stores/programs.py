"""Postgres, pgvector and Valkey from conda-forge, installed once into a cache folder.

`make deploy` installs its tools with the same functions.
"""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from ..errors import StartFailed

# A data folder works only with the major version of Postgres that made it.
_SPECS = ("postgresql 18.*", "pgvector >=0.8", "valkey-server >=8")
_OTHERWISE = "To use your own, name DATABASE_URL and the UPSTASH_REDIS_REST pair in an --env-file."


def cache_dir() -> Path:
    if chosen := os.environ.get("TWOTIER_CACHE_DIR"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        # Postgres then runs as `nobody`, who cannot enter root's home.
        return Path("/var/cache/twotier")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "twotier"


def program(name: str) -> Path:
    """The path of `postgres`, `initdb`, `psql` or `valkey-server`, installed on first use."""
    prefix = cache_dir() / folder_name("programs", _SPECS)
    if not (prefix / ".complete").exists():
        # In a process of its own, because installing sets the umask and runs an event loop.
        command = [sys.executable, "-P", "-m", __name__, str(prefix)]
        installer = subprocess.run(command, stdout=subprocess.PIPE, text=True, umask=0o022)
        if installer.returncode != 0:
            raise StartFailed(installer.stdout.strip() or "Installing Postgres and Valkey failed.")
    return prefix / "bin" / name


def folder_name(name: str, specs: Sequence[str]) -> str:
    """Changes with the specs, so that new ones are installed afresh."""
    return f"{name}-{hashlib.sha256(repr(specs).encode()).hexdigest()[:8]}"


def install_once(what: str, prefix: Path, install: Callable[[Path], None]) -> None:
    """Safe to interrupt, and to run in several processes at once."""
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        lock = Path(f"{prefix}.lock").open("w")  # noqa: SIM115 - closed below
    except OSError as error:
        raise StartFailed(
            f"Cannot write to {prefix.parent}: {error.strerror}."
            " Set TWOTIER_CACHE_DIR to a folder that you can write to."
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".complete").exists():
            return
        click.echo(f"Downloading {what} into {prefix} (once)", err=True)
        shutil.rmtree(prefix, ignore_errors=True)
        previous = os.umask(0o022)  # under root, programs are run as `nobody`
        try:
            install(prefix)
        finally:
            os.umask(previous)
        (prefix / ".complete").touch()


def from_conda_forge(what: str, specs: Sequence[str], otherwise: str, prefix: Path) -> None:
    """`otherwise` tells the user how to do without this download."""
    from rattler import Gateway, VirtualPackage, exceptions, install, solve

    async def download(scratch: Path) -> None:
        gateway = Gateway(cache_dir=scratch / "index", show_progress=True)
        machine = VirtualPackage.detect()
        records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
        megabytes = sum(record.size or 0 for record in records) / 1e6
        click.echo(f"Fetching {len(records)} packages, {megabytes:.0f} MB", err=True)
        await install(records, prefix, cache_dir=scratch / "packages")

    try:
        with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
            asyncio.run(download(Path(scratch)))
    except exceptions.SolverError as error:
        raise StartFailed(
            f"conda-forge cannot give {what} for this machine: {error}\n{otherwise}"
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError) as error:
        raise StartFailed(
            f"Could not download {what} from conda-forge: {error}\n"
            "Check the network and the free disk space, then run the command again. Behind a"
            f" proxy, set HTTPS_PROXY, and SSL_CERT_FILE if it has its own certificate. {otherwise}"
        ) from error


if __name__ == "__main__":
    try:
        stores = partial(from_conda_forge, "Postgres and Valkey", _SPECS, _OTHERWISE)
        install_once("Postgres, pgvector and Valkey", Path(sys.argv[1]), stores)
    except StartFailed as failure:
        print(failure)
        sys.exit(1)
