"""`make deploy` into ministack, an emulator of AWS, from an env file to a working stack.

ministack runs CloudFormation, the custom resource, the queue's trigger and the functions. It
enforces no IAM and gives the HTTP API no routes, so the API function is invoked directly.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import boto3
import httpx
import psycopg
import pytest
from botocore.exceptions import WaiterError

from infra.deploy.tools import environment_of
from tests.support.app import http_event
from tests.support.functions import learn_about_ada, variables_for, write_env_file
from tests.support.providers import FakeAnthropic, FakeGemini
from twotier.local.aws.environment import DUMMY_AWS

TWOTIER = Path(sys.executable).with_name("twotier")


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def emulator(tmp_path):
    if sys.platform != "linux":
        pytest.skip("The bundle holds Linux wheels.")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Left to itself, it listens on every address and removes Docker containers.
    environment = DUMMY_AWS | {
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "DOCKER_HOST": f"unix://{tmp_path}/no-docker.sock",
        "GATEWAY_PORT": str(port),
        "HOME": str(tmp_path),
        "TMPDIR": str(tmp_path),
        "PATH": os.defpath,
    }
    url, command = f"http://127.0.0.1:{port}", [environment_of("ministack") / "bin/ministack"]
    with (tmp_path / "ministack.log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=log, stderr=log, start_new_session=True
        )

    def is_up():
        assert process.poll() is None, (tmp_path / "ministack.log").read_text()
        try:
            return httpx.get(f"{url}/_ministack/health").is_success
        except httpx.TransportError:
            return False

    try:
        until(is_up)
        yield url
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # with the functions that it started
        process.wait()


def failure_of_a_copy(cloudformation, name):
    """Deploys the same template under a name that has no settings, and gives the reasons."""
    body = cloudformation.get_template(StackName="memory", TemplateStage="Original")["TemplateBody"]
    cloudformation.create_stack(
        StackName=name,
        TemplateBody=body if isinstance(body, str) else json.dumps(body),
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    waiter = cloudformation.get_waiter("stack_create_complete")
    with pytest.raises(WaiterError, match="terminal failure"):
        waiter.wait(StackName=name, WaiterConfig={"Delay": 1, "MaxAttempts": 180})
    events = cloudformation.describe_stack_events(StackName=name)["StackEvents"]
    assert "ApiFunction" not in {event["LogicalResourceId"] for event in events}
    return " ".join(event.get("ResourceStatusReason", "") for event in events)


def test_an_env_file_becomes_a_stack_that_remembers(
    emulator, run, postgres_server, upstash, tmp_path
):
    def aws(service):
        return boto3.client(service, endpoint_url=emulator)

    def make(target):
        tool = [sys.executable, "-m", "infra.deploy", "--env-file", env_file]
        return run(*tool, target, AWS_ENDPOINT_URL=emulator)

    def twotier(command):
        return run(TWOTIER, command, "--stack", "memory", AWS_ENDPOINT_URL=emulator)

    def call(method, target, body=None):
        event = http_event(
            method, target, body, {"authorization": f"Bearer {key}", "x-user-id": "a"}
        )
        invoked = aws("lambda").invoke(
            FunctionName=api, Qualifier="live", Payload=json.dumps(event)
        )
        reply = json.load(invoked["Payload"])
        assert reply.get("statusCode") == 200, reply
        return json.loads(reply["body"])

    with FakeAnthropic(structured=learn_about_ada) as claude, FakeGemini() as gemini:
        variables = variables_for(postgres_server.create_database(), upstash, claude, gemini)
        options = {"STACK_NAME": "memory", "STACK_ARCHIVE": "true"}
        options["STACK_TAGS"] = "team=memory, cost centre=Süd 42"
        env_file = write_env_file(tmp_path / "deploy.env", variables | options)

        printed = make("deploy")
        assert "twotier is at http" in printed
        assert "a public URL outside the API's throttle" in printed
        [stack] = aws("cloudformation").describe_stacks(StackName="memory")["Stacks"]
        tags = {tag["Key"]: tag["Value"] for tag in stack["Tags"]}
        assert tags == {"team": "memory", "cost centre": "Süd 42"}
        key = make("key").strip()
        functions = aws("lambda").list_functions()["Functions"]
        [api] = [f["FunctionName"] for f in functions if "ApiFunction" in f["FunctionName"]]
        visible = printed + str(functions) + str(aws("cloudformation").describe_stacks())
        secrets = (key, claude.key, gemini.key, upstash.token, postgres_server.password)
        assert not [secret for secret in secrets if secret in visible]

        introduction = "Hi, I'm Ada. I'm vegetarian and I live in Lisbon."
        assert (
            call("POST", "/v1/chat", {"session_id": "s", "message": introduction})["degraded"] == []
        )
        until(lambda: call("GET", "/v1/me")["pending"] == 0)
        assert call("GET", "/v1/facts")["facts"]["location"] == "Lisbon"
        assert "Archive" in twotier("doctor")
        assert "Queued again: 0 failed messages" in twotier("retry")

    assert "/twotier/bare/DATABASE_URL is not in" in failure_of_a_copy(
        aws("cloudformation"), "bare"
    )

    aws("cloudformation").delete_stack(StackName="memory")
    until(lambda: not aws("lambda").list_functions()["Functions"])
    assert [b for b in aws("s3").list_buckets()["Buckets"] if "archive" in b["Name"].lower()]
    assert make("key").strip() == key
    with psycopg.connect(variables["DATABASE_URL"]) as db:
        assert db.execute("SELECT count(*) FROM twotier.messages").fetchone() == (2,)
