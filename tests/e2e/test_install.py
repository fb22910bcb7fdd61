"""What a user gets from `pip install`, and from a first run that cannot download."""

import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SOURCES = {"functions/twotier": "twotier", "infra/local": "twotier/local"}


def test_the_wheel_holds_every_file_of_the_package(tmp_path, pytestconfig):
    # Built from a copy, because setuptools writes into the tree that it builds.
    for source in SOURCES:
        ignored = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(pytestconfig.rootpath / source, tmp_path / source, ignore=ignored)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(pytestconfig.rootpath / name, tmp_path)
    expected = {
        f"{package}/{path.relative_to(tmp_path / source)}"
        for source, package in SOURCES.items()
        for path in (tmp_path / source).rglob("*")
        if path.is_file()
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.usefixtures("embedder")
def test_a_failed_download_says_what_to_do(tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        result = subprocess.run(
            [Path(sys.executable).with_name("twotier"), "demo"],
            env=environment | {"TWOTIER_CACHE_DIR": str(tmp_path), "HTTPS_PROXY": proxy},
            capture_output=True,
            text=True,
        )
    assert result.returncode == 1
    assert "Could not download Postgres and Valkey" in result.stderr
    assert "run the command again" in result.stderr
    assert "Traceback" not in result.stderr
