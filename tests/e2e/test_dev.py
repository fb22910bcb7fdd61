"""`twotier dev`, run as a user runs it."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from tests.support.providers import FakeAnthropic, FakeGemini
from tests.support.stack import (
    client_for,
    descendants,
    eventually,
    running_processes,
    wait_for_worker,
)
from twotier.cli.main import main

TWOTIER = Path(sys.executable).with_name("twotier")


@contextmanager
def dev(data_dir, *options, environment=None):
    command = [TWOTIER, "dev", "--port", "0", "--data-dir", data_dir, *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | (environment or {})
    ) as process:
        try:
            assert "ready" in process.stdout.readline()
            address = json.loads((data_dir / "stack.json").read_text())
            yield SimpleNamespace(process=process, **address)
        finally:
            process.terminate()


def say(client, text):
    body = {"messages": [{"role": "user", "content": text}]}
    client.post("/v1/sessions/one/messages", json=body).raise_for_status()


def facts(client):
    return client.get("/v1/facts").raise_for_status().json()["facts"]


def test_it_keeps_its_data_resumes_work_after_a_crash_and_leaves_no_process(tmp_path):
    data_dir, env_file = tmp_path / "my data", tmp_path / "settings.env"
    env_file.write_text("TWOTIER_EXTRACT_EVERY_TURNS=50\n")
    with dev(data_dir, "--env-file", env_file) as first, client_for(first, "ada") as client:
        say(client, "I live in Lisbon.")
        assert client.get("/v1/me").json()["pending"] > 0
        assert facts(client) == {}
        family = descendants(first.pid)
        assert len(family) > 5
        first.process.kill()
    with (
        FakeAnthropic() as claude,
        dev(
            data_dir,
            environment={"ANTHROPIC_API_KEY": claude.key, "ANTHROPIC_BASE_URL": claude.url},
        ) as second,
        client_for(second, "ada") as client,
    ):
        eventually(lambda: family.isdisjoint(running_processes()))
        assert second.api_key == first.api_key
        assert (data_dir / "stack.json").stat().st_mode & 0o077 == 0
        wait_for_worker(client)
        assert "Lisbon" in facts(client).values()
        answer = client.post("/v1/chat", json={"session_id": "two", "message": "Hello"}).json()
        assert answer["model"] == "offline"

        family = descendants(second.pid)
        second.process.send_signal(signal.SIGINT)
        assert second.process.wait() == 0
        assert family.isdisjoint(running_processes())
        assert second.api_key in second.process.stdout.read()
        assert not (data_dir / "stack.json").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_whatever_is_killed_is_restarted_with_a_line_that_says_so(tmp_path, capfd):
    def child(word):
        children = [pid for pid, parent in running_processes().items() if parent == stack.pid]
        [found] = [pid for pid in children if word in Path(f"/proc/{pid}/cmdline").read_bytes()]
        return found

    def serves():
        reply = client.post("/v1/context", json={"session_id": "one", "query": "Lisbon"})
        return reply.is_success and "Lisbon" in reply.text and not reply.json()["degraded"]

    printed = []

    def restarts(name):
        printed.append(capfd.readouterr().err)
        return "".join(printed).count(f"{name} was restarted.\n")

    with dev(tmp_path) as stack, client_for(stack, "ada") as client:
        say(client, "I live in Lisbon.")
        wait_for_worker(client)
        for name, word, how in [
            ("Postgres", b"bin/postgres", signal.SIGKILL),
            ("Postgres", b"bin/postgres", signal.SIGTERM),
            ("Valkey", b"valkey-server", signal.SIGKILL),
            ("launcher", b"fork-server", signal.SIGKILL),
        ]:
            before = restarts(name)
            os.kill(child(word), how)
            eventually(lambda name=name, before=before: restarts(name) > before)
            eventually(serves)  # it also leaves a connection open, which a SIGTERM waits for
        family = descendants(stack.pid)
    assert family.isdisjoint(running_processes())


def test_it_uses_the_stores_and_models_that_an_env_file_names(tmp_path, postgres_server, upstash):
    with (
        FakeAnthropic(chat=lambda *_: "Olá!") as claude,
        FakeGemini() as gemini,
    ):
        variables = {
            "DATABASE_URL": postgres_server.create_database(),
            "UPSTASH_REDIS_REST_URL": upstash.url,
            "UPSTASH_REDIS_REST_TOKEN": upstash.token,
            "ANTHROPIC_API_KEY": claude.key,
            "ANTHROPIC_BASE_URL": claude.url,
            "GEMINI_API_KEY": gemini.key,
            "GOOGLE_GEMINI_BASE_URL": gemini.url,
            "TWOTIER_REDIS_PREFIX": "named",
        }
        lines = "".join(f"export {name}='{value}'\r\n" for name, value in variables.items())
        (tmp_path / "real.env").write_text(lines, encoding="utf-8-sig")
        options = ["--env-file", tmp_path / "real.env", "--api-key", "chosen"]
        with dev(tmp_path / "data", *options) as running, client_for(running) as client:
            turn = {"session_id": "one", "message": "Greet me in Portuguese."}
            answer = client.post("/v1/chat", json=turn).json()
            assert (running.api_key, answer["reply"], answer["degraded"]) == ("chosen", "Olá!", [])
            running.process.terminate()
            assert running.process.wait() == 0
        assert gemini.requests
    assert upstash.command("KEYS", "named*")
    assert not {"postgres", "valkey"} & {path.name for path in (tmp_path / "data").iterdir()}


def refusal(*options):
    result = CliRunner().invoke(main, ["dev", "--port", "0", *map(str, options)])
    assert result.exit_code == 1
    return result.output


def test_a_busy_data_folder_is_named(stack):
    assert "Another local stack is using" in refusal("--data-dir", stack.log.parent)
    assert (stack.log.parent / "stack.json").exists()


def test_a_folder_that_belongs_to_something_else_is_left_alone(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres" / "Dockerfile").touch()
    assert "is not the local stack's" in refusal("--data-dir", tmp_path)
    assert (tmp_path / "postgres").stat().st_uid == os.geteuid()


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        output = refusal("--data-dir", tmp_path, "--port", port)
    assert f"port {port}: another program uses it" in output


@pytest.mark.parametrize(
    ("line", "missing"),
    [
        ("UPSTASH_REDIS_REST_TOKEN=secret", "UPSTASH_REDIS_REST_URL"),
        ("TWOTIER_PROVIDER=gemini", "GEMINI_API_KEY"),
        ("TWOTIER_PROVIDER=bedrock", "AWS_PROFILE"),
        ("TWOTIER_JWT_ISSUER=http://127.0.0.1", "TWOTIER_JWT_AUDIENCES"),
        ("TWOTIER_WINDOW_MESSAGES=many", "TWOTIER_WINDOW_MESSAGES"),
    ],
)
def test_a_half_named_service_or_a_bad_setting_stops_the_start(tmp_path, line, missing):
    (tmp_path / "bad.env").write_text(line)
    assert missing in refusal("--data-dir", tmp_path, "--env-file", tmp_path / "bad.env")
