"""What a real `sam build` makes, and that it runs."""

import json
import socket
import time
from contextlib import ExitStack
from functools import partial

import boto3
import httpx
import pytest

from infra.deploy import server_keys
from infra.deploy.tools import environment_of
from tests.deploy.lambda_runtime import run_handler, sandboxed
from tests.support.events import events_of
from tests.support.functions import CloudFormation, Functions, learn_about_ada, variables_for
from tests.support.providers import FakeAnthropic, FakeBedrock, FakeGemini, FakeOpenAI
from tests.support.s3 import run_s3
from tests.support.template import CHECKOUT, FUNCTIONS, sample_event
from twotier.adapters.aws.parameters import SERVER_KEYS, path_of

UNCHECKED_HASH = b"\1\0\0\0"
ELF_AARCH64 = b"\xb7\0"


def files_of(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_the_bundle_is_under_150_mb_and_all_for_arm64(arm64_build):
    bundle = arm64_build / "ApiFunction"
    assert sum((bundle / name).stat().st_size for name in files_of(bundle)) < 150e6
    libraries = list(bundle.rglob("*.so*"))
    assert {path.read_bytes()[18:20] for path in libraries} == {ELF_AARCH64}
    assert all(files_of(arm64_build / function) == files_of(bundle) for function in FUNCTIONS)


def test_it_has_the_sql_and_the_scripts_and_nothing_of_the_local_stack(arm64_build):
    bundled = files_of(arm64_build / "ApiFunction/twotier")
    needed = {f for f in files_of(CHECKOUT / "functions/twotier") if f.suffix in (".sql", ".lua")}
    assert needed
    assert needed <= bundled
    assert not [name for name in bundled if name.parts[0] in ("local", "cli")]
    assert not list((arm64_build / "ApiFunction").glob("*moto*"))


def test_every_module_has_bytecode_that_ignores_file_times(arm64_build):
    for source in (arm64_build / "ApiFunction").rglob("*.py"):
        compiled = source.parent / "__pycache__" / f"{source.stem}.cpython-313.pyc"
        assert compiled.read_bytes()[4:8] == UNCHECKED_HASH, source


def test_no_module_is_compiled_at_start_and_a_snapshot_would_hold_no_connection(
    host_build, tmp_path
):
    watch = """if True:
        import importlib.machinery, os, sys, threading
        def compiling(loader, source, path):
            if path.startswith(os.getcwd()):
                print("compiled", path)
            return compile(source, path, "exec")
        importlib.machinery.SourceFileLoader.source_to_code = compiling
        sys.addaudithook(lambda event, _: event == "socket.connect" and print(event))
        import twotier.handlers.api, twotier.handlers.extract, twotier.handlers.migrate
        print("anthropic" in sys.modules, threading.active_count())
    """
    python = environment_of("awslambdaric") / "bin/python"
    for start, printed in [("on-demand", "False 1\n"), ("snap-start", "True 1\n")]:
        variables, log = {"AWS_LAMBDA_INITIALIZATION_TYPE": start}, tmp_path / start
        with sandboxed(
            [python, "-c", watch], host_build / "ApiFunction", variables, log
        ) as process:
            process.wait(120)
        assert log.read_text() == printed


def test_the_pins_cover_every_import_of_every_module(host_build, tmp_path):
    """Many imports wait for the route that needs them, so the story alone would miss a gap."""
    load_all = """if True:
        import importlib, pkgutil, twotier
        for module in pkgutil.walk_packages(twotier.__path__, "twotier."):
            importlib.import_module(module.name)
    """
    command, log = [environment_of("awslambdaric") / "bin/python", "-c", load_all], tmp_path / "log"
    with sandboxed(command, host_build / "ApiFunction", {}, log) as process:
        assert process.wait(120) == 0, log.read_text()


@pytest.fixture
def deployed(host_build, run, postgres_server, upstash, monkeypatch, tmp_path):
    """The functions, with the template's environments, and moto as Parameter Store and SQS."""
    with ExitStack() as parts:
        aws = parts.enter_context(run_s3())
        claude = parts.enter_context(FakeAnthropic(structured=learn_about_ada))
        gemini = parts.enter_context(FakeGemini())
        monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
        variables = variables_for(postgres_server.create_database(), upstash, claude, gemini)
        functions = Functions(monkeypatch, variables, Archive="true")
        functions.log = tmp_path / "functions.log"
        run("chmod", "-R", "a-w", host_build)
        parts.callback(run, "chmod", "-R", "u+w", host_build)

        def start(function, **changes):
            handler, bundle = functions.stack[function]["Handler"], host_build / function
            environment = functions.environment(function) | {"AWS_ENDPOINT_URL": aws.url} | changes
            launch = (
                partial(sandboxed, [bundle / handler])
                if handler.endswith(".sh")
                else partial(run_handler, handler)
            )
            return parts.enter_context(launch(bundle, environment, functions.log))

        functions.start = start
        with CloudFormation() as cloudformation:
            start("MigrateFunction")(cloudformation.event("Create"))
        assert cloudformation.answer["Status"] == "SUCCESS", cloudformation.answer
        yield functions


def test_the_handlers_play_the_story_on_the_sample_events(deployed):
    generated = server_keys.current(deployed.parameters)
    sample_key = sample_event("chat")["headers"]["authorization"].removeprefix("Bearer ")
    deployed.parameters.put(SERVER_KEYS, f"{generated},{sample_key}")
    api, extract, sweep = (deployed.start(f"{n}Function") for n in ("Api", "Extract", "Sweep"))

    def call(name):
        reply = api(sample_event(name))
        assert reply["statusCode"] == 200, reply
        body = json.loads(reply["body"])
        assert not body.get("degraded")
        return body

    assert call("health")["status"] == "ok"
    assert call("chat")["reply"]
    assert sweep(sample_event("sweep")) == {"redriven": 0, "queued": 1}
    assert extract(sample_event("job")) == {"batchItemFailures": []}
    assert sweep(sample_event("retry-failed")) == {"retried": 0}
    context = call("context")
    assert context["facts"] == {"name": "Ada", "diet": "vegetarian", "location": "Lisbon"}
    assert "Lisbon" in context["system"]
    assert call("forget")["messages"] == 2
    after = call("context")
    assert (after["facts"], after["recalled"]) == ({}, [])

    log = deployed.log.read_text()
    assert not [secret for secret in ("Lisbon", generated, FakeGemini.key) if secret in log]
    lines = [json.loads(line) for line in log.splitlines()]
    turn = [line["message"] for line in lines if line.get("request_id") == "sample-chat"]
    assert turn == ["request", "job"]


def test_the_stream_script_serves_a_reply(deployed):
    stream_a_reply(deployed)


def test_bedrock_streams_and_embeds_with_no_model_key(deployed):
    """The SDK reads Bedrock's streams with data from botocore, most of which the bundle prunes."""
    for key in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        boto3.client("ssm").delete_parameter(Name=f"{path_of(deployed.stack.name)}/{key}")
    with FakeBedrock() as bedrock:
        stream_a_reply(
            deployed,
            TWOTIER_PROVIDER="bedrock",
            TWOTIER_EMBEDDING_PROVIDER="bedrock",
            ANTHROPIC_BEDROCK_BASE_URL=bedrock.url,
        )
    assert [request.path for request in bedrock.requests] == [
        "/model/amazon.titan-embed-text-v2%3A0/invoke",
        "/model/us.anthropic.claude-haiku-5-5/invoke-with-response-stream",
    ]


def test_a_server_that_speaks_openais_api_streams_and_embeds(deployed):
    with FakeOpenAI() as server:
        stream_a_reply(
            deployed,
            TWOTIER_PROVIDER="openai",
            TWOTIER_EMBEDDING_PROVIDER="openai",
            TWOTIER_CHAT_MODEL=server.models[0],
            TWOTIER_EMBEDDING_MODEL=server.models[1],
            OPENAI_API_KEY=server.key,
            OPENAI_BASE_URL=f"{server.url}/v1",
        )
    assert {r.path for r in server.requests} == {"/v1/embeddings", "/v1/chat/completions"}


def stream_a_reply(deployed, **variables):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    variables["TWOTIER_CHAT_TIMEOUT_SECONDS"] = "55"  # a busy machine is slow to load an SDK
    process = deployed.start("StreamFunction", AWS_LWA_PORT=str(port), **variables)
    ready = deployed.environment("StreamFunction")["AWS_LWA_READINESS_CHECK_PATH"]
    key = server_keys.current(deployed.parameters)
    headers = {"Authorization": f"Bearer {key}", "X-User-Id": f"ada-{port}"}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as client:
        while True:
            assert process.poll() is None, deployed.log.read_text()
            try:
                client.get(ready).raise_for_status()
                break
            except httpx.ConnectError:
                time.sleep(0.05)
        body = {"session_id": "s", "message": "Where do I live?"}
        with client.stream("POST", "/v1/chat/stream", json=body) as response:
            events = list(events_of(response))
    assert (events[0][0], events[-1][0], events[-1][1]["degraded"]) == ("delta", "done", [])
