"""What a JWT user may spend on chat."""

import threading

import httpx
import pytest

from tests.support.stack import eventually
from tests.support.stream_server import run_stream_server
from twotier.errors import BadModelOutput, CacheUnavailable, ModelUnavailable
from twotier.models.chat import Completion, Usage
from twotier.text.tokens import count_tokens

pytest_plugins = ["tests.support.allowance"]

ASKED = {"session_id": "s", "message": "Hello there."}


class Model:
    """Each reply costs 600 tokens. A stream stalls after its first piece."""

    name = "metered"

    def __init__(self, error=None):
        self.error, self.prompts, self.released = error, [], threading.Event()

    def reply(self, prompt, timeout_seconds):
        self.prompts.append(prompt)
        if self.error:
            raise self.error
        return Completion("Hi.", Usage(input_tokens=500, output_tokens=100))

    def stream(self, prompt, timeout_seconds):
        yield "word " * 2000
        self.released.wait(30)


def test_past_the_allowance_chat_is_refused_until_the_day_ends(limited, day):
    app, ada, server = limited(chat_model=(model := Model()))
    ada.post("/v1/chat", **ASKED)
    ada.post("/v1/chat", **ASKED, message_id="last")

    for path in ("/v1/chat", "/v1/chat/stream"):
        refused = ada.call("POST", path, ASKED | {"message_id": "new"})
        assert (refused.status, refused.headers["Retry-After"]) == (429, str(6 * 3600))
        assert "2030-01-02T00:00:00Z" in refused.body["detail"]
    assert ada.post("/v1/chat", **ASKED, message_id="last")["reply"] == "Hi."
    assert (len(model.prompts), ada.me()["messages"]) == (2, 4)

    ada.say("Recording goes on.")
    server.post("/v1/chat", **ASKED)
    assert day.used(ada) == 1200
    day.end()
    ada.post("/v1/chat", **ASKED, message_id="new")
    assert [job.limited for job in app.queue.jobs[-3:]] == [True, False, True]


def test_forget_keeps_only_the_count_and_that_expires_with_the_day(limited):
    app, ada, _ = limited(500, chat_model=Model(), requests_per_minute=0)
    ada.post("/v1/chat", **ASKED)
    ada.delete("/v1/me")

    assert ada.call("POST", "/v1/chat", ASKED).status == 429
    [kept] = [key for key in app.redis_keys(ada) if not key.endswith(":fence")]
    assert app.upstash.command("HGETALL", kept) == ["model", "600"]
    assert 0 < app.upstash.command("TTL", kept) <= 6 * 3600


def test_a_stream_that_is_cut_off_counts(limited, day):
    app, ada, _ = limited(chat_model=(model := Model()))
    with (
        run_stream_server(lambda: app.services) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{server.port}", headers=ada.headers) as http,
    ):
        with http.stream("POST", "/v1/chat/stream", json=ASKED) as stream:
            next(stream.iter_lines())
        eventually(lambda: day.used(ada) > 2000)
        model.released.set()
        refused = http.post("/v1/chat/stream", json=ASKED)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, str(6 * 3600))


@pytest.mark.parametrize(
    ("error", "is_paid"), [(BadModelOutput("Refused."), True), (ModelUnavailable("Down."), False)]
)
def test_a_failed_call_counts_unless_the_provider_was_down(limited, day, error, is_paid):
    _, ada, _ = limited(chat_model=Model(error))
    assert ada.call("POST", "/v1/chat", ASKED).status == 502
    assert bool(day.used(ada)) == is_paid


def test_only_a_jwt_users_context_on_chat_is_clamped(limited):
    _, ada, server = limited(0, chat_model=(model := Model()), jwt_context_tokens=500)
    server.record("s", *(f"Note {n}. " + "word " * 200 for n in range(10)))
    for user in (ada, server):
        user.post("/v1/chat", **ASKED, context_tokens=200_000)

    clamped, whole = (sum(count_tokens(m.text) for m in p.messages) for p in model.prompts)
    assert clamped <= 510 < 2000 < whole
    assert len(ada.context("s", max_tokens=200_000)["messages"]) == 14


def test_only_a_jwt_user_asks_redis_and_without_redis_there_is_room(limited, monkeypatch):
    app, ada, server = limited(500, chat_model=Model())
    ada.post("/v1/chat", **ASKED)
    tries = []

    def down(*_):
        tries.append(1)
        raise CacheUnavailable("Redis is not answering.")

    for name in ("read", "add"):
        monkeypatch.setattr(f"twotier.adapters.upstash.token_counts.TokenCounts.{name}", down)
    app.queue.jobs.clear()
    server.post("/v1/chat", **ASKED)
    app.work()
    assert not tries
    ada.post("/v1/chat", **ASKED)
    assert len(tries) == 2
