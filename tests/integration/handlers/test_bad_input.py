"""Bad input gets a problem that names the field, and nothing is half-written."""

import pytest

MESSAGES = "/v1/sessions/s/messages"
GOOD = {"role": "user", "content": "fine"}


def with_message(**fields):
    return {"messages": [GOOD, GOOD | fields]}


@pytest.mark.parametrize(
    ("method", "target", "body", "status", "named"),
    [
        ("POST", MESSAGES, "{", 400, "line 1, column 2"),
        ("POST", MESSAGES, '{"messages": NaN}', 400, "not finite"),
        ("POST", MESSAGES, '{"messages": 1e999}', 400, "not finite"),
        ("POST", MESSAGES, None, 422, "body: is required"),
        ("POST", MESSAGES, [GOOD], 422, "must be a JSON object"),
        ("POST", MESSAGES, {"messages": []}, 422, "messages:"),
        ("POST", MESSAGES, {"messages": [GOOD], "user_id": "x"}, 422, "user_id: is not a known"),
        ("POST", MESSAGES, with_message(role="robot"), 422, "messages.1.role"),
        ("POST", MESSAGES, with_message(content=" \0 "), 422, "messages.1.content: is empty"),
        ("POST", MESSAGES, with_message(content=7), 422, "messages.1.content:"),
        ("POST", MESSAGES, with_message(content=[{"type": "x"}]), 422, "content.0: needs a `type`"),
        ("POST", MESSAGES, with_message(id=".a"), 422, "messages.1.id: must be 1 to 255"),
        ("POST", MESSAGES, with_message(created_at="2024-01-01T10:00"), 422, "UTC offset"),
        ("POST", MESSAGES, with_message(created_at="0001-01-01T00:00:00+14:00"), 422, "year"),
        ("POST", MESSAGES, with_message(content="x" * 100_001), 413, "messages.1.content"),
        ("POST", MESSAGES, {"messages": [GOOD] * 201}, 413, "messages:"),
        ("POST", MESSAGES, "[" * 33 + "]" * 33, 422, "32 deep"),
        ("POST", MESSAGES, "[" * 100_000, 422, "32 deep"),
        ("POST", MESSAGES, " " * 5_300_000, 413, "5 MB"),
        ("POST", "/v1/sessions/a%2Fb/messages", with_message(), 422, "session_id: must be"),
        ("POST", "/v1/sessions/%E9/messages", with_message(), 422, "session_id: must be"),
        ("POST", "/v1/chat", {"session_id": "s", "message": "  "}, 422, "message: is blank"),
        ("POST", "/v1/context", {"timezone": "Mars/Base"}, 422, "timezone: is not an IANA"),
        ("POST", "/v1/context", {"timezone": "../../etc"}, 422, "timezone: is not an IANA"),
        ("POST", "/v1/recall", {"query": "x", "top_k": 101}, 422, "top_k:"),
        ("POST", "/v1/memories", {"memories": [{"text": "a"}, {}]}, 422, "memories.1.text"),
        ("POST", "/v1/import", {"version": 2, "records": []}, 422, "upgrade"),
        ("PUT", "/v1/facts/k", {"value": "x" * 1001}, 413, "value:"),
        ("PUT", "/v1/sessions/s/state", {"state": {"k": "x" * 20_000}}, 413, "state:"),
        ("GET", "/v1/memories?limit=201", None, 422, "limit:"),
        ("GET", "/v1/sessions?cursor=nonsense", None, 422, "cursor:"),
        ("GET", "/v1/export?cursor=nonsense", None, 422, "cursor:"),
        ("GET", "/v1/nothing", None, 404, "no such route"),
        ("PUT", "/v1/me", None, 405, "GET, DELETE"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_problem_names_the_cause(ada, method, target, body, status, named):
    reply = ada.call(method, target, body)

    assert (reply.status, reply.body["status"]) == (status, status)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert named in reply.body["detail"]
    assert set(ada.me().values()) == {0}


def test_characters_that_postgres_refuses_are_cleaned_everywhere(app, ada):
    call = {"type": "tool_call", "id": "c", "name": "f", "input": {"k\0": ["\ud83d"]}}
    ada.record("s", "I like hi \ud83d\0", {"role": "assistant", "content": [call]})
    ada.ok("PUT", "/v1/facts/k", {"value": "a\0b"})
    ada.ok("PUT", "/v1/sessions/s/state", {"state": {"\0k": "\udc00"}})
    app.work()

    assert ada.transcript() == ["I like hi \ufffd", [call | {"input": {"k": ["\ufffd"]}}]]
    assert ada.facts() == {"k": "ab"}
    assert ada.context("s", "hi \ud83d")["state"] == {"k": "\ufffd"}
    assert (ada.me()["pending"], ada.me()["failed"]) == (0, 0)


def test_a_path_id_means_the_same_percent_encoded_or_not(ada):
    ada.say("hello", session="a%3Ab")
    assert ada.transcript("a:b") == ["hello"]


def test_the_fact_limit_refuses_new_keys_only(ada):
    facts = [
        {"type": "fact", "key": f"k{n}", "value": "v", "statements": [{"said_at": 1, "seq": 1}]}
        for n in range(200)
    ]
    ada.post("/v1/import", version=1, records=facts)

    assert ada.call("PUT", "/v1/facts/more", {"value": "v"}).status == 413
    assert ada.call("PUT", "/v1/facts/k0", {"value": "changed"}).status == 200
