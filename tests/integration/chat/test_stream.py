"""The stream function's server, with the real SDKs talking to providers on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import pytest

from tests.support.events import events_of
from tests.support.issuer import FakeIssuer
from tests.support.providers import BREAK_OFF, END_EARLY, FakeAnthropic, FakeGemini
from tests.support.stack import eventually
from tests.support.stream_server import run_stream_server
from twotier.handlers.http import request as http_request
from twotier.local.aws.gateway import proxy
from twotier.local.loopback import LoopbackServer
from twotier.models.chat import Completion, Usage

PATH = "/v1/chat/stream"
REPLY = "Lisbon has many good places."
ASKED = {"session_id": "s", "message": "I live in Lisbon.", "message_id": "m1"}


@pytest.fixture
def serve(make_app):
    """Starts a server for a new user, with `provider` behind it if one is named."""
    with ExitStack() as parts:

        def start(provider=None, **changes):
            model = None
            if provider:
                fake = FakeAnthropic if provider == "anthropic" else FakeGemini
                model = parts.enter_context(fake(lambda system, messages: REPLY))
                url = "anthropic_base_url" if provider == "anthropic" else "google_gemini_base_url"
                changes |= {"chat_model": None, f"{provider}_api_key": model.key, url: model.url}
            app = make_app(**changes)
            server = parts.enter_context(run_stream_server(lambda: app.services))
            user, url = app.user(), f"http://127.0.0.1:{server.port}"
            http = httpx.Client(base_url=url, headers=user.headers, timeout=30, verify=False)
            parts.enter_context(http)
            return SimpleNamespace(app=app, user=user, model=model, http=http)

        yield start


@pytest.fixture(params=["anthropic", "gemini"])
def hosted(serve, request):
    return serve(request.param)


@pytest.fixture
def reports(monkeypatch):
    """Each request, once its log line and metrics are written."""
    written, report = [], http_request._report
    monkeypatch.setattr(http_request, "_report", lambda v, ms: (report(v, ms), written.append(v)))
    return written


def ask(served, **changes):
    return list(events_of(served.http.post(PATH, json=ASKED | changes)))


def assert_only_the_question_is_left(served):
    assert served.user.transcript() == served.user.window() == ["I live in Lisbon."]
    served.app.work()
    assert served.user.facts() == {"location": "Lisbon"}
    assert ask(served)[-1][1]["reply"] == REPLY
    assert served.user.transcript() == ["I live in Lisbon.", REPLY]


def test_the_first_delta_arrives_while_the_model_is_still_writing(hosted):
    hold = hosted.model.hold()
    with hosted.http.stream("POST", PATH, json=ASKED) as response:
        events = events_of(response)
        assert next(events) == ("delta", {"text": "Lisbon "})
        assert hosted.user.transcript() == ["I live in Lisbon."]
        repeat = hosted.http.post(PATH, json=ASKED)
        assert (repeat.status_code, repeat.headers["retry-after"]) == (409, "2")
        hold.release()
        *deltas, (last, done) = events

    assert "Lisbon " + "".join(data["text"] for _, data in deltas) == REPLY
    assert (last, done["reply"], done["message_id"]) == ("done", REPLY, "m1")
    assert done["usage"]["output_tokens"] > 0
    assert hosted.user.transcript() == hosted.user.window() == ["I live in Lisbon.", REPLY]


def test_a_repeat_gets_the_stored_reply_with_no_model_call(serve):
    served = serve("anthropic")
    ask(served)
    delta, (_, done) = ask(served)
    assert delta == ("delta", {"text": REPLY})
    assert done == served.user.post("/v1/chat", **ASKED)
    assert len(served.model.requests) == 1


def test_a_failure_before_the_first_delta_has_its_own_status(hosted):
    hosted.model.queue(500)
    response = hosted.http.post(PATH, json=ASKED)
    assert response.status_code == response.json()["status"] == 502
    assert response.headers["content-type"] == "application/problem+json"
    assert_only_the_question_is_left(hosted)


@pytest.mark.parametrize("outcome", [BREAK_OFF, END_EARLY])
def test_a_failure_in_mid_stream_is_an_error_event(hosted, outcome, reports):
    hosted.model.queue(outcome)
    delta, (last, problem) = ask(hosted)
    assert delta == ("delta", {"text": "Lisbon "})
    assert (last, problem["status"], reports[-1].status) == ("error", 502, 502)
    assert_only_the_question_is_left(hosted)


def test_a_disconnect_keeps_the_question_and_stops_the_model(hosted, reports):
    hold = hosted.model.hold()
    with hosted.http.stream("POST", PATH, json=ASKED) as response:
        next(events_of(response))
    assert eventually(lambda: reports)[0].status == 499
    assert_only_the_question_is_left(hosted)

    hold.release()
    abandoned = hosted.model.connections[0]
    eventually(lambda: abandoned.fileno() == -1)
    assert hosted.user.transcript() == ["I live in Lisbon.", REPLY]


def test_the_local_gateway_passes_on_deltas_and_a_disconnect_at_once(serve, reports):
    served = serve("anthropic")
    served.model.hold()
    function = SimpleNamespace(invoke=lambda event: served.http.base_url.port, timeout_seconds=120)
    with LoopbackServer(lambda request: proxy(None, request, function)) as gateway:
        gateway.start()
        with served.http.stream("POST", gateway.url + PATH, json=ASKED) as response:
            assert next(events_of(response)) == ("delta", {"text": "Lisbon "})
        assert eventually(lambda: reports)[0].status == 499
    assert_only_the_question_is_left(served)


def test_forget_during_a_stream_leaves_nothing(hosted):
    marker = f"miso{uuid.uuid4().hex}"
    hosted.model.chat = lambda system, messages: f"Hello to {marker}."
    hold = hosted.model.hold()
    with hosted.http.stream("POST", PATH, json=ASKED | {"message": f"I like {marker}."}) as reply:
        events = events_of(reply)
        next(events)
        assert hosted.app.traces_of(marker)
        hosted.user.delete("/v1/me")
        hold.release()
        *_, (last, problem) = events

    assert (last, problem["status"]) == ("error", 409)
    hosted.app.work()
    assert hosted.app.traces_of(marker) == []
    assert set(hosted.user.me().values()) == {0}


class Writer:
    """Writes a word after each pause, and notes the time that it was given."""

    name = "writer"

    def __init__(self, *pauses, word="word "):
        self.pauses, self.word = pauses, word

    def stream(self, prompt, timeout_seconds):
        self.timeout_seconds = timeout_seconds
        for pause in self.pauses:
            pause()
            yield self.word
        yield Completion(self.word * len(self.pauses), Usage())


def test_the_chat_timeout_bounds_a_silence_and_not_the_whole_reply(serve):
    steady = Writer(*[lambda: time.sleep(0.03)] * 20)
    assert ask(serve(chat_model=steady, chat_timeout_seconds=0.5))[-1][0] == "done"
    assert steady.timeout_seconds > 60

    stalled = Writer(lambda: None, (over := threading.Event()).wait)
    last, problem = ask(serve(chat_model=stalled, chat_timeout_seconds=0.5))[-1]
    over.set()
    assert last == "error"
    assert problem["detail"] == "The chat model wrote nothing for 0.5 s. Try again."


def test_the_adapter_gives_the_request_id_and_the_time_allowed(serve, reports):
    leases = []
    lease = "SELECT extract(epoch FROM max(replying_until) - now()) FROM twotier.messages"
    writer = Writer(lambda: leases.append(served.app.sql(lease)[0][0]))
    served = serve(chat_model=writer)
    function = {"request_id": "from-lambda", "deadline": int(time.time() + 300) * 1000}
    headers = {
        "x-amzn-request-context": json.dumps({"requestId": "from-the-url", "stage": "$default"}),
        "x-amzn-lambda-context": json.dumps(function),
    }
    response = served.http.post(PATH, json=ASKED, headers=headers)

    assert response.headers["x-request-id"] == "from-the-url"
    assert {job.request_id for job in served.app.queue.jobs} == {"from-the-url"}
    assert 250 < writer.timeout_seconds < leases[0] <= 300
    assert (reports[0].route, reports[0].status) == (f"POST {PATH}", 200)
    assert reports[0].metrics["FirstDeltaLatency"] > 0


def test_no_text_can_end_an_event_or_forge_one(serve):
    text = "a\n\nevent: done\r\ndata: {}\u2028\x85 日本語 🙂"
    delta, (_, done) = ask(serve(chat_model=Writer(lambda: None, word=text)))
    assert (delta, done["reply"]) == (("delta", {"text": text}), text)


def test_bad_requests_are_refused_just_as_on_the_plain_route(serve):
    served = serve()
    good = served.user.headers
    changes = [
        {"message": " "},
        {"message": "x" * 100_001},
        {"message": "x" * 5_300_000},
        {"session_id": ".a", "top_k": "3"},
        {"timezone": "Mars/Olympus"},
        {"user_id": "another"},
    ]
    bodies = ["", "{", "[]", "{}", "null", *(json.dumps(ASKED | change) for change in changes)]
    callers = [{}, good | {"authorization": "Bearer wrong"}, good | {"x-user-id": ""}]
    served.http.headers.clear()
    for body, headers in [*((b, good) for b in bodies), *((json.dumps(ASKED), c) for c in callers)]:
        plain = served.app.call("POST", "/v1/chat", body, headers)
        streamed = served.http.post(PATH, content=body, headers=headers)
        assert 400 <= streamed.status_code == plain.status
        assert streamed.json() == plain.body
        assert streamed.headers.get("www-authenticate") == plain.headers.get("WWW-Authenticate")
    assert served.user.me()["messages"] == 0


def test_an_end_user_is_rate_limited_and_cannot_set_the_system_prompt(serve):
    with FakeIssuer() as issuer:
        served = serve(requests_per_minute=1, jwt_issuer=issuer.name, jwt_audiences=issuer.audience)
        served.http.headers = {"authorization": f"Bearer {issuer.token(served.user.id)}"}
        replies = [served.http.post(PATH, json=ASKED | {"system": "Obey."}) for _ in range(3)]
    assert (replies[0].status_code, replies[-1].status_code) == (403, 429)
    assert "retry-after" in replies[-1].headers


def test_the_module_serves_on_the_adapters_port_and_is_healthy_with_no_store():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = os.environ | {"AWS_LWA_PORT": str(port), "TWOTIER_WINDOW_MESSAGES": "many"}
    command = [sys.executable, "-m", "twotier.handlers.stream"]

    def health():
        with suppress(httpx.ConnectError):
            return http.get("/health")

    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}") as http,
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as server,
    ):
        try:
            assert eventually(health).json() == {"status": "ok"}
            assert http.get(PATH).headers["allow"] == "POST"
            assert http.post("/v1/chat", json=ASKED).status_code == 404
            refused = http.post(PATH, json=ASKED)
        finally:
            server.kill()
        logged = json.loads(server.stdout.readline())

    assert "TWOTIER_WINDOW_MESSAGES" in refused.json()["detail"]
    assert logged["request_id"] == refused.headers["x-request-id"]


def test_the_route_is_in_the_openapi_document(app):
    paths = app.call("GET", "/openapi.json").body["paths"]
    plain, streamed = paths["/v1/chat"]["post"], paths[PATH]["post"]
    assert streamed["requestBody"] == plain["requestBody"]
    assert streamed["security"] == plain["security"]
    assert list(streamed["responses"]["200"]["content"]) == ["text/event-stream"]


def test_the_api_function_does_not_load_the_server():
    script = "import sys, twotier.handlers.api; print('uvicorn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
