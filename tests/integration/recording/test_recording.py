"""An acknowledged message is never lost, and a repeated request never doubles one."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from twotier.core.recording.recorder import new_turn
from twotier.models.basics import Caller
from twotier.models.messages import NewMessage


def message(id, text=None, role="user", **more):
    return {"id": id, "role": role, "content": text or f"text of {id}", **more}


def test_resent_history_doubles_nothing(ada):
    ada.record("s", message("m1"), message("m2"))
    reply = ada.record("s", message("m1"), message("m2"), message("m3"))

    assert reply == {"ids": ["m1", "m2", "m3"], "degraded": []}
    assert ada.transcript() == ada.window() == ["text of m1", "text of m2", "text of m3"]


def test_messages_without_ids_are_all_kept(ada):
    assert len(set(ada.record("s", "yes", "yes")["ids"])) == 2
    assert ada.transcript() == ["yes", "yes"]


def test_a_known_id_with_other_content_is_a_conflict_and_writes_nothing(ada):
    ada.record("s", message("m1"))
    body = {"messages": [message("m2"), message("m1", "changed")]}

    reply = ada.call("POST", "/v1/sessions/s/messages", body)

    assert reply.status == 409
    assert "m1" in reply.body["detail"]
    assert ada.transcript() == ["text of m1"]


def test_a_deleted_message_is_skipped_when_resent_but_its_id_can_be_edited(ada):
    ada.record("s", message("m1", "first"))
    ada.delete("/v1/sessions/s/messages/m1")

    ada.record("s", message("m1", "first"))
    assert ada.transcript() == []
    ada.record("s", message("m1", "second"))
    ada.record("s", message("m1", "first"))
    assert ada.transcript() == ["second"]


def test_parts_speaker_and_offset_come_back_as_they_were_sent(ada):
    parts = [
        {"type": "text", "text": "Look"},
        {"type": "tool_call", "id": "c1", "name": "f", "input": {"n": 2**60, "empty": []}},
    ]
    sent = message("m1", parts, "assistant", name="Bo", created_at="2024-03-10T23:30:00-08:00")
    ada.record("s", sent)

    [listed] = ada.get("/v1/sessions/s/messages")["messages"]
    assert listed == sent | {"metadata": {}, "extraction": listed["extraction"]}
    assert ada.context("s")["messages"] == [sent]


def test_a_time_in_the_future_is_capped_at_receipt(ada):
    ada.say("hello", created_at="2999-01-01T00:00:00+02:00")
    [stored] = ada.get("/v1/sessions/s/messages")["messages"]
    assert stored["created_at"] < "2999"
    assert stored["created_at"].endswith("+02:00")


def test_a_session_starts_with_its_earliest_message_and_is_active_from_receipt(ada):
    def started_after(*years):
        said = [message(f"m{year}", created_at=f"{year}-01-01T02:00:00+02:00") for year in years]
        ada.record("s", *said)
        [session] = ada.get("/v1/sessions")["sessions"]
        assert session["active_at"] > "2025"
        return datetime.fromisoformat(session["started_at"])

    assert started_after(2022, 2021) == started_after(2023) == datetime(2021, 1, 1, tzinfo=UTC)
    assert started_after(2020) == datetime(2020, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("empty", ["", " \n", [], [{"type": "text", "text": ""}]])
def test_an_empty_reply_gets_its_id_and_does_not_cost_its_question(ada, empty):
    reply = {"id": "r", "role": "assistant", "content": empty}

    assert ada.record("s", message("q", "Hello?"), reply)["ids"] == ["q", "r"]
    assert ada.record("s", reply) == {"ids": ["r"], "degraded": []}
    assert ada.transcript() == ada.window() == ["Hello?"]

    ada.record("s", reply | {"content": "Hello."})
    assert ada.window() == ["Hello?", "Hello."]
    refused = ada.call("POST", "/v1/sessions/s/messages", {"messages": [reply | {"role": "user"}]})
    assert (refused.status, "content: is empty" in refused.body["detail"]) == (422, True)


def test_a_blank_text_part_is_left_out_of_the_window(ada):
    call = {"type": "tool_call", "id": "c1", "name": "f", "input": {}}
    ada.record("s", "Hello?", message("r", [{"type": "text", "text": "\n"}, call], "assistant"))

    assert ada.window() == ["Hello?", [call]]


def test_concurrent_writers_leave_the_window_equal_to_the_transcript(app, ada):
    def write(n):
        messages = [NewMessage(id=f"m{n // 2}", role="user", content=f"number {n // 2}")]
        return app.services.recorder.record(new_turn(Caller(ada.key, True), "s", messages))

    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(write, range(60)))

    transcript = ada.transcript()
    assert sorted(transcript) == sorted(f"number {n}" for n in range(30))
    held = app.services.cache.read(ada.key, "s").window
    assert [m.content for m in held.messages] == transcript[-20:]


def test_transcript_only_messages_are_searchable_but_never_reach_the_extractor(app, ada):
    ada.record("s", "I live in Tromsø.", keep="transcript")
    app.work()

    assert ada.facts() == {}
    assert [hit["text"] for hit in ada.recall("Tromsø")] == ["I live in Tromsø."]


@pytest.mark.parametrize("limit", [1, 2, 5, 200])
def test_pages_cover_each_item_once_in_order(ada, limit):
    for session in "abcde":
        ada.record(session, *(f"{session}{n}" for n in range(5)))
    ada.post("/v1/memories", memories=[{"text": f"memory {n}"} for n in range(5)])

    def walk(path, items, field):
        found, query = [], f"limit={limit}"
        while query:
            page = ada.get(f"{path}?{query}")
            assert 0 < len(page[items]) <= limit
            found += [item[field] for item in page[items]]
            query = page["next_cursor"] and f"limit={limit}&cursor={page['next_cursor']}"
        return found

    assert walk("/v1/sessions", "sessions", "id") == list("edcba")
    assert walk("/v1/sessions/c/messages", "messages", "content") == [f"c{n}" for n in range(5)]
    assert walk("/v1/memories", "memories", "text") == [f"memory {n}" for n in range(4, -1, -1)]


def test_a_page_of_large_messages_stays_under_two_megabytes(ada):
    for _ in range(6):
        ada.say("😀" * 100_000, role="system")

    page = ada.get("/v1/sessions/s/messages")

    assert len(page["messages"]) == 3
    assert page["next_cursor"]


def test_a_user_never_seen_is_empty(ada):
    assert set(ada.me().values()) == {0}
    assert (ada.facts(), ada.memories(), ada.transcript(), ada.recall("x")) == ({}, [], [], [])
    assert ada.context("s", "anything")["system"] == ""
    assert ada.app.redis_keys(ada) == []
