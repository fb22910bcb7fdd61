"""Builds the Lambda bundle: `python3.13 bundle.py FOLDER [arm64|x86_64]`.

SAM's own builder ships no bytecode, and Lambda cannot write any, so every cold start would compile
the SDKs again. This works on any host, since it installs nothing but Lambda's wheels.
"""

import compileall
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from py_compile import PycInvalidationMode

_SOURCE = Path(__file__).parent
_MACHINES = {"arm64": "aarch64", "x86_64": "x86_64"}
_PLATFORMS = ("manylinux_2_34", "manylinux_2_28", "manylinux2014")  # Lambda has glibc 2.34
# botocore describes over 400 services. The first is what Anthropic's SDK reads Bedrock's streams
# with, and the last four give credentials under `sam local`.
_AWS_SERVICES = {"bedrock-runtime", "s3", "sqs", "ssm", "signin", "sso", "sso-oidc", "sts"}


def build(bundle: Path, architecture: str = "arm64") -> None:
    # Shared by the functions of one build, in the folder that holds them all. Builds can share
    # them too, in the folder that BUNDLE_CACHE names.
    shared = Path(os.environ.get("BUNDLE_CACHE") or bundle.parent)
    shared.mkdir(parents=True, exist_ok=True)
    recipe = (_SOURCE / "requirements.txt").read_bytes() + Path(__file__).read_bytes()
    dependencies = shared / f".{architecture}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    with dependencies.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not dependencies.exists():
            _prepare(dependencies, architecture)
    shutil.copytree(dependencies, bundle, copy_function=_link, dirs_exist_ok=True)
    unused = shutil.ignore_patterns("__pycache__", "cli", "client", "evaluation", "frameworks")
    shutil.copytree(_SOURCE / "twotier", bundle / "twotier", ignore=unused, dirs_exist_ok=True)
    _compile(bundle / "twotier", bundle)
    Path(shutil.copy(_SOURCE / "stream.sh", bundle)).chmod(0o755)


def _link(source: str, target: str) -> None:
    """Far quicker than a copy, where the file system allows it."""
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _prepare(dependencies: Path, architecture: str) -> None:
    with tempfile.TemporaryDirectory(dir=dependencies.parent) as scratch:
        folder = Path(scratch, "packages")
        platforms = [f"--platform={name}_{_MACHINES[architecture]}" for name in _PLATFORMS]
        options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", *platforms]
        wanted = ["--target", str(folder), "-r", str(_SOURCE / "requirements.txt")]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *wanted], check=True)
        for service in (folder / "botocore/data").iterdir():
            if service.is_dir() and service.name not in _AWS_SERVICES:
                shutil.rmtree(service)
        for unused in ("bin", "google/genai/tests"):
            shutil.rmtree(folder / unused, ignore_errors=True)
        _compile(folder, folder)
        folder.rename(dependencies)


def _compile(folder: Path, root: Path) -> None:
    # Packaging resets the files' times, which would make ordinary bytecode look out of date.
    compiled = compileall.compile_dir(
        folder,
        quiet=1,
        workers=0,
        invalidation_mode=PycInvalidationMode.UNCHECKED_HASH,
        stripdir=str(root),
        prependdir="/var/task",
    )
    if not compiled:
        sys.exit(f"Some of {folder} did not compile.")


if __name__ == "__main__":
    os.umask(0o022)  # Lambda runs as a user who owns none of the files.
    sys.pycache_prefix = None
    build(Path(sys.argv[1]).absolute(), *sys.argv[2:])
