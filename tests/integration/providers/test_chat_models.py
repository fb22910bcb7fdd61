"""Claude, Bedrock, Gemini and OpenAI keep the same contract, through their real SDKs."""

import json
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.providers import (
    BREAK_OFF,
    CUT_OFF,
    DROP,
    END_EARLY,
    HANG,
    REFUSAL,
    TRICKLE,
    FakeAnthropic,
    FakeGemini,
    FakeOpenAI,
    Raw,
    Status,
    Stop,
    breakpoints,
)
from twotier.adapters.providers.table import LanguageModel
from twotier.core.extraction.prompt import answer_schema
from twotier.errors import BadModelOutput, Misconfigured, ModelFailed, ModelUnavailable
from twotier.models.basics import now
from twotier.models.chat import Completion, Prompt, Usage
from twotier.models.messages import Message
from twotier.settings import Settings

AMPLE = 20
REPLY = "This is a scripted reply."
SCHEMA = answer_schema(())
claude_only = pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
keyed_only = pytest.mark.parametrize("provider", ["anthropic", "gemini"])


def say(role, content, name=None):
    return Message(id="m", role=role, content=content, name=name, created_at=now())


def call(id, name="weather", input=None):
    return {"type": "tool_call", "id": id, "name": name, "input": input}


def result(id, output):
    return {"type": "tool_result", "id": id, "output": output}


HELLO = Prompt("", [say("user", "Hello")])


@pytest.fixture(params=["anthropic", "bedrock", "gemini", "openai"])
def provider(request):
    return request.param


@pytest.fixture
def server(provider):
    with {"gemini": FakeGemini, "openai": FakeOpenAI}.get(provider, FakeAnthropic)() as server:
        server.refuses = ()  # so that one call is one request
        yield server


@pytest.fixture
def connect(provider, server):
    def connect(model=None, key=server.key, url=server.url, **others):
        settings = Settings(
            provider=provider,
            anthropic_api_key=key,
            gemini_api_key=key,
            anthropic_base_url=url,
            anthropic_bedrock_base_url=url,
            google_gemini_base_url=url,
            openai_api_key=key,
            openai_base_url=f"{url}/v1",
            chat_model="gpt-test",
            aws_region="eu-west-1",
            **others,
        )
        return LanguageModel(settings, model)

    return connect


@pytest.fixture
def model(connect):
    return connect()


def test_a_reply_carries_its_text_and_tokens_whole_or_streamed(model):
    whole = Completion(REPLY, Usage(input_tokens=10, output_tokens=5))
    assert model.reply(HELLO, AMPLE) == whole
    assert list(model.stream(HELLO, AMPLE)) == ["This ", "is ", "a ", "scripted ", "reply.", whole]


def test_structured_output_is_the_models_json(server, model):
    server.structured = lambda system, user, schema: {
        "seen": [system[:5], user, schema["required"]]
    }
    answer = model.complete_json("Rules", "Vivo a Torino", SCHEMA, AMPLE)
    assert json.loads(answer.text) == {"seen": ["Rules", "Vivo a Torino", SCHEMA["required"]]}


@claude_only
@pytest.mark.parametrize("thinking", ["adaptive", "default"])
def test_thinking_stays_out_of_the_answer(connect, thinking):
    model = connect(claude_thinking=thinking)
    assert model.reply(HELLO, AMPLE).text == REPLY
    assert "".join(list(model.stream(HELLO, AMPLE))[:-1]) == REPLY
    assert json.loads(model.complete_json("", "Hi", SCHEMA, AMPLE).text)["facts"] == []


@claude_only
def test_claude_is_asked_to_cache_only_what_will_be_sent_again(server, model):
    messages = [say("user", "One"), say("assistant", "Two"), say("user", "Three")]
    model.complete_json("Rules", "Hi", SCHEMA, AMPLE)
    model.reply(Prompt("Rules", messages, history_recurs=True), AMPLE)
    model.reply(Prompt("Rules", messages), AMPLE)
    model.reply(Prompt("", HELLO.messages, history_recurs=True), AMPLE)

    marked = [[text[:5] for text in breakpoints(request.body)] for request in server.requests]
    assert marked == [["Rules"], ["Rules", "Two"], ["Rules"], []]


def test_an_awkward_window_is_accepted_and_loses_nothing(server, model):
    photo = {"type": "file", "media_type": "image/png", "name": "cat.png", "url": "http://x.test/c"}
    window = [
        say("assistant", "Welcome back"),
        say("user", [{"type": "text", "text": " "}, photo], name="Ada"),
        say("assistant", [call("a.b:1", "maps.find", "Oslo"), call("2", input={"day": "Mon"})]),
        say("tool", [result("2", {"sky": "rain"})]),
        say("user", "Hurry up"),
        say("tool", [result("a.b:1", "")]),
        say("assistant", [call("2"), result("2", "sunny"), {"type": "text", "text": "Done"}]),
        say("assistant", [call("late")]),
        say("user", "Well?"),
        say("assistant", "Waiting"),
        say("tool", [result("late", "finally")]),
        say("tool", "plain output", name="shell"),
        say("user", "Thanks"),
    ]
    assert model.reply(Prompt(" \n", window), AMPLE).text == REPLY
    sent = json.dumps(server.requests[0].body)
    for text in ("Welcome back", "Ada: ", "cat.png", "Oslo", "Mon", "rain", "Hurry up", "sunny"):
        assert text in sent
    assert sent.index("finally") < sent.index("shell] plain output") < sent.index("Thanks")
    assert "x.test" not in sent


@claude_only
def test_claude_gets_tool_results_as_tool_results_paired_with_their_calls(server, model):
    calls = [call("x", input={"city": "Oslo"}), call("y", input={"city": "Rome"})]
    window = [say("assistant", calls), say("tool", [result("y", "hot"), result("x", "cold")])]
    model.reply(Prompt("", [*window, *HELLO.messages]), AMPLE)
    _, asked, answered = (m["content"] for m in server.requests[0].body["messages"])
    outputs = {block["tool_use_id"]: block["content"] for block in answered[:2]}
    assert {b["input"]["city"]: outputs[b["id"]] for b in asked} == {"Oslo": "cold", "Rome": "hot"}


def test_the_providers_trouble_names_the_fix_and_is_not_retried(server, model):
    cases = [
        (401, "credentials"),
        (403, "credentials"),
        (404, "retired"),
        (408, "Try again"),
        (429, "quota"),
        (500, "Try again"),
        (529, "overloaded"),
        (Status(400, "Your credit balance is too low"), "billing"),
        (Status(400, "User location is not supported"), "region"),
        (Status(400, '"thinking.type.disabled" is not supported'), "option"),
        (Raw(b"<html>", "text/html"), "BASE_URL"),
        (Raw(b"{"), "BASE_URL"),
        (Raw(b"{}"), "BASE_URL"),
        (Raw(b"[1]"), "BASE_URL"),
    ]
    for outcome, fix in cases:
        server.queue(outcome, outcome)
        with pytest.raises(ModelUnavailable, match=fix):
            model.reply(HELLO, AMPLE)
        with pytest.raises(ModelUnavailable, match=fix):
            list(model.stream(HELLO, AMPLE))
    assert len(server.requests) == 2 * len(cases)


def test_a_rejected_refused_empty_or_unexplained_answer_is_bad_output(provider, server, model):
    reasons = {"gemini": ("STOP", "MAX_TOKENS"), "openai": ("stop", "length")}
    finished, cut = reasons.get(provider, ("end_turn", "max_tokens"))
    odd = "OTHER" if provider == "gemini" else "schema_enforcement_failed"
    for outcome in (400, 413, REFUSAL, Stop(finished, " "), Stop(cut, ""), Stop(odd)):
        server.queue(outcome, outcome, outcome)
        with pytest.raises(BadModelOutput):
            model.reply(HELLO, AMPLE)
        with pytest.raises(BadModelOutput):
            list(model.stream(HELLO, AMPLE))
        with pytest.raises(BadModelOutput):
            model.complete_json("Rules", "Hi", SCHEMA, AMPLE)


def test_a_cut_off_reply_is_a_reply_but_cut_off_json_is_a_failure(server, model):
    server.queue(CUT_OFF, CUT_OFF)
    assert model.reply(HELLO, AMPLE).text == "This is a sc"
    with pytest.raises(BadModelOutput, match="cut off"):
        model.complete_json("Rules", "Hi", SCHEMA, AMPLE)


@pytest.mark.parametrize("code", [400, 500])
def test_an_error_never_repeats_the_providers_words(server, model, code):
    private = "marker" + "word"
    server.queue(Status(code, f"Cannot process {private}"))
    with pytest.raises(ModelFailed) as caught:
        model.reply(HELLO, AMPLE)
    assert private not in "".join(traceback.format_exception(caught.value))


@keyed_only
def test_a_wrong_or_missing_key_names_its_variable(provider, connect):
    variable = f"{provider.upper()}_API_KEY"
    with pytest.raises(ModelUnavailable, match=variable):
        connect(key="wrong").reply(HELLO, AMPLE)
    with pytest.raises(Misconfigured, match=variable):
        connect(key=None)


def test_an_unknown_model_names_its_setting(connect):
    with pytest.raises(ModelUnavailable, match="TWOTIER_CHAT_MODEL"):
        connect("retired-1").reply(HELLO, AMPLE)


def test_the_environment_changes_neither_key_nor_address(monkeypatch, server, connect):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(name, "ambient")
    for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_API_VERSION"):
        monkeypatch.setenv(name, "ambient")
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, f"{server.url}/ambient")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "authorization: ambient\nX-Api-Key: ambient")
    for name in ("API_KEY", "ADMIN_KEY", "BASE_URL", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: ambient\nX-Api-Key: ambient")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("GOOGLE_GENAI_CLIENT_MODE", "replay")
    assert connect().reply(HELLO, AMPLE).text == REPLY
    assert "ambient" not in f"{server.requests[0].path} {server.requests[0].headers}"


@pytest.mark.parametrize("outcome", [HANG, TRICKLE])
def test_the_deadline_ends_a_call_that_the_server_never_would(server, model, outcome):
    server.queue(outcome)
    with pytest.raises(ModelUnavailable, match=r"within 0\.1 s"):
        model.reply(HELLO, 0.1)


def test_the_deadline_ends_a_stream_that_stalls(server, model):
    server.hold()
    with pytest.raises(ModelUnavailable, match="within"):
        list(model.stream(HELLO, 0.1))


def test_the_first_word_arrives_while_the_model_writes_and_any_thread_may_read_on(server, model):
    hold = server.hold()
    stream = model.stream(HELLO, AMPLE)
    assert next(stream) == "This "
    hold.release()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(list, stream).result()[-1].text == REPLY


def test_closing_a_stream_hangs_up(server, model):
    hold = server.hold()
    stream = model.stream(HELLO, AMPLE)
    next(stream)
    stream.close()
    assert hold.abandoned.wait(5)


@pytest.mark.parametrize("outcome", [BREAK_OFF, END_EARLY])
def test_a_stream_that_breaks_off_is_never_taken_for_a_reply(server, model, outcome):
    server.queue(outcome)
    stream = model.stream(HELLO, AMPLE)
    assert next(stream) == "This "
    with pytest.raises(ModelUnavailable):
        next(stream)


def test_one_connection_serves_call_after_call(provider, server, model):
    model.reply(HELLO, AMPLE)
    list(model.stream(HELLO, AMPLE))
    model.complete_json("Rules", "Hi", SCHEMA, AMPLE)
    # OpenAI's SDK hangs up at the end of a stream.
    assert len(server.connections) == (2 if provider == "openai" else 1)


def test_a_stale_connection_is_replaced_but_a_new_one_is_tried_once(server, model):
    server.queue(DROP)
    with pytest.raises(ModelUnavailable, match="connection"):
        model.reply(HELLO, AMPLE)
    model.reply(HELLO, AMPLE)
    server.queue(DROP)
    assert model.reply(HELLO, AMPLE).text == REPLY
    assert len(server.requests) == 4


def test_a_refused_connection_is_the_providers_trouble(connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ModelUnavailable):
            connect(url=f"http://127.0.0.1:{deaf.getsockname()[1]}").reply(HELLO, 2)


def test_threads_each_get_their_own_answer(server, model):
    server.chat = lambda system, messages: messages[-1]["text"]
    texts = [f"text {number}" for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda t: model.reply(Prompt("", [say("user", t)]), AMPLE).text, texts)
        assert list(replies) == texts


@pytest.mark.parametrize(
    ("region", "area"), [("us-east-1", "us"), ("eu-west-1", "eu"), ("ap-south-1", "global")]
)
def test_bedrocks_default_model_is_the_regions_inference_profile(region, area):
    settings = Settings(provider="bedrock", aws_region=region)
    assert LanguageModel(settings).name == f"{area}.anthropic.claude-haiku-5-5"


@pytest.mark.parametrize("provider", ["bedrock"])
def test_bedrock_without_credentials_points_to_the_role(monkeypatch, server):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    # The SDK keeps a session for each region, so this one is used by no other test.
    settings = Settings(
        provider="bedrock", aws_region="eu-north-1", anthropic_bedrock_base_url=server.url
    )
    with pytest.raises(ModelUnavailable, match="role"):
        LanguageModel(settings).reply(HELLO, AMPLE)
    assert server.requests == []


@pytest.mark.parametrize("provider", ["anthropic"])
def test_a_key_for_several_workspaces_works_once_one_is_named(server, connect):
    server.workspace = "wrkspc_1"
    with pytest.raises(ModelUnavailable, match="ANTHROPIC_WORKSPACE_ID"):
        connect().reply(HELLO, AMPLE)
    assert connect(anthropic_workspace_id="wrkspc_1").reply(HELLO, AMPLE).text == REPLY


@pytest.mark.parametrize("provider", ["bedrock"])
def test_what_bedrock_wants_before_a_first_use_is_named(server, model):
    server.queue(
        Status(404, "Model use case details have not been submitted for this account."),
        Status(403, "The role is not authorized to perform the required AWS Marketplace actions"),
        Status(400, "Cannot process: I sell on a marketplace"),
    )
    for fix in ("use case form", "aws-marketplace:Subscribe", "does not accept this input"):
        with pytest.raises(ModelFailed, match=fix):
            model.reply(HELLO, AMPLE)
