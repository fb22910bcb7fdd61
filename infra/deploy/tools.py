"""The programs that deploying and CI need, each installed once into an environment of its own.

`python -m infra.deploy.tools NAME...` installs them and prints the folder to put first on PATH.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from twotier.errors import Misconfigured, TwotierError
from twotier.local.stores import programs  # type: ignore[import-not-found]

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
_FOR_UV = {"index-url": "UV_INDEX_URL", "cert": "SSL_CERT_FILE", "proxy": "HTTPS_PROXY"}


def bin_folder(*names: str) -> Path:
    """A folder with links to these programs, and to nothing that would shadow another."""
    folder = _home() / "bin"
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        found = _runtime(name) if name in _RUNTIMES else environment_of(name) / "bin" / name
        for program in (found, *map(found.with_name, _COMPANIONS.get(name, ()))):
            link = folder / program.name
            if program.exists() and link.resolve() != program.resolve():
                new = folder / f".{program.name}-{os.getpid()}"  # others may be doing the same
                new.symlink_to(program)
                new.replace(link)
    return folder


def environment_of(tool: str) -> Path:
    """The virtual environment that holds the tool, on Python 3.13."""
    packages = _PYTHON_TOOLS[tool]

    def install(prefix: Path) -> None:
        # uv takes seconds where pip takes minutes, much of it to compile modules that never run.
        uv = [sys.executable, "-m", "uv", "--quiet", "--no-config", "--system-certs"]
        create = [*uv, "venv", "--python", str(_runtime("python3.13").resolve()), str(prefix)]
        fill = [*uv, "pip", "install", "--python", str(prefix), *packages]
        environment = _pip_settings() | dict(os.environ)
        for command in (create, fill):
            if subprocess.run(command, stdout=sys.stderr, env=environment).returncode:
                raise Misconfigured(f"Could not install {tool}. Check the network, then try again.")

    return _installed(tool, packages, install)


def _pip_settings() -> dict[str, str]:
    """A company's index, certificates and proxy, which uv would not take from pip's settings."""
    command = [sys.executable, "-m", "pip", "config", "list"]
    listed = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.findall(r"(?m)^(global|install|:env:)\.([\w-]+)='(.*)'$", listed)
    found.sort(key=lambda setting: ("global", "install", ":env:").index(setting[0]))
    return {_FOR_UV[name]: value for _, name, value in found if name in _FOR_UV}


def _home() -> Path:
    return Path(programs.cache_dir(), "tools")


def _runtime(name: str) -> Path:
    specs, check = _RUNTIMES[name]
    present = shutil.which(name)
    if present and subprocess.run([present, *check], capture_output=True).returncode == 0:
        return Path(present)
    otherwise = f"To use your own {name}, put it on PATH."
    prefix = _installed(name, specs, partial(programs.from_conda_forge, specs[0], specs, otherwise))
    return prefix / "bin" / name


def _installed(name: str, specs: Sequence[str], install: Callable[[Path], None]) -> Path:
    prefix = _home() / str(programs.folder_name(name, specs))
    programs.install_once(name, prefix, install)
    return prefix


if __name__ == "__main__":
    try:
        print(bin_folder(*sys.argv[1:]))
    except TwotierError as failure:
        sys.exit(str(failure))
