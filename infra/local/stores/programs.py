"""Postgres, pgvector and Valkey from conda-forge, installed once into a cache folder."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from ..errors import StartFailed

# A data folder works only with the major version of Postgres that made it.
_SPECS = ("postgresql 18.*", "pgvector >=0.8", "valkey-server >=8")


def cache_dir() -> Path:
    if chosen := os.environ.get("TWOTIER_CACHE_DIR"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        # Postgres then runs as `nobody`, who cannot enter root's home.
        return Path("/var/cache/twotier")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "twotier"


def program(name: str) -> Path:
    """The path of `postgres`, `initdb`, `psql` or `valkey-server`, installed on first use."""
    prefix = cache_dir() / f"programs-{hashlib.sha256(repr(_SPECS).encode()).hexdigest()[:8]}"
    if not (prefix / ".complete").exists():
        # In a process of its own: the files must be readable by `nobody` whatever our umask is.
        command = [sys.executable, "-P", "-m", __name__, str(prefix)]
        installer = subprocess.run(command, stdout=subprocess.PIPE, text=True, umask=0o022)
        if installer.returncode != 0:
            raise StartFailed(installer.stdout.strip() or "Installing Postgres and Valkey failed.")
    return prefix / "bin" / name


def _install_once(prefix: Path) -> None:
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        lock = prefix.with_suffix(".lock").open("w")
    except OSError as error:
        raise StartFailed(
            f"Cannot write to {prefix.parent}: {error.strerror}."
            " Set TWOTIER_CACHE_DIR to a folder that you can write to."
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".complete").exists():
            return
        click.echo(f"Downloading Postgres, pgvector and Valkey into {prefix} (once)", err=True)
        shutil.rmtree(prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
            asyncio.run(_download(prefix, Path(downloads)))
        (prefix / ".complete").touch()


async def _download(prefix: Path, downloads: Path) -> None:
    from rattler import Gateway, VirtualPackage, exceptions, install, solve

    try:
        records = await solve(
            ["conda-forge"],
            _SPECS,
            gateway=Gateway(cache_dir=downloads / "index", show_progress=True),
            virtual_packages=VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        click.echo(f"Fetching {len(records)} packages, {megabytes:.0f} MB", err=True)
        await install(records, prefix, cache_dir=downloads / "packages")
    except exceptions.SolverError as error:
        raise StartFailed(
            f"conda-forge has no Postgres or Valkey for this machine: {error}\nUse stores of"
            " your own: name DATABASE_URL and the UPSTASH_REDIS_REST pair in an --env-file."
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError) as error:
        raise StartFailed(
            f"Could not download Postgres and Valkey from conda-forge: {error}\n"
            "Check the network and the free disk space, then run the command again. Behind a"
            " proxy, set HTTPS_PROXY, and SSL_CERT_FILE if it has its own certificate."
        ) from error


if __name__ == "__main__":
    try:
        _install_once(Path(sys.argv[1]))
    except StartFailed as failure:
        print(failure)
        sys.exit(1)
