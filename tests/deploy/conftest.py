"""The slow checks of `make test-deploy`. Their tools are installed on first use."""

import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from infra.deploy.tools import bin_folder
from tests.support.template import CHECKOUT

HOST_ARCHITECTURE = "arm64" if platform.machine() in ("aarch64", "arm64") else "x86_64"


@pytest.fixture(scope="session")
def workspace():
    """A copy of what deploying needs, so that no test build is left where a deploy would find it.

    Unlike pytest's own folders, `nobody` can enter it.
    """
    with tempfile.TemporaryDirectory(prefix="twotier-deploy-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("functions", "infra"):
            shutil.copytree(CHECKOUT / part, folder / part)
        for part in ("template.yaml", "samconfig.toml"):
            shutil.copy(CHECKOUT / part, folder)
        yield folder


@pytest.fixture(scope="session")
def tool_environment(workspace):
    return os.environ | {
        "PATH": f"{bin_folder('python3.13', 'sam')}{os.pathsep}{os.environ['PATH']}",
        "SAM_CLI_TELEMETRY": "0",
        "DOCKER_HOST": f"unix://{workspace}/no-docker.sock",
        "BUNDLE_ARCHITECTURE": HOST_ARCHITECTURE,
    }


@pytest.fixture(scope="session")
def run(workspace, tool_environment):
    """Runs a command that must succeed, and gives what it printed. Keywords are variables."""

    def run(*command, **variables):
        environment = {k: v for k, v in (tool_environment | variables).items() if v is not None}
        ended = subprocess.run(
            list(map(str, command)), cwd=workspace, env=environment, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stdout[-6000:] + ended.stderr[-6000:]
        return ended.stdout

    return run


@pytest.fixture(scope="session")
def arm64_build(workspace, run):
    """What a plain `sam build` makes."""
    run("sam", "build", "--build-dir", "arm64", BUNDLE_ARCHITECTURE=None)
    return workspace / "arm64"


@pytest.fixture(scope="session")
def host_build(workspace, run):
    """The same, with this machine's wheels, so that it can run here."""
    if platform.system() != "Linux":
        pytest.skip("The bundle holds Linux wheels.")
    run("sam", "build", "--build-dir", "host")
    (workspace / "host").chmod(0o755)
    return workspace / "host"
