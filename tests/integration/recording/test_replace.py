"""`"replace": true` edits a message in its place, also from the queue."""

import pytest

from tests.support.faults import REFUSE
from tests.support.rig import mirrored

PARIS, ROME = "I live in Paris.", "I live in Rome."


def said(text, id="m", role="user", **more):
    return {"id": id, "role": role, "content": text, **more}


def edit(user, text, id="m", **more):
    return user.record("s", said(text, id, **more), replace=True)


def listed(user):
    return user.get("/v1/sessions/s/messages")["messages"]


def test_an_edit_keeps_its_place_and_what_the_old_text_taught_goes(app, ada):
    ada.record("s", said(PARIS), said("Noted.", "r", "assistant"), said("Thanks", "n"))
    app.work()
    before = listed(ada)[0]["created_at"]
    turns = "SELECT turn FROM twotier.passages JOIN twotier.users u ON u.id = user_id"
    turns += " WHERE key = %s AND message_id IS NOT NULL ORDER BY turn"

    assert edit(ada, ROME) == {"ids": ["m"], "degraded": []}

    assert ada.window() == ada.transcript() == [ROME, "Noted.", "Thanks"]
    assert (ada.facts(), ada.me()["messages"], listed(ada)[0]["created_at"]) == ({}, 3, before)
    assert app.sql(turns, [ada.key]) == [(1,), (3,)]  # the reply is withdrawn
    edit(ada, "Rome it is.", "r", role="assistant")
    assert app.sql(turns, [ada.key]) == [(1,), (2,), (3,)]
    app.work()
    assert ada.facts() == {"location": "Rome"}
    assert "Paris" not in str([ada.get("/v1/export"), ada.context("other", "Paris")])


def test_an_edit_outranks_a_later_message_only_if_it_gives_a_later_time(app, ada):
    ada.record("s", said(PARIS, created_at="2024-01-01T00:00:00Z"))
    ada.record("s", said("I live in Oslo.", "n", created_at="2024-02-01T00:00:00Z"))
    edit(ada, ROME)
    app.work()
    assert ada.facts() == {"location": "Oslo"}
    edit(ada, PARIS, created_at="2024-03-01T00:00:00Z")
    app.work()
    assert ada.facts() == {"location": "Paris"}


def test_there_and_back_is_stored_and_a_resend_brings_nothing_back(app, ada):
    for text in (PARIS, ROME, PARIS):
        edit(ada, text)
        app.work()
    ada.record("s", said(ROME))
    assert (ada.transcript(), ada.facts()) == ([PARIS], {"location": "Paris"})
    ada.delete("/v1/sessions/s/messages/m")
    ada.record("s", said(PARIS))
    assert ada.transcript() == []
    edit(ada, PARIS)
    assert ada.transcript() == ada.window() == [PARIS]


@pytest.mark.parametrize(
    "text", ["I am allergic to shellfish.", "Well, I am allergic to shellfish."]
)
def test_an_edit_does_not_undo_the_delete_of_what_the_message_taught(app, ada, text):
    edit(ada, "I am allergic to shellfish.")
    app.work()
    for memory in ada.get("/v1/memories")["memories"]:
        ada.delete(f"/v1/memories/{memory['id']}")
    edit(ada, text)
    app.work()
    assert ada.transcript() == [text]
    assert ada.memories() == ada.recall("shellfish") == []
    assert listed(ada)[0]["extraction"]["withdrawn"]


@pytest.mark.parametrize("messages", [[said("a", "rules")], [said("a"), said("b")]])
def test_a_refused_edit_changes_nothing(ada, messages):
    ada.record("s", said("Be kind.", "rules", "system"), said(PARIS))
    reply = ada.call("POST", "/v1/sessions/s/messages", {"messages": messages, "replace": True})
    assert reply.status == 409
    assert ada.transcript() == ["Be kind.", PARIS]


@pytest.fixture
def ride(faults, eve):
    def ride(text, replace=True):
        with faults.postgres.failing(REFUSE):
            assert "store" in eve.record("s", said(text), replace=replace)["degraded"]

    return ride


def test_edits_that_ride_in_the_queue_hold_in_order_however_often_they_come(rig, faults, eve, ride):
    eve.record("s", said(PARIS), said("Thanks", "n"))
    rig.finish_work()
    ride(ROME)
    with faults.postgres.failing(REFUSE):
        assert eve.window() == [ROME, "Thanks"]
    ride(PARIS)
    ride("I live in Oslo.")
    riding = rig.receive()
    for jobs in (riding, riding[:1]):
        assert rig.deliver(jobs) == []
        rig.finish_work()
        assert eve.transcript() == mirrored(faults, eve.key)[0] == ["I live in Oslo.", "Thanks"]
    assert not faults.traces_of("Paris") | faults.traces_of("Rome")


@pytest.mark.parametrize(
    ("target", "left"),
    [
        ("/v1/sessions/s/messages/m", ["Thanks"]),
        ("/v1/sessions/s/messages/n?and_later=true", [ROME]),
        ("/v1/sessions/s", []),
        ("/v1/me", []),
    ],
)
def test_a_riding_edit_meets_the_deletes_made_since(rig, eve, ride, target, left):
    eve.record("s", said(PARIS), said("Thanks", "n"))
    ride(ROME)
    eve.delete(target)
    rig.finish_work()
    assert eve.transcript() == left


@pytest.mark.parametrize("replace", [True, False])
def test_an_edit_wins_over_an_earlier_text_that_still_rides(rig, eve, ride, replace):
    ride(PARIS, replace)
    edit(eve, ROME)
    rig.finish_work()
    assert eve.transcript() == [ROME]


def test_the_old_text_leaves_the_archive(rig, faults, eve):
    eve.record("s", said("zebu"))
    rig.sweep()
    rig.finish_work()
    assert any("s3" in place.lower() for place in faults.traces_of("zebu"))
    edit(eve, "yak")
    rig.finish_work()
    assert not faults.traces_of("zebu")


def test_an_edit_while_redis_is_down_says_so_and_is_repaired(rig, faults, eve):
    eve.record("s", said(PARIS))
    with faults.redis.failing(REFUSE):
        assert edit(eve, ROME)["degraded"] == ["facts", "window"]
    rig.finish_work()
    assert mirrored(faults, eve.key)[0] == [ROME]
