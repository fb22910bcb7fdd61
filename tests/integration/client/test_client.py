"""The Python client, over HTTP, against the real handlers and stores."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.app import KEY
from tests.support.issuer import FakeIssuer
from tests.support.served_app import Canned, ServedApp
from twotier import ApiError, Client
from twotier.client import replies
from twotier.handlers.http.app import openapi_json

pytest_plugins = ["tests.support.served_fixtures"]


def said(text, **fields):
    return {"role": "user", "content": text, **fields}


def test_every_route_is_reachable_and_its_reply_is_typed(served, connect):
    client = connect(served.url, KEY)
    ada = client.user(served.user_id)
    assert client.health().status == "ok"
    [first] = ada.record("s:1", [said("I'm vegetarian and I live in Lisbon.")]).ids
    assert ada.chat("s:1", "Any ideas?", include_context=True).context.messages[0].id == first
    served.app.work()
    ada.set_state("s:1", {"step": None})
    context = ada.context("s:1", "dinner", max_tokens=900, top_k=3)
    assert (context.state, context.facts["diet"]) == ({"step": None}, "vegetarian")
    assert ada.recall("Lisbon", kinds=["message"]).results[0].sources[0].message_id == first
    assert ada.recall("Lisbon", until=datetime(2020, 1, 1, tzinfo=UTC)).results == []

    assert ada.set_fact("pet", "cat").value == "cat"
    assert ada.set_fact("diet", ["no nuts", "no fish"]).items == ["no nuts", "no fish"]
    assert ada.get_fact("diet").history[0].sources[0].message_id == first
    assert ada.preview_delete_fact("diet", erase=True).deleted.facts[0].key == "diet"
    assert ada.delete_fact("diet", erase=True).value is None
    assert ada.get_facts().facts == {"location": "Lisbon", "pet": "cat"}

    then = datetime(2024, 3, 9, tzinfo=UTC)
    tea, race = ada.remember("Likes tea.", {"text": "Ran a race.", "said_at": then}).ids
    assert ada.get_memory(race).said_at == then
    assert ada.edit_memory(tea, "Likes green tea.").replaced[0].text == "Likes tea."
    assert "Likes tea." in [memory.text for memory in ada.list_memories(history=True)]
    assert "Likes tea." not in [memory.text for memory in ada.list_memories()]
    assert [memory.id for memory in ada.list_memories(q="race")] == [race]
    assert ada.preview_delete_memory(race).deleted.memories[0].id == race
    assert ada.delete_memory(race).memories == 1

    assert [(session.id, session.messages) for session in ada.list_sessions()] == [("s:1", 3)]
    [page] = ada.export_pages()
    assert ada.import_page(page).imported == 0
    ada.record("s:1", [said("I do live in Lisbon.", id=first)], replace=True)
    served.app.work()
    edited, question, _ = ada.list_messages("s:1")
    assert (edited.text, edited.extraction.state) == ("I do live in Lisbon.", "done")
    assert ada.preview_delete_message("s:1", question.id, and_later=True).messages == 2
    assert ada.preview_delete_session("s:1").messages == 3
    assert ada.delete_message("s:1", question.id, and_later=True).messages == 2
    assert ada.delete_session("s:1").messages == 1
    assert ada.delete_agent("coach").memories == client.group(served.user_id).forget().memories == 0
    with pytest.raises(ApiError, match="TWOTIER_KEEP_USER_IDS"):
        next(client.list_users())
    client.user(f"guest-{served.user_id}").remember("Is a guest.")
    assert ada.merge(f"guest-{served.user_id}").memories == 1
    assert ada.forget().facts == 1
    assert ada.status().memories == 0

    routes = set(json.loads(openapi_json())["paths"]) - {"/v1/chat/stream", "/mcp"}
    called = {request.path.partition("?")[0] for request in served.requests}
    patterns = {route: re.sub(r"\{\w+\}", "[^/]+", route) for route in routes}
    assert [r for r, p in patterns.items() if not any(re.fullmatch(p, c) for c in called)] == []


def test_a_list_is_read_page_by_page_as_it_is_iterated(either):
    for start in (0, 150):
        either.user.record("s", [said(f"m{n}") for n in range(start, start + 150)])
    either.requests.clear()
    messages = either.user.list_messages("s")
    assert (next(messages).text, len(either.requests)) == ("m0", 1)
    assert [message.text for message in messages] == [f"m{n}" for n in range(1, 300)]


def test_users_share_one_connection_and_nothing_else(served):
    served.faults.append(Canned(200, {"facts": {}}, {"Set-Cookie": "who=ada"}))
    with Client(served.url, KEY) as client:
        client.user(served.user_id).get_facts()
        client.user(served.user_id).set_fact("name", "Ada")
        assert client.user(served.user_id + "2").get_facts().facts == {}
    assert len(served.connections) == 1
    assert [request.headers["Cookie"] for request in served.requests] == [None] * 3


def test_an_end_users_token_reaches_their_own_memory_without_the_key(make_app):
    with FakeIssuer() as issuer:
        settings = {"jwt_issuer": issuer.url, "jwt_audiences": (issuer.audience,)}
        with ServedApp(make_app, **settings) as served:
            served.user.set_fact("name", "Ada")
            token = issuer.token(served.user_id)
            assert served.client.user_with_token(token).get_facts().facts == {"name": "Ada"}
            assert KEY not in str(served.requests[-1].headers)
            listed = served.cli("facts", "--token", token, TWOTIER_USER=None, TWOTIER_API_KEY=None)
            assert listed.stdout == "name: Ada\n"


def test_a_users_timezone_dates_their_messages_and_queries(served):
    ada = served.client.user(served.user_id, timezone="Asia/Tokyo")
    message = said("Hello")
    ada.record("s", [message])
    assert next(ada.list_messages("s")).created_at.utcoffset() == timedelta(hours=9)
    assert message == said("Hello"), "the caller's own history must not be changed"
    ada.recall("yesterday")
    assert served.requests[-1].body["timezone"] == "Asia/Tokyo"


def test_half_an_emoji_is_stored_cleaned(served):
    served.user.record("s", [said("hi \ud83d")])
    assert next(served.user.list_messages("s")).text == "hi \ufffd"


@pytest.mark.parametrize("message_id", ["..", "", "a/b", None, True])
def test_an_id_cannot_turn_a_call_into_another(message_id):
    with Client("http://127.0.0.1:1", KEY, retries=0) as client, pytest.raises(ApiError) as raised:
        client.user("ada").delete_message("s", message_id)
    assert (raised.value.status, raised.value.detail[:11]) == (422, "message_id:")


@pytest.mark.parametrize("user_id", ["", " ada", "ada ", "a\nb", None, True, 1.5, b"ada"])
def test_a_user_id_that_is_most_likely_a_slip_is_refused(user_id):
    with Client("http://127.0.0.1:1", KEY) as client, pytest.raises(ApiError, match="user_id"):
        client.user(user_id)


def test_fields_and_values_from_a_later_server_are_kept(served):
    def widened(value):
        if isinstance(value, list):
            return [widened(item) for item in value]
        if not isinstance(value, dict) or not value:
            return value
        later = {"degraded": ["graph"], "kind": "entity", "role": "developer", "type": "audio"}
        known = {k: v if k == "timings_ms" else widened(v) for k, v in value.items()}
        return known | {"new": 1} | {k: v for k, v in later.items() if k in value}

    served.user.record("s", [said([{"type": "text", "text": "I keep bees."}])])
    served.rewrite = widened
    context, [hit] = served.user.context("s"), served.user.recall("bees").results
    assert (context.degraded, context.new, hit.kind) == (["graph"], 1, "entity")
    assert context.messages[0].content[0]["type"] == "audio"


def test_an_older_servers_replies_are_read(served):
    added = {"system_parts", "standing", "digests", "source_count", "ends_at"}
    added |= {"type", "pinned", "title", "digest"}

    def as_released(value):
        if isinstance(value, dict):
            return {name: as_released(item) for name, item in value.items() if name not in added}
        return [as_released(item) for item in value] if isinstance(value, list) else value

    ada = served.user
    ada.record("s", [said("I keep bees.")])
    ada.remember("Plays the oboe.")
    served.rewrite = as_released
    context, [memory], [session] = (
        ada.context("t", "bees"),
        ada.list_memories(),
        ada.list_sessions(),
    )

    assert "bees" in context.system
    assert context.add_to("", [said("Hi")]) == (context.system, [said("Hi")])
    assert (context.standing, context.digests, context.recalled[0].source_count) == ([], [], 1)
    assert (memory.type, memory.pinned, session.title, session.digest) == (
        "note",
        False,
        None,
        None,
    )
    assert set(served.requests[2].body) == {"session_id", "query"}, "it would refuse a new field"


def test_every_field_of_a_reply_is_typed():
    schemas = json.loads(openapi_json())["components"]["schemas"]
    untyped = {
        f"{name}.{field}"
        for name in schemas.keys() & vars(replies).keys()
        for field in schemas[name]["properties"].keys() - getattr(replies, name).model_fields.keys()
    }
    assert untyped == set()


def test_a_memory_is_typed_and_pinned_when_it_is_added_or_later(served):
    ada = served.user
    [wish] = ada.remember({"text": "Answer in metric.", "type": "instruction", "pinned": True}).ids
    unpinned = ada.edit_memory(wish, pinned=False)
    assert (unpinned.type, unpinned.pinned) == ("instruction", False)
    assert ada.edit_memory(unpinned.id, type="note").type == "note"


def test_a_context_and_a_chat_recall_only_what_is_asked_for(served):
    ada = served.user
    ada.remember("Plays the oboe.")
    assert ada.context("s", "oboe", kinds=["memory"]).recalled[0].text == "Plays the oboe."
    assert ada.context("s", "oboe", kinds=["message"]).recalled == []
    assert ada.context("s", "oboe", top_k=0).recalled == []
    assert ada.chat("s", "My oboe?", kinds=["message"]).recalled == []


def test_waiting_ends_when_the_worker_is_done_or_says_what_is_left(either):
    either.user.record("s", [said("I live in Lisbon.")])
    with pytest.raises(TimeoutError, match="1 still pending"):
        either.user.wait_until_processed(0.05)
    either.faults.append(Canned(200, either.user.status().model_dump()))
    either.app.work()
    assert either.user.wait_until_processed().facts == 1


def test_the_client_loads_only_when_asked_needs_no_server_sdk_and_writes_nothing(served, tmp_path):
    program = f"""
import sys
before = set(sys.modules)
import twotier
assert set(sys.modules) - before == {{"twotier"}}

absent = "anthropic aws_lambda_powertools boto3 botocore google httpx2 jwt psycopg upstash_redis"
sys.modules.update(dict.fromkeys([*absent.split(), "rich"]))
from twotier.cli.main import main
main(["--help"], standalone_mode=False)
assert not {{"httpx", "pydantic"}} & set(sys.modules)

assert twotier.Client({served.url!r}, {KEY!r}).user("nobody").status().messages == 0
import twotier.cli.importing.job
"""
    home = {"HOME": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=home, check=True)
    assert list(tmp_path.iterdir()) == []
