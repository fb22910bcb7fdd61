"""The programs that deploying and CI need, each installed once into an environment of its own.

`python -m infra.deploy.tools NAME...` installs them and prints the folder to put first on PATH.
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
from pathlib import Path

import click

from twotier.errors import Misconfigured
from twotier.local.stores.programs import cache_dir  # type: ignore[import-not-found]

# Their pins conflict with ours and with each other's.
_PYTHON_TOOLS = {
    "sam": ("aws-sam-cli==1.170.0",),
    "checkov": ("checkov==3.4.5",),
    "ministack": ("ministack==1.5.33", "aws-sam-translator==1.115.0"),
    "awslambdaric": ("awslambdaric==4.2.3",),
}
# Taken from conda-forge, unless the one on PATH passes the check.
_RUNTIMES = {
    "python3.13": (("python 3.13.*", "pip"), ("-c", "import ensurepip, pip")),
    "node": (("nodejs 22.*",), ("-e", "process.exit(+(parseInt(process.versions.node) < 22))")),
}
_COMPANIONS = {"node": ("npm", "npx")}


def bin_folder(*names: str) -> Path:
    """A folder with links to these programs, and to nothing that would shadow another."""
    folder = _home() / "bin"
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        found = _runtime(name) if name in _RUNTIMES else environment_of(name) / "bin" / name
        for program in (found, *map(found.with_name, _COMPANIONS.get(name, ()))):
            link = folder / program.name
            if program.exists() and link.resolve() != program.resolve():
                link.unlink(missing_ok=True)
                link.symlink_to(program)
    return folder


def environment_of(tool: str) -> Path:
    """The virtual environment that holds the tool, on Python 3.13."""
    packages = _PYTHON_TOOLS[tool]

    def install(prefix: Path) -> None:
        pip = [prefix / "bin/python", "-m", "pip", "install", "--quiet", *packages]
        for command in ([_runtime("python3.13").resolve(), "-m", "venv", prefix], pip):
            if subprocess.run(list(map(str, command)), stdout=sys.stderr).returncode:
                raise Misconfigured(f"Could not install {tool}. Check the network, then try again.")

    return _installed(tool, packages, install)


def _home() -> Path:
    return Path(cache_dir(), "tools")


def _runtime(name: str) -> Path:
    specs, check = _RUNTIMES[name]
    present = shutil.which(name)
    if present and subprocess.run([present, *check], capture_output=True).returncode == 0:
        return Path(present)
    prefix = _installed(name, specs, lambda prefix: asyncio.run(_from_conda_forge(specs, prefix)))
    return prefix / "bin" / name


def _installed(name: str, specs: Sequence[str], install: Callable[[Path], None]) -> Path:
    prefix = _home() / f"{name}-{hashlib.sha256(repr(specs).encode()).hexdigest()[:8]}"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{prefix}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            click.echo(f"Installing {name} into {prefix} (once)", err=True)
            shutil.rmtree(prefix, ignore_errors=True)
            previous = os.umask(0o022)  # as root, the tests run the bundle as `nobody`
            try:
                install(prefix)
            finally:
                os.umask(previous)
            (prefix / ".complete").touch()
    return prefix


async def _from_conda_forge(specs: Sequence[str], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, exceptions, install, solve

    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        try:
            gateway = Gateway(cache_dir=Path(downloads, "index"))
            found = VirtualPackage.detect()
            records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=found)
            await install(records, prefix, cache_dir=Path(downloads, "packages"))
        except (
            exceptions.GatewayError,
            exceptions.InstallerError,
            exceptions.SolverError,
        ) as error:
            raise Misconfigured(
                f"Could not get {specs[0]} from conda-forge: {error}\n"
                "Check the network, or install it yourself and put it on PATH."
            ) from error


if __name__ == "__main__":
    try:
        print(bin_folder(*sys.argv[1:]))
    except Misconfigured as failure:
        sys.exit(str(failure))
