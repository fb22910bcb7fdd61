"""Gemini or Claude is down."""

import pytest

from tests.support.faults import DROP_REPLY, HANG, OUTAGES, REFUSE

ASKED = {"session_id": "s", "message": "I keep bees", "message_id": "q"}


def vectors(faults):
    return faults.sql("SELECT count(*) FROM twotier.vectors")[0].count


@pytest.mark.parametrize("fault", [*OUTAGES, DROP_REPLY])
def test_without_gemini_keywords_recall_and_the_chat_answers(rig, faults, eve, fault):
    eve.say("My bees live in Porto", "old")
    eve = rig.impatient(eve, "embedding") if fault == HANG else eve
    with faults.gemini.failing(fault):
        found = eve.post("/v1/recall", query="bees")
        context = eve.context("s", "bees")
        answer = eve.post("/v1/chat", **ASKED)
    assert [hit["text"] for hit in found["results"]] == ["My bees live in Porto"]
    assert "My bees live in Porto" in context["system"]
    assert answer["reply"] == "You said: I keep bees"
    assert found["degraded"] == context["degraded"] == answer["degraded"] == ["embedding"]


@pytest.mark.parametrize("fault", [REFUSE, 429, 500])
def test_without_gemini_extraction_goes_on_and_vectors_follow_later(rig, faults, eve, fault):
    eve.say("I keep bees")
    with faults.gemini.failing(fault):
        assert rig.work() == 1
    assert eve.facts() == {"latest": "I keep bees"}
    assert (vectors(faults), eve.me()["pending"]) == (0, 2)
    rig.finish_work()
    assert (vectors(faults), eve.me()["pending"]) == (2, 0)


@pytest.mark.parametrize("fault", [*OUTAGES, DROP_REPLY])
def test_without_claude_a_chat_is_a_502_that_keeps_the_question(rig, faults, eve, fault):
    asker = rig.impatient(eve, "chat") if fault == HANG else eve
    with faults.anthropic.failing(fault):
        assert asker.call("POST", "/v1/chat", ASKED).status == 502
    assert eve.transcript() == ["I keep bees"]
    eve.post("/v1/chat", **ASKED)
    assert eve.transcript() == ["I keep bees", "You said: I keep bees"]


@pytest.mark.parametrize("fault", [REFUSE, 429, 500])
def test_a_job_that_outlasts_claudes_outage_as_a_dead_letter_is_redriven(rig, faults, eve, fault):
    eve.say("I keep bees")
    with faults.anthropic.failing(fault):
        rig.work_until_dead()
    assert (eve.me()["pending"], eve.me()["failed"]) == (1, 0)
    assert rig.sweep()["redriven"] == 1
    rig.finish_work()
    assert eve.memories() == ["Said: I keep bees"]


def test_a_riding_turn_does_not_wait_for_a_model(rig, faults, eve):
    eve.say("first")
    with faults.postgres.failing(REFUSE):
        eve.say("second")
    with faults.anthropic.failing(500), faults.gemini.failing(500):
        assert rig.work()
    assert eve.transcript() == ["first", "second"]
    assert not any("second" in message["Body"] for message in rig.receive())
