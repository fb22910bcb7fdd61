"""What each Python client does when calls and streams fail."""

import json
import socket
import time
from types import SimpleNamespace

import httpx
import pytest

from tests.support.app import KEY
from tests.support.providers import BREAK_OFF, FakeAnthropic
from tests.support.served_app import DROP_REPLY, NO_REPLY, Canned, ServedApp, problem
from twotier import ApiError
from twotier.client import _network, _transport

pytest_plugins = ["tests.support.served_fixtures"]

USAGE = {"input_tokens": 1, "output_tokens": 1}
DONE = {"reply": "a", "message_id": "m", "reply_id": "r", "model": "x", "recalled": []}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The client's pauses are noted and counted as time, but not sat through."""
    taken = []

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(_network, "time", SimpleNamespace(sleep=taken.append))
    monkeypatch.setattr(_network, "asyncio", SimpleNamespace(sleep=sleep))
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(taken))
    monkeypatch.setattr(_transport, "time", clock)
    return taken


@pytest.fixture
def claude():
    with FakeAnthropic(chat=lambda system, messages: "One two three.") as claude:
        yield claude


@pytest.fixture
def with_claude(make_app, claude, connect):
    settings = {"anthropic_api_key": claude.key, "anthropic_base_url": claude.url}
    with ServedApp(make_app, chat_model=None, **settings) as served:
        served.user = connect(served.url, KEY).user(served.user_id)
        yield served


def failure(call, *arguments):
    with pytest.raises(ApiError) as raised:
        call(*arguments)
    return raised.value


def test_a_record_whose_reply_was_lost_is_stored_once(either):
    either.faults.extend([DROP_REPLY, DROP_REPLY])
    stored = either.user.record("s", [{"role": "user", "content": "ok"}] * 2)
    assert len(either.requests) == 3
    assert [message.id for message in either.user.list_messages("s")] == stored.ids


def test_a_chat_whose_reply_was_lost_asks_the_model_once(with_claude, claude):
    with_claude.faults.append(DROP_REPLY)
    assert with_claude.user.chat("s", "Hi").reply == "One two three."
    assert (len(claude.requests), with_claude.user.status().messages) == (1, 2)


def test_a_reply_that_is_still_being_written_is_waited_out(either, pauses):
    either.faults.extend([problem(409, "still being written", retry_after=2)] * 15)
    assert either.user.chat("s", "Hi").model == "offline"
    assert pauses == [2] * 15
    assert len({request.body["message_id"] for request in either.requests}) == 1


def test_a_retried_delete_is_not_a_false_404_but_a_true_one_stays(either):
    [memory_id] = either.user.remember("Likes tea.").ids
    either.faults.append(DROP_REPLY)
    either.user.delete_memory(memory_id)
    assert either.user.status().memories == 0
    either.faults.append(problem(429, "Slow down.", retry_after=1))
    assert failure(either.user.delete_memory, memory_id).status == 404


def test_retry_after_is_honoured_unless_it_passes_the_deadline(either, pauses):
    either.faults.extend([problem(503, "Waking.", retry_after=7), None])
    either.user.status()
    either.faults.append(problem(429, "Slow down.", retry_after=50))
    error = failure(either.user.status)
    assert (pauses, error.retry_after_seconds, error.is_transient) == ([7], 50, True)


def test_a_daily_allowance_is_not_waited_for_whatever_the_timeout(served, connect, pauses):
    served.faults.append(problem(429, "Used up.", retry_after=3600))
    with connect(served.url, KEY, timeout_seconds=86_400) as client:
        error = failure(client.user("ada").status)
    assert (pauses, error.retry_after_seconds) == ([], 3600)


def test_retries_run_out(either):
    either.faults.extend([Canned(503, {"message": "Service Unavailable"})] * 9)
    assert "timed out or was throttled" in failure(either.user.status).detail
    assert len(either.requests) == 3


def test_a_refusal_carries_the_servers_explanation_and_is_not_repeated(either):
    either.user.record("s", [{"id": "m", "role": "user", "content": "a"}])
    error = failure(either.user.record, "s", [{"id": "m", "role": "user", "content": "b"}])
    assert (error.status, error.is_transient, len(either.requests)) == (409, False, 2)
    assert "is stored with other content" in str(error)
    assert error.request_id


def test_a_reply_that_is_not_ours_says_to_check_the_url(either):
    for canned in (
        Canned(403, {"message": "Forbidden"}),
        Canned(404, b"<html>", content_type="text/html"),
        Canned(200, b"<html>", content_type="text/html"),
        Canned(307, b"", {"Location": f"{either.url}/v1/me"}),
    ):
        either.faults.append(canned)
        error = failure(either.user.status)
        assert (error.status, "Check that the URL" in error.detail) == (canned.status, True)
    assert len(either.requests) == 4


def test_no_connection_names_the_address(connect):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with connect(url, KEY) as client:
            error = failure(client.user("ada").status)
    assert error.status is None
    assert error.detail.startswith(f"Cannot connect to {url}")


def test_the_timeout_covers_the_whole_call(served, connect):
    served.faults.append(NO_REPLY)
    with connect(served.url, KEY, timeout_seconds=0.1) as client:
        assert "did not answer in time" in failure(client.user("ada").status).detail


def test_text_arrives_while_the_model_is_still_writing(with_claude, claude):
    hold = claude.hold()
    with with_claude.user.chat_stream("s", "Hi") as stream:
        assert next(stream).strip() == "One"
        hold.release()
        assert "".join(stream).strip() == "two three."
    assert stream.reply.reply == "One two three."
    assert with_claude.user.chat_stream("s", "Again").reply.reply == "One two three."
    assert [request.path for request in with_claude.requests] == ["/health"]


def test_a_failure_in_mid_stream_is_raised_and_not_retried(with_claude, claude):
    claude.queue(BREAK_OFF)
    stream = with_claude.user.chat_stream("s", "Hi")
    assert (failure(list, stream).status, len(claude.requests)) == (502, 1)
    assert "before the reply was complete" in failure(lambda: stream.reply).detail


class ByteByByte(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, body):
        self.chunks = [body[n : n + 1] for n in range(len(body))]

    def __iter__(self):
        return iter(self.chunks)

    async def __aiter__(self):
        for chunk in self.chunks:
            yield chunk


def streaming(connect, stream_url, *responses):
    """A user of an https deployment that is played in memory, and the requests that it got."""
    seen, waiting = [], list(responses)

    def serve(request):
        seen.append(request)
        if request.url.path == "/health":
            return httpx.Response(200, json={"status": "ok", "stream_url": stream_url})
        status, body = waiting.pop(0)
        headers = {"content-type": "text/event-stream"}
        return httpx.Response(status, stream=ByteByByte(body), headers=headers)

    http = (httpx.AsyncClient if connect.is_async else httpx.Client)(
        transport=httpx.MockTransport(serve)
    )
    return connect("https://api.test", KEY, http_client=http).user("ada"), seen


def test_the_token_never_goes_from_https_to_http(connect):
    ada, seen = streaming(connect, "http://stream.test/v1/chat/stream")
    assert "unencrypted" in failure(ada.chat_stream, "s", "Hi").detail
    assert [request.headers.get("authorization") for request in seen] == [None]


def test_a_stream_is_retried_until_it_starts_and_read_however_it_is_cut_up(connect):
    events = (
        ': ping\r\n\r\nevent: later\ndata: 1\n\nevent: delta\r\ndata: {"text": "é\u2028"}\r\n\r\n'
        f"event: done\ndata: {json.dumps(DONE | {'usage': USAGE})}\n\n"
    )
    ada, seen = streaming(
        connect, "https://stream.test/x", (503, b""), (200, b""), (200, events.encode())
    )
    assert list(ada.chat_stream("s", "Hi")) == ["é\u2028"]
    bodies = [request.content for request in seen if request.url == "https://stream.test/x"]
    assert bodies == bodies[:1] * 3


def test_a_stream_that_just_ends_is_not_taken_for_a_whole_reply(connect):
    ada, _ = streaming(
        connect, "https://stream.test/x", (200, b'event: delta\ndata: {"text": "a"}\n\n')
    )
    assert "ended before" in failure(list, ada.chat_stream("s", "Hi")).detail
