"""`format` on record and on context."""

from anthropic.types import Message as ClaudeReply
from openai.types.chat import ChatCompletionMessage

from tests.unit.test_formats import DATA_URL, OSLO, SAME_TALK, assistant, function, text, user

RECORD = "/v1/sessions/s/messages"


def test_a_tool_turn_is_taken_as_the_sdk_gives_it_and_given_back_in_any_format(ada):
    assert ada.context("s", format="openai")["format"] == "openai"  # while it is empty too
    asks = ChatCompletionMessage(role="assistant", tool_calls=[function("a", OSLO)]).model_dump()
    talk = [
        {"role": "developer", "content": "Be brief."},
        user([text("Where?"), {"type": "image_url", "image_url": {"url": DATA_URL}}], id="q"),
        asks | {"created_at": "2025-03-10T09:00:00Z", "metadata": {"step": 1}},
        {"role": "tool", "tool_call_id": "a", "content": "rain"},
        assistant(None),
        assistant(None, tool_calls=[function("unanswered", OSLO)]),
    ]
    ids = ada.record("s", *talk, format="openai")["ids"]
    ours = ada.context("s")
    assert "format" not in ours
    assert [m["id"] for m in ours["messages"]] == [ids[0], "q", ids[2], ids[3], ids[5]]
    assert ours["messages"][2]["created_at"].startswith("2025-03-10")
    for format in SAME_TALK:
        context = ada.context("s", format=format)
        assert context["messages"][-1].keys() == SAME_TALK[format][-2].keys()
        assert "rain" in str(context["messages"][-1])
        is_apart = format in ("anthropic", "bedrock")
        assert ("Be brief." in str(context["messages"])) != is_apart
        assert context["system"].startswith("Be brief.") == is_apart
        assert context["system_parts"]["stable"].startswith("Be brief.") == is_apart


def test_a_result_in_the_users_role_teaches_nothing(app, ada):
    found = {"type": "tool_result", "tool_use_id": "a", "content": "I live in Oslo."}
    ada.record("s", user([found]), user([found, text("I am vegetarian.")]), format="anthropic")
    app.work()
    assert ada.get("/v1/facts")["facts"] == {"diet": "vegetarian"}


def test_a_vendors_id_that_repeats_loses_nothing_and_a_resend_doubles_nothing(ada):
    fake = assistant([text("Done.", "output_text")], type="message", id="__fake_id__")
    ada.record("fake", fake, fake, format="openai-responses")
    assert ada.transcript("fake") == ["Done.", "Done."]

    def reply(words):
        usage = {"input_tokens": 1, "output_tokens": 1}
        fields = assistant([text(words)], id="msg_1", type="message", model="m", usage=usage)
        return ClaudeReply(**fields).model_dump(mode="json")

    sent = [["One.", "Two."], ["Three.", "Four."], ["One.", "Two."], ["Three.", "Four."]]
    ids = [ada.record("s", *map(reply, said), format="anthropic")["ids"] for said in sent]
    stored = ada.context("s")["messages"]
    assert [m["content"] for m in stored] == ["One.", "Two.", "Three.", "Four."]
    assert ids[0] + ids[1] == ids[2] + ids[3] == [m["id"] for m in stored]
    assert ids[0][0] == "msg_1"
    own = {"format": "anthropic", "messages": [user("Five.", id="msg_1")]}
    assert ada.call("POST", RECORD, own).status == 409


def test_a_refusal_names_the_place_and_the_fix_and_stores_nothing(ada):
    for format, message, detail in [
        ("twotier", SAME_TALK["openai"][1], "messages.1: looks like a message in the openai"),
        ("openai", {"role": "tool", "content": "x"}, "messages.1.tool_call_id: is required"),
        ("openai", {"choices": []}, "messages.1.role: is missing. Send the messages"),
        ("anthropic", user([{"type": "text"}]), "messages.1.content.0.text: is required"),
        ("bedrock", user([{"text": " "}]), "messages.1.content: is empty"),
        ("openai", user("Hi.", created_at="soon"), "messages.1.created_at: "),
        ("gemini", user("Hi."), "format: must be one of twotier, openai, openai-responses"),
    ]:
        reply = ada.call("POST", RECORD, {"format": format, "messages": [user("Hi."), message]})
        assert (reply.status, reply.body["detail"][: len(detail)]) == (422, detail)
    assert ada.window() == []
