"""The slow checks of `make test-deploy`. Their tools are installed on first use."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from infra.deploy.tools import bin_folder, environment_of
from tests.support.template import CHECKOUT, TEMPLATE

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
def installing():
    """Installs the other tools meanwhile. A test that needs one waits for it, or tries again."""
    command = [sys.executable, "-m", "infra.deploy.tools"]
    with ExitStack() as running:
        for tool in ("awslambdaric", "ministack", "checkov"):
            running.enter_context(
                subprocess.Popen([*command, tool], cwd=CHECKOUT, stdout=subprocess.DEVNULL)
            )
        yield


@pytest.fixture(scope="session")
def bundle_cache(tmp_path_factory, worker_id):
    """One for this run's processes, so that each architecture's packages are prepared once."""
    own = tmp_path_factory.getbasetemp()
    return (own if worker_id == "master" else own.parent) / "bundle-cache"


@pytest.fixture(scope="session")
def tool_environment(workspace, installing, bundle_cache):
    return os.environ | {
        "BUNDLE_CACHE": str(bundle_cache),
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
def transformed(run):
    """Gives a template as CloudFormation deploys it. Keywords are its parameters."""

    @cache
    def transform(template=TEMPLATE, **options):
        command = [environment_of("sam") / "bin/python", Path(__file__).with_name("transform.py")]
        return json.loads(run(*command, template, json.dumps(options)))

    return transform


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
