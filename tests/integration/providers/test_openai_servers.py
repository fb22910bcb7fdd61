"""Where servers that speak OpenAI's API differ. test_chat_models.py has what all providers do."""

import json

import pytest

from tests.support.providers import FakeOpenAI, Raw, Status, Stop
from twotier.adapters.providers.table import LanguageModel, chat_provider, embedding_provider
from twotier.bootstrap import Services
from twotier.core.extraction import prompt
from twotier.errors import BadModelOutput, Misconfigured, ModelUnavailable
from twotier.models.basics import now
from twotier.models.chat import Prompt
from twotier.models.messages import Message
from twotier.settings import Settings

AMPLE = 20
REPLY = "This is a scripted reply."
HELLO = Prompt("Rules", [Message(id="m", role="user", content="Hello", created_at=now())])
SCHEMA = prompt.checks_schema()
NOTHING = {"reason": "", "repeats": []}


@pytest.fixture
def server():
    with FakeOpenAI() as server:
        yield server


def connect(server, **others):
    url = f"{server.url}/v1"
    settings = Settings(provider="openai", openai_api_key=server.key, openai_base_url=url, **others)
    return LanguageModel(settings, "gpt-test")


def extract(model, schema=SCHEMA):
    return json.loads(model.complete_json("Rules", "Hi", schema, AMPLE).text)


def test_a_key_chooses_nothing_and_what_is_missing_is_named():
    beside = Settings(openai_api_key="app", openai_base_url="http://127.0.0.1", gemini_api_key="g")
    assert (chat_provider(beside), embedding_provider(beside)) == ("gemini", "gemini")
    assert chat_provider(Settings(openai_api_key="app")) is None
    keyed = {"provider": "openai", "openai_api_key": "key"}
    for given, part, missing in [
        ({"provider": "openai", "chat_model": "m"}, "chat_model", "OPENAI_API_KEY"),
        (keyed, "chat_model", "TWOTIER_CHAT_MODEL"),
        (keyed | {"chat_model": "m"}, "extractor", "TWOTIER_EXTRACTION_MODEL"),
        (keyed, "embedder", "TWOTIER_EMBEDDING_PROVIDER"),
        ({"embedding_provider": "openai", "openai_base_url": "u"}, "embedder", "EMBEDDING_MODEL"),
        ({"gemini_api_key": "g", "embedding_base_url": "u"}, "embedder", "PROVIDER=openai"),
    ]:
        with pytest.raises(Misconfigured, match=missing):
            getattr(Services(Settings(**given)), part)


def test_every_schema_passes_strict_mode_and_a_refused_option_is_sent_only_once(server):
    model = connect(server, reasoning_effort="low")
    for schema in (
        prompt.answer_schema(["a"], may_forget=True),
        prompt.rewording_schema(()),
        SCHEMA,
    ):
        extract(model, schema)
    refused, *bodies = (request.body for request in server.requests)
    assert "max_tokens" in refused
    assert [
        (b["response_format"]["json_schema"]["strict"], b["max_completion_tokens"]) for b in bodies
    ] == [(True, 8192)] * 3
    assert refused["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("refuses", "form"),
    [(["json_schema"], {"type": "json_object"}), (["response_format"], None)],
)
def test_a_plain_server_with_no_key_replies_streams_and_extracts(server, refuses, form):
    server.key, server.refuses = None, ["stream_options", "max_completion_tokens", *refuses]
    model = connect(server)
    assert list(model.stream(HELLO, AMPLE))[-1].text == model.reply(HELLO, AMPLE).text == REPLY
    assert server.requests[-1].body["max_tokens"] == 2048
    server.before, server.after = "Hm, {no}.</think>Here:\n```json\n", "\n```"
    assert extract(model) == NOTHING
    assert server.requests[-1].body.get("response_format") == form
    assert not any("Authorization" in request.headers for request in server.requests)


def test_a_small_context_lifts_the_limit_of_an_extraction_but_never_of_a_reply(server):
    server.refuses = ["max_tokens", "max_completion_tokens"]
    model = connect(server)
    assert extract(model) == NOTHING
    with pytest.raises(ModelUnavailable, match="TWOTIER_REPLY_MAX_TOKENS"):
        model.reply(HELLO, AMPLE)


def test_extraction_that_cannot_work_names_the_setting_which_then_applies(server):
    server.queue(Status(400, "Provider returned error"), Stop("stop", "Hello there!"))
    for _ in range(2):
        with pytest.raises(BadModelOutput, match="TWOTIER_STRUCTURED_OUTPUT"):
            extract(connect(server))
    assert extract(connect(server, structured_output="none")) == NOTHING
    assert "response_format" not in server.requests[-1].body


def test_moderation_blames_the_input_and_an_empty_account_the_billing(server):
    server.queue(Status(403, "Your input was flagged"), Status(429, "insufficient_quota"))
    for failure, said in [(BadModelOutput, "this input"), (ModelUnavailable, "billing")]:
        with pytest.raises(failure, match=said):
            connect(server).reply(HELLO, AMPLE)


def test_thinking_in_the_text_is_left_out_however_it_is_split(server):
    model = connect(server)
    server.before = "<think>\nSo {they} say hello.\n</think>\n\n"
    assert (model.reply(HELLO, AMPLE).text, extract(model)) == (REPLY, NOTHING)
    for written, kept in [(f"{server.before}Hi <think>", "Hi <think>"), ("<this>", "<this>")]:
        deltas = [{"delta": {"content": letter}} for letter in written]
        events = ({"choices": [choice]} for choice in [*deltas, {"finish_reason": "stop"}])
        server.queue(Raw("".join(f"data: {json.dumps(e)}\n\n" for e in events).encode()))
        *pieces, whole = model.stream(HELLO, AMPLE)
        assert "".join(pieces) == whole.text == kept
    server.queue(Stop("length", "<think>So"))
    with pytest.raises(BadModelOutput, match="TWOTIER_REPLY_MAX_TOKENS"):
        model.reply(HELLO, AMPLE)
