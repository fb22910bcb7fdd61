"""/v1/chat, with the Anthropic SDK talking to a loopback server."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.events import events_of
from tests.support.providers import FakeAnthropic, breakpoints
from twotier.core.chat.turn import Question
from twotier.errors import Conflict
from twotier.models.basics import Caller

ASKED = {"session_id": "s", "message": "I like Zanzibarite", "message_id": "q"}


@pytest.fixture
def claude():
    with FakeAnthropic() as server:
        yield server


@pytest.fixture
def app(make_app, claude):
    return make_app(chat_model=None, anthropic_api_key=claude.key, anthropic_base_url=claude.url)


@pytest.fixture
def in_flight(app, ada, claude):
    """A chat request whose model call is held open, and a function that lets it finish."""
    hold = claude.hold()
    question = Question("s", ASKED["message"], "q")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(app.services.chat.reply, Caller(ada.key, True), question)
        hold.wait_until_in_flight()
        yield lambda: hold.release() or reply.result()
        hold.release()


def texts(content):
    return [block["text"] for block in content]


def test_stable_memory_follows_the_apps_prompt_and_recall_opens_the_question(ada, claude):
    claude.chat = lambda *prompt: "Noted."
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})
    ada.post("/v1/memories", memories=[{"text": "Plays the oboe."}])
    ada.post("/v1/chat", session_id="s", message="Hello")
    asked = {"session_id": "s", "message": "Do I play the oboe?", "include_context": True}

    parts = ada.post("/v1/chat", **asked, system="Be brief.")["context"]["system_parts"]

    sent = claude.requests[-1].body
    assert "Ada" in parts["stable"]
    assert "Plays the oboe." in parts["per_turn"]
    assert texts(sent["system"]) == [f"Be brief.\n\n{parts['stable']}"]
    assert [texts(message["content"]) for message in sent["messages"]] == [
        ["Hello"],
        ["Noted."],
        [parts["per_turn"], asked["message"]],
    ]
    assert ada.transcript() == ["Hello", "Noted.", asked["message"], "Noted."]


def test_the_history_is_cached_until_the_window_starts_to_slide(make_app, claude):
    keys = {"anthropic_api_key": claude.key, "anthropic_base_url": claude.url}
    ada = make_app(chat_model=None, window_messages=6, **keys).user()
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})
    claude.chat = lambda *prompt: f"Reply {len(claude.requests)}"
    for turn in range(4):
        ada.post("/v1/chat", session_id="s", message=f"Question {turn}")

    marked = [breakpoints(request.body) for request in claude.requests]
    system = marked[0][0]
    assert marked == [[system], [system, "Reply 1"], [system, "Reply 2"], [system]]


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({}, {"memory", "message"}),
        ({"kinds": ["memory"]}, {"memory"}),
        ({"kinds": ["message"]}, {"message"}),
        ({"top_k": 0}, set()),
    ],
)
def test_a_chat_recalls_the_kinds_that_it_asks_for(ada, options, kinds):
    ada.post("/v1/memories", memories=[{"text": "Plays the oboe in a band."}])
    ada.record("old", "My oboe needs a new reed by Friday.", keep="transcript")
    reply = ada.post("/v1/chat", session_id="s", message="What about my oboe?", **options)
    assert {hit["kind"] for hit in reply["recalled"]} == kinds


def test_no_blank_text_reaches_the_model(ada, claude):
    blank, said = ({"type": "text", "text": text} for text in (" ", "Hi."))
    replies = [{"role": "assistant", "content": parts} for parts in ([blank], [blank, said])]
    ada.record("s", "one", replies[0], "two", replies[1])

    ada.post("/v1/chat", **ASKED)

    sent = [texts(message["content"]) for message in claude.requests[-1].body["messages"]]
    assert sent[:2] == [["one", "two"], ["Hi."]]


def test_the_same_message_id_gives_the_stored_reply_without_a_model_call(ada, claude):
    first, second = ada.post("/v1/chat", **ASKED), ada.post("/v1/chat", **ASKED)

    assert (second["reply"], second["reply_id"]) == (first["reply"], first["reply_id"])
    assert (len(claude.requests), len(ada.transcript())) == (1, 2)


def test_it_is_a_409_while_the_reply_is_being_written(ada, in_flight):
    reply = ada.call("POST", "/v1/chat", ASKED)
    assert (reply.status, reply.headers["Retry-After"]) == (409, "2")
    assert in_flight().reply == ada.post("/v1/chat", **ASKED)["reply"]


def test_a_failed_model_call_keeps_the_question_and_can_be_tried_again(app, ada, claude):
    claude.queue(529)
    assert ada.call("POST", "/v1/chat", ASKED).status == 502
    app.work()
    assert (ada.transcript(), len(ada.memories())) == ([ASKED["message"]], 1)

    ada.post("/v1/chat", **ASKED)
    assert len(ada.transcript()) == 2


def test_a_deleted_reply_is_regenerated_even_if_it_comes_out_the_same(ada, claude):
    ada.delete(f"/v1/sessions/s/messages/{ada.post('/v1/chat', **ASKED)['reply_id']}")
    ada.post("/v1/chat", **ASKED)
    assert (len(claude.requests), len(ada.transcript())) == (2, 2)


@pytest.mark.parametrize("target", ["/v1/me", "/v1/sessions/s", "/v1/sessions/s/messages/q"])
def test_a_delete_wins_against_a_reply_still_being_written(app, ada, claude, in_flight, target):
    ada.delete(target)

    with pytest.raises(Conflict):
        in_flight()
    app.work()
    assert ada.transcript() == ada.window() == []


def test_without_the_streaming_function_the_api_sends_the_reply_as_one_delta(app, ada):
    url = app.call("GET", "/health").body["stream_url"]
    reply = ada.call("POST", httpx.URL(url).path, ASKED)
    response = httpx.Response(reply.status, headers=reply.headers, text=reply.body)
    (first, delta), (last, done) = events_of(response)
    assert (first, last, delta["text"]) == ("delta", "done", done["reply"])
    assert ada.transcript() == [ASKED["message"], done["reply"]]
