"""Real handler processes get SIGKILL in the middle of a write."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from tests.support.dependencies import Dependencies
from tests.support.rig import mirrored
from tests.support.stack import client_for, eventually, is_running, wait_for_worker
from twotier.models.basics import user_key

MESSAGES = "/v1/sessions/s/messages"
PATIENT = {f"{name}_timeout_seconds": 10 for name in ("redis", "store", "queue", "recall")}


@pytest.fixture(scope="module")
def running(postgres_server, upstash, s3, tmp_path_factory):
    with (
        Dependencies(postgres_server.create_database(), upstash, s3) as dependencies,
        dependencies.serving(
            tmp_path_factory.mktemp("kills"), window_messages=2, **PATIENT
        ) as stack,
    ):
        yield dependencies, stack


class Scene:
    def __init__(self, faults, stack):
        self.faults, self.stack, self.client = faults, stack, client_for(stack)
        self.key = user_key(self.client.headers["X-User-Id"])

    def say(self, *texts, role="user"):
        messages = [{"id": text, "role": role, "content": text} for text in texts]
        return self.client.post(MESSAGES, json={"messages": messages})

    def catch_up(self):
        wait_for_worker(self.client)
        eventually(lambda: self.faults.jobs_in(self.faults.queue_url) == 0)

    def texts(self, path, field):
        [listed] = [v for v in self.client.get(path).json().values() if isinstance(v, list)]
        return sorted(item[field] for item in listed)

    @contextmanager
    def killing(self, function, gate):
        """Kills the function's processes while one of them waits at the gate."""
        with ThreadPoolExecutor() as threads:
            killed = threads.submit(self._kill, function, gate)
            yield
            killed.result()

    def _kill(self, function, gate):
        gate.wait_until_reached()
        for pid in (pids := function.pids):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: not any(map(is_running, pids)))
        gate.open()


@pytest.fixture
def scene(running):
    scene = Scene(*running)
    scene.say("one")
    scene.catch_up()
    yield scene
    scene.faults.heal()
    scene.client.close()


@pytest.mark.parametrize(
    ("name", "matching", "stored"),
    [
        ("postgres", b"INSERT INTO twotier.messages", ["one"]),
        ("postgres", b"COMMIT", ["one", "three", "two"]),
        ("redis", b"EVAL", ["one", "three", "two"]),
        ("sqs", b"SendMessage", ["one", "three", "two"]),
    ],
    ids=["before the commit", "after the commit", "after Redis", "after SQS"],
)
def test_a_killed_record_is_all_or_nothing_and_can_be_resent(scene, name, matching, stored):
    with scene.killing(scene.stack.api, scene.faults.proxies[name].hold(matching, after=True)):
        assert scene.say("two", "three").status_code == 500
    assert scene.texts(MESSAGES, "content") == stored
    assert scene.say("two", "three").json()["degraded"] == []
    scene.catch_up()
    assert scene.texts(MESSAGES, "content") == ["one", "three", "two"]
    assert mirrored(scene.faults, scene.key) == (["two", "three"], {"latest": "three"})


def test_a_killed_chat_can_be_asked_again_when_its_lease_ends(scene):
    asked = {"session_id": "s", "message": "two", "message_id": "q"}
    with scene.killing(scene.stack.api, scene.faults.anthropic.hold()):
        assert scene.client.post("/v1/chat", json=asked).status_code == 500
    assert scene.client.post("/v1/chat", json=asked).status_code == 409
    scene.faults.sql("UPDATE twotier.messages SET replying_until = replying_until - interval '30s'")
    assert scene.client.post("/v1/chat", json=asked).status_code == 200
    assert scene.texts(MESSAGES, "content") == ["You said: two", "one", "two"]
    scene.catch_up()


def test_the_sweep_finishes_a_forget_that_was_killed_after_its_commit(scene):
    scene.say("zebu")
    scene.stack.sweep.invoke({})
    scene.catch_up()
    with scene.killing(scene.stack.api, scene.faults.postgres.hold(b"COMMIT", after=True)):
        assert scene.client.delete("/v1/me").status_code == 500
    assert scene.faults.traces_of("zebu") >= {"messages", "redis window", "redis facts", "s3"}
    assert "zebu" not in scene.client.post("/v1/context", json={"session_id": "other"}).text
    scene.stack.sweep.invoke({})
    scene.catch_up()
    assert not scene.faults.traces_of("zebu")


@pytest.mark.parametrize(
    ("name", "matching"),
    [
        ("anthropic", b""),
        ("postgres", b"INSERT INTO twotier.statements"),
        ("redis", b".version"),
    ],
    ids=["in the model call", "in its transaction", "after its commit"],
)
def test_a_killed_worker_learns_each_thing_once(scene, name, matching):
    with scene.killing(scene.stack.worker, scene.faults.proxies[name].hold(matching, after=True)):
        scene.say("two")
    scene.catch_up()
    assert scene.texts("/v1/memories?history=true", "text") == ["Said: one", "Said: two"]
    assert mirrored(scene.faults, scene.key) == (["one", "two"], {"latest": "two"})


def test_a_summary_reaches_redis_though_its_worker_was_killed_after_the_commit(scene):
    model = scene.faults.anthropic.hold()
    scene.say("two", "three", role="assistant")
    model.wait_until_reached()
    with scene.killing(scene.stack.worker, scene.faults.postgres.hold(b"COMMIT", after=True)):
        model.open()
    scene.catch_up()
    [window] = [key for key in scene.faults.redis_keys(scene.key) if ":window:" in key]
    assert '"summary": "one"' in scene.faults.redis_value(window)[-1]
