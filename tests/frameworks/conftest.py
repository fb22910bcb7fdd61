"""`make test-frameworks` runs these where only the client is installed. The server is .venv's."""

import os
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack

import httpx
import pytest

from tests.frameworks.thinking_claude import ThinkingClaude
from twotier import Client

KEY = "a-server-key-for-the-tests-0123456789"
SERVE = """
import pathlib, sys
from twotier.local.stack import run_stack
with run_stack(pathlib.Path(sys.argv[1]), api_key=sys.argv[2], durable=False) as stack:
    print(stack.url, flush=True)
    sys.stdin.read()
"""
SERVER = pytest.StashKey()


def turn_tracing_off():
    for name in list(os.environ):
        if name.startswith(("LANGCHAIN_", "LANGSMITH_", "OTEL_", "STRANDS_")):
            del os.environ[name]
    os.environ.update(
        LANGSMITH_TRACING="false", OPENAI_AGENTS_DISABLE_TRACING="true", OTEL_SDK_DISABLED="true"
    )


def pytest_sessionstart(session):
    """The stack starts while the frameworks are being imported. It stops as its input closes."""
    turn_tracing_off()  # after tests/conftest.py clears OPENAI_*, and before those imports
    parts = ExitStack()
    session.config.add_cleanup(parts.close)
    folder = parts.enter_context(tempfile.TemporaryDirectory(prefix="twotier-frameworks-"))
    command = [session.config.rootpath / ".venv/bin/python", "-c", SERVE, folder, KEY]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    session.config.stash[SERVER] = server
    parts.callback(server.communicate)


@pytest.fixture(scope="session")
def url(pytestconfig):
    url = pytestconfig.stash[SERVER].stdout.readline().strip()
    assert url.startswith("http://127.0.0.1:"), "The local stack did not start."
    return url


@pytest.fixture
def requests():
    """The last word of the path of each request that `memory` has made."""
    return []


@pytest.fixture
def memory(url, requests, monkeypatch):
    monkeypatch.setenv("TWOTIER_URL", url)
    monkeypatch.setenv("TWOTIER_API_KEY", KEY)
    # Generous, so that a busy machine does not look like an outage.
    monkeypatch.setattr("twotier.frameworks._conversation._TIMEOUT_SECONDS", 40)
    hooks = {"request": [lambda request: requests.append(request.url.path.split("/")[-1])]}
    with httpx.Client(event_hooks=hooks, trust_env=False) as http:
        yield Client(url, KEY, http_client=http)


@pytest.fixture
def user_id():
    return f"user-{uuid.uuid4()}"


@pytest.fixture
def ada(memory, user_id):
    return memory.user(user_id)


@pytest.fixture(params=["down", "slow"])
def unreachable(request, caplog):
    """A user and options for a twotier that refuses connections, or never answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if is_slow := request.param == "slow":
            port.listen()
        client = Client(f"http://127.0.0.1:{port.getsockname()[1]}", KEY, retries=0)
        yield client.user("ada"), {"timeout_seconds": 0.05 if is_slow else 30}
    logged = "".join(record.getMessage() for record in caplog.get_records("call"))
    cause = "No answer came" if is_slow else "Cannot connect"
    assert f"answering without memory. {cause}" in logged
    assert f"the turn may not be saved. {cause}" in logged


@pytest.fixture
def claude(monkeypatch):
    with ThinkingClaude() as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test-anthropic-key")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server
    assert not server.refused
