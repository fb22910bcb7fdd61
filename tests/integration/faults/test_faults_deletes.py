"""A delete treats a turn that is still in the queue as it would treat a stored one."""

import pytest

from tests.support.faults import REFUSE
from tests.support.rig import mirrored


def said(text, role="user"):
    return {"id": text, "role": role, "content": text}


@pytest.fixture
def ride(faults, eve):
    def ride(*messages):
        with faults.postgres.failing(REFUSE):
            assert "store" in eve.record("s", *messages)["degraded"]

    return ride


@pytest.mark.parametrize("target", ["", "/messages/zebu", "/messages/zebu?and_later=true"])
def test_a_deleted_riding_message_is_neither_stored_nor_resent(rig, faults, eve, ride, target):
    ride(said("zebu"))
    assert faults.traces_of("zebu") == {"redis window"}
    eve.delete(f"/v1/sessions/s{target}")
    assert not faults.traces_of("zebu")
    rig.finish_work()
    eve.record("s", said("zebu"))
    assert not faults.traces_of("zebu")


def test_an_edit_that_rides_behind_the_message_it_replaces_is_kept(rig, eve, ride):
    ride(said("a"))
    eve.delete("/v1/sessions/s/messages/a?and_later=true")
    ride(said("a") | {"content": "edited"})
    rig.finish_work()
    assert eve.transcript() == ["edited"]


def test_and_later_spares_an_earlier_turn_that_still_rides(rig, eve, ride):
    ride(said("a"))
    eve.record("s", said("b"))
    ride(said("c"))
    eve.delete("/v1/sessions/s/messages/b?and_later=true")
    rig.finish_work()
    assert eve.transcript() == ["a"]


def test_and_later_from_a_riding_message_takes_all_that_followed_it(rig, faults, eve, ride):
    ride(said("a"), said("b"), said("c"))
    ride(said("d"))
    riding = rig.receive()
    eve.record("s", said("zebu"), said("rules", "system"))
    rig.catch_up()
    eve.delete("/v1/sessions/s/messages/b?and_later=true")
    eve.record("s", said("e"))
    assert rig.deliver(riding) == []
    rig.finish_work()
    assert eve.transcript() == mirrored(faults, eve.key)[0] == ["a", "e"]
    assert not faults.traces_of("zebu")


def test_a_finished_reply_outlives_its_deleted_question_but_is_never_summarised(rig, faults, eve):
    with faults.postgres.failing(REFUSE):
        eve.post("/v1/chat", session_id="s", message="zebu", message_id="q")
    eve.delete("/v1/sessions/s/messages/q")
    rig.finish_work()
    eve.record("s", *"abcde")
    rig.finish_work()
    assert eve.transcript() == ["You said: zebu", *"abcde"]
    assert eve.context("s")["summary"] == "a"


def test_a_delete_that_s3_missed_is_named_and_finished_by_the_worker(rig, faults, eve):
    eve.record("s", said("zebu"), said("kept"))
    rig.catch_up()
    with faults.s3.failing(500):
        assert eve.delete("/v1/sessions/s/messages/zebu")["degraded"] == ["archive"]
    assert faults.traces_of("zebu") == {"s3"}
    rig.finish_work()
    assert not faults.traces_of("zebu")
    assert "s3" in faults.traces_of("kept")
