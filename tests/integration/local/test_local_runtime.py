"""The gateway, the process pool and the poller, around handlers that misbehave on request."""

import base64
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import httpx
import pytest

from tests.support.stack import eventually, is_running
from twotier.local.aws.environment import handler_environment
from twotier.local.aws.gateway import proxy
from twotier.local.aws.lambdas import Function
from twotier.local.aws.launcher import Launcher
from twotier.local.aws.triggers import Poller
from twotier.local.loopback import LoopbackServer
from twotier.settings import Settings

HANDLERS = "tests.support.echo_handlers"


@pytest.fixture(scope="module")
def launcher(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("runtime")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTHROPIC_API_KEY", "from-the-shell")
        patch.setenv("HTTPS_PROXY", "from-the-shell")
        environment = handler_environment({"PYTHONPATH": str(pytestconfig.rootpath)}, folder)
    modules = [HANDLERS, "twotier.local.offline"]
    with closing(Launcher(modules, None, environment, folder / "handlers.log")) as started:
        yield started


@pytest.fixture
def api(launcher):
    with closing(Function("api", f"{HANDLERS}:create_api", 30, 16, launcher, Settings())) as made:
        yield made


@pytest.fixture
def client(api):
    with LoopbackServer(partial(proxy, api)) as server:
        server.start()
        with httpx.Client(base_url=server.url, timeout=35) as opened:
            yield opened


def test_a_request_becomes_a_payload_2_event(client):
    headers = [("X-Tag", "a"), ("X-Tag", "b"), ("Cookie", "c=1; d=2")]
    seen = client.post("/v1/a%3Ab?x=1&x=2&y=%C3%A9&z=", headers=headers, json="olá").json()
    event = seen["event"]
    assert (event["version"], event["routeKey"], event["rawPath"]) == (
        "2.0",
        "$default",
        "/v1/a%3Ab",
    )
    assert event["requestContext"]["stage"] == "$default"
    assert event["requestContext"]["http"]["method"] == "POST"
    assert event["queryStringParameters"] == {"x": "1,2", "y": "é", "z": ""}
    assert (event["headers"]["x-tag"], event["cookies"]) == ("a,b", ["c=1", "d=2"])
    assert (event["body"], event["isBase64Encoded"]) == ('"olá"', False)
    assert 0 < seen["remaining_ms"] <= 30_000


def test_binary_and_chunked_bodies_arrive_whole(client):
    response = client.post("/mirror", content=iter([b"\xff\x00", b"\r\n\xfe"]))
    assert (response.status_code, response.content) == (201, b"\xff\x00\r\n\xfe")
    event = client.post("/", content=b"\xff", headers={"Content-Type": "application/json"}).json()
    assert base64.b64decode(event["event"]["body"]) == b"\xff"


def test_handlers_inherit_no_key_or_proxy(client):
    environment = client.get("/").json()["environment"]
    assert "from-the-shell" not in environment.values()
    assert environment["AWS_EC2_METADATA_DISABLED"] == "true"


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("app.localhost", 200), ("a.test", 403), ("localhost.a.test", 403)],
)
def test_only_loopback_names_are_served(client, host, status):
    assert client.get("/", headers={"Host": host}).status_code == status


def test_the_size_limits_of_aws_hold(client):
    text = {"Content-Type": "text/plain"}
    assert client.post("/", content=b"x" * 6_300_000, headers=text).status_code == 413
    assert client.post("/", content=b"x" * 12_000_000, headers=text).status_code == 413
    for size in (11_000, 500_000):
        assert client.get("/", headers={"X-Big": "x" * size}).status_code == 431
    assert client.get("/huge").status_code == 500
    assert client.get("/").status_code == 200


def test_an_exception_is_a_500_that_keeps_the_process_and_leaks_no_text(client, launcher):
    pid = client.get("/").json()["pid"]
    response = client.get("/raise?Miso")
    assert response.status_code == 500
    assert "ValueError" in launcher.log.read_text()
    assert "Miso" not in response.text + launcher.log.read_text()
    assert client.get("/").json()["pid"] == pid


def test_a_process_that_dies_is_replaced(client, api):
    assert client.get("/die").status_code == 500
    pid = client.get("/").json()["pid"]
    assert api.pids == [pid]
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_running(pid))
    assert client.get("/").status_code == 200


def test_a_process_that_runs_out_of_time_is_killed(client, api):
    pid = client.get("/").json()["pid"]
    api.timeout_seconds = 0.2
    assert client.get("/hang").status_code == 503
    eventually(lambda: not is_running(pid))
    api.timeout_seconds = 30
    assert client.get("/").status_code == 200


def test_sixteen_requests_run_at_once(client, tmp_path):
    def meet(_):
        text = {"Content-Type": "text/plain"}
        return client.post("/meet?16", content=str(tmp_path), headers=text).json()["pid"]

    with ThreadPoolExecutor(16) as pool:
        assert len(set(pool.map(meet, range(16)))) == 16


def test_the_poller_deletes_only_what_succeeded_and_survives_a_crash(launcher, sqs, tmp_path):
    queue, _ = sqs.create_queues(visibility_seconds=600)
    for name in ("crash", "fail", "fine"):
        ids = {"MessageGroupId": name, "MessageDeduplicationId": name}
        sqs.call("SendMessage", QueueUrl=queue, MessageBody=str(tmp_path / name), **ids)

    def hidden_and_visible():
        found = sqs.call("GetQueueAttributes", QueueUrl=queue, AttributeNames=["All"])["Attributes"]
        return found["ApproximateNumberOfMessagesNotVisible"], found["ApproximateNumberOfMessages"]

    with ExitStack() as parts:
        worker = Function("extract", f"{HANDLERS}:create_worker", 30, 2, launcher, Settings())
        parts.callback(worker.close)
        parts.enter_context(closing(Poller(sqs, queue, worker))).start()
        eventually(lambda: hidden_and_visible() == ("1", "0"))
    record = json.loads((tmp_path / "fine").read_text())
    assert (record["eventSource"], record["eventSourceARN"]) == ("aws:sqs", sqs.arn(queue))
    assert record["attributes"]["MessageGroupId"] == "fine"
    assert record["attributes"]["ApproximateReceiveCount"] == "2"
