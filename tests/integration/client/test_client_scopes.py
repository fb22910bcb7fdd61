"""Agents, groups, metadata, wide ids and message formats, through the Python clients."""

import copy
import json
import uuid

import pytest
from anthropic.lib.tools import ToolError
from anthropic.types import Message, TextBlock

from tests.support.app import KEY
from tests.support.served_app import DROP_REPLY
from twotier import ApiError

pytest_plugins = ["tests.support.served_fixtures"]

APOLLO, GEMINI = {"project": "apollo"}, {"project": "gemini"}


def said(text, **fields):
    return {"role": "user", "content": text, **fields}


def texts(items):
    return {item.text for item in items}


def test_a_handles_scope_is_the_default_and_a_call_can_change_it(served):
    client, team = served.client, f"équipe {uuid.uuid4()}"
    wanted = dict(APOLLO)
    coach = client.user(
        served.user_id, agent="coach", groups=[team], filter=wanted, metadata=wanted
    )
    wanted.clear()
    coach.remember(
        "Runs on Mondays.", {"text": "Runs uphill.", "metadata": GEMINI}, metadata={"n": 1}
    )
    coach.remember("Runs a bakery.", agent="chef")
    coach.record("s", [said("I like runs.")], metadata={"n": 2})
    group = client.group(team, author=served.user_id, metadata=APOLLO)
    group.remember("The team runs a relay.")
    group.set_fact("plan", "gold")

    ours = {"Runs on Mondays.", "I like runs."}
    hits = coach.recall("runs").results
    assert {h.text: h.group for h in hits} == dict.fromkeys(ours) | {"The team runs a relay.": team}
    assert texts(coach.recall("runs", groups=[], filter={}).results) == {*ours, "Runs uphill."}
    assert texts(coach.recall("runs", groups=[], agent="chef").results) == {"Runs a bakery."}
    assert coach.context("t", "runs").group_facts == {team: {"plan": "gold"}}
    [memory], [session] = coach.list_memories(), coach.list_sessions()
    assert (memory.agent, memory.metadata) == ("coach", APOLLO | {"n": 1})
    assert (session.agent, session.metadata) == ("coach", APOLLO | {"n": 2})
    assert list(coach.list_sessions(filter=GEMINI)) == []
    assert list(coach.list_messages("s", filter=GEMINI)) == []
    assert "bakery" not in json.dumps(list(coach.export_pages()))

    assert "The team runs a relay." in texts(coach.chat("c", "Who runs a relay?").recalled)
    assert (coach.get_session("c").agent, coach.get_session("c").metadata) == ("coach", APOLLO)
    [shared] = client.user(served.user_id, agent="*").remember("Likes tea.").ids
    assert served.user.get_memory(shared).agent is None

    assert group.forget().memories == 1
    assert coach.delete_agent("coach").sessions == 2
    assert texts(served.user.list_memories()) == {"Runs a bakery.", "Likes tea."}


def test_a_slip_in_a_scope_is_an_error_and_not_a_wider_call(served):
    with pytest.raises(TypeError, match="'agnet'"):
        served.client.user("ada", agnet="coach")
    with pytest.raises(TypeError, match="'filters'"):
        served.user.list_memories(filters=APOLLO)
    with pytest.raises(ApiError, match=r"groups: must be a list of ids, such as \['acme'\]"):
        served.user.recall("runs", groups="acme")
    with pytest.raises(ApiError, match=r"group_id: .* not None"):
        served.client.group(None)
    with pytest.raises(ApiError, match="agent: must be"):
        served.user.list_memories(agent="")
    assert served.requests == []


def test_a_session_is_titled_read_from_its_end_or_kept_incognito(served):
    ada = served.user
    ada.record("s", [said("One"), said("Two")], metadata=APOLLO)
    assert ada.update_session("s", title="Counting").metadata == APOLLO
    assert ada.update_session("s", metadata={}).title == "Counting"
    assert ada.update_session("s", title=None).title is None
    assert [message.text for message in ada.list_messages("s", order="desc")] == ["Two", "One"]
    with pytest.raises(ApiError, match="409"):
        ada.record("s", [said("Three")], requires="gone")
    ada.chat("secret", "I keep bees.", keep="window")
    assert ada.context("secret").messages[0].text == "I keep bees."
    assert "I keep bees." not in texts(ada.recall("bees").results)


def test_ids_of_any_script_numbers_and_uuids_keep_their_meaning(served):
    client, unique = served.client, uuid.uuid4()
    people = [unique, unique.int, f"José {unique}", f"Jos%C3%A9 {unique}", f"100% é {unique}"]
    for person in people:
        client.user(person).set_fact("name", str(person))
    assert [client.user(str(p)).get_facts().facts["name"] for p in people] == list(map(str, people))

    sessions = [
        "whatsapp:+15550100",
        "19:abc@thread.v2",
        "a?b#c",
        "a%20b",
        "a b",
        "会話",
        7,
        unique,
    ]
    for session in sessions:
        assert served.user.record(session, [said(str(session), id=0)]).ids == ["0"]
        assert served.user.context(session).messages[0].text == str(session)
    assert {session.id for session in served.user.list_sessions()} == set(map(str, sessions))
    assert [served.user.delete_message(session, 0).messages for session in sessions] == [1] * 8


def test_a_vendors_objects_are_recorded_once_unchanged_and_come_back_as_its_dicts(served):
    call = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": None}}
    usage = {"input_tokens": 1, "output_tokens": 1}
    reply = Message(
        id="msg_1", type="message", role="assistant", model="m", content=[call], usage=usage
    )
    result = said([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "Rain"}])
    last = {"role": "assistant", "content": [TextBlock(type="text", text="Take a coat.")]}
    messages = [said("Weather?"), reply, result, last]
    before = copy.deepcopy(messages)
    ada = served.client.user(served.user_id, timezone="Asia/Tokyo")

    assert ada.context("s", format="anthropic").messages == []
    served.faults.append(DROP_REPLY)
    assert ada.record("s", messages, format="anthropic").ids[1] == "msg_1"
    ada.record("s", [reply], format="anthropic")
    assert (messages, ada.status().messages) == (before, 4)
    window = ada.context("s", format="anthropic").messages
    assert [set(message) for message in window] == [{"role", "content"}] * 4
    assert window[1]["content"] == [call]
    with pytest.raises(ApiError, match="messages: give a list"):
        ada.record("s", reply, format="anthropic")


def test_a_placeholder_is_not_taken_for_an_id_and_a_files_bytes_stay_home(served):
    items = [said(text, id="__fake_id__") for text in ("One", "Two")]
    served.faults.append(DROP_REPLY)
    served.user.record("s", items, format="openai-responses")
    image = {"image": {"format": "png", "source": {"bytes": b"\x89PNG" * 1000}}}
    served.user.record("s", [said([{"text": "Three"}, image])], format="bedrock")
    assert len(json.dumps(served.requests[-1].body)) < 500
    assert [m.text for m in served.user.list_messages("s")] == ["One", "Two", "Three"]
    photo = {"type": "base64", "media_type": "image/png", "data": "QUJD" * 1000}
    for format, part in {
        "anthropic": {"type": "image", "source": photo},
        "openai": {"type": "image_url", "image_url": f"data:image/png;base64,{photo['data']}"},
    }.items():
        served.user.record(format, [said([part])], format=format)
        assert len(json.dumps(served.requests[-1].body)) < 500
        assert next(served.user.list_messages(format)).content[0]["media_type"] == "image/png"


def test_a_models_tools_keep_to_their_handles_scope(served, connect):
    client, team = served.client, f"team-{uuid.uuid4()}"
    ada = served.user
    outside = [
        *ada.remember("Runs a bakery.", agent="chef", metadata=APOLLO).ids,
        *ada.remember("Runs uphill.", agent="coach", metadata=GEMINI).ids,
        *client.group(team).remember("The team runs a relay.", metadata=APOLLO).ids,
    ]
    # Said in two projects, so it is in the scope of each.
    [inside] = ada.remember("Runs on Mondays.", agent="coach", metadata=APOLLO).ids
    ada.remember("Runs on Mondays.", agent="coach", metadata=GEMINI)
    scope = {"agent": "coach", "groups": [team], "filter": APOLLO, "metadata": APOLLO}
    tools = connect(served.url, KEY).user(served.user_id, **scope).anthropic_tools()
    recall, remember, forget = (connect.wrap(tool).call for tool in tools)

    found = json.loads(recall({"query": "runs"}))["results"]
    assert {(n["text"], n.get("id"), n.get("group")) for n in found} == {
        ("Runs on Mondays.", inside, None),
        ("The team runs a relay.", None, team),
    }
    for wider in ({"agent": "*"}, {"groups": ["other"]}, {"filter": {}}):
        with pytest.raises(ValueError, match="Invalid arguments"):
            recall({"query": "runs"} | wider)
    for memory_id in outside:
        with pytest.raises(ToolError, match="no memory with that id"):
            forget({"id": memory_id})
    forget({"id": inside})
    saved = ada.get_memory(json.loads(remember({"text": "Swims."}))["id"])
    assert (saved.agent, saved.metadata) == ("coach", APOLLO)
    assert texts(ada.list_memories()) == {"Runs a bakery.", "Runs uphill.", "Swims."}
    assert client.group(team).status().memories == 1
    with pytest.raises(ToolError):
        ada.anthropic_tools()[2].call({"id": outside[0]})
