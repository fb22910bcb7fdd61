"""/v1/chat/stream through the local stack's one port."""

import os
import signal

import pytest

from tests.support.events import events_of
from tests.support.stack import client_for, eventually, wait_for_worker

ASKED = {"session_id": "s", "message": "I live in Lisbon.", "message_id": "m1"}


@pytest.fixture
def client(stack):
    with client_for(stack) as client:
        yield client


def test_the_stream_url_of_health_streams_a_recorded_reply(client):
    url = client.get("/health").json()["stream_url"]
    *deltas, (last, done) = events_of(client.post(url, json=ASKED))
    assert (last, done["model"]) == ("done", "offline")
    assert "".join(data["text"] for _, data in deltas) == done["reply"]
    wait_for_worker(client)
    assert client.get("/v1/facts").json()["facts"] == {"location": "Lisbon"}
    hits = client.post("/v1/recall", json={"query": done["reply"]}).json()["results"]
    assert {hit["text"] for hit in hits} == {ASKED["message"]}


def test_refusals_keep_their_status(client):
    assert client.post("/v1/chat/stream", json={}).status_code == 422
    for status, headers in [(401, {"Authorization": "Bearer no"}), (403, {"Host": "example.com"})]:
        assert client.post("/v1/chat/stream", json=ASKED, headers=headers).status_code == status


def test_a_stream_process_that_died_is_replaced(stack, client):
    client.post("/v1/chat/stream", json=ASKED)
    [pid] = stack.stream.pids
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: client.post("/v1/chat/stream", json=ASKED).status_code == 200)
    assert pid not in stack.stream.pids
