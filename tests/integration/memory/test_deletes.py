"""A delete removes what was learned only from its target, everywhere, for good."""

import pytest

from tests.support.notation import notation_extractor


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor(), window_messages=2)


def test_an_edited_message_is_gone_from_window_facts_and_recall(app, ada):
    ada.say("hello", id="m0")
    ada.say("city=Osloburg", id="m1")
    ada.say("Osloburg is lovely", id="m2", role="assistant")
    app.work()

    deleted = ada.delete("/v1/sessions/s/messages/m1?and_later=true")
    assert deleted == {"sessions": 0, "messages": 2, "memories": 1, "facts": 1, "degraded": []}
    assert app.traces_of("osloburg") == []

    ada.say("city=Bergen", id="m1")
    app.work()
    assert (ada.window(), ada.facts()) == (["hello", "city=Bergen"], {"city": "Bergen"})


def test_deleting_a_session_keeps_what_was_also_said_elsewhere_and_restores_the_rest(app, ada):
    ada.say("city=Oslo; +likes tea", session="old")
    ada.say("city=Bergen; +likes tea; +has a boat", session="new")
    app.work()

    ada.delete("/v1/sessions/new")

    assert ada.context()["facts"] == {"city": "Oslo"}
    assert ada.memories(history=True) == ada.memories() == ["city is Oslo", "likes tea"]
    assert [session["id"] for session in ada.get("/v1/sessions")["sessions"]] == ["old"]
    assert ada.window("new") == []


def test_the_summary_covers_exactly_what_has_left_the_window(app, ada):
    ada.record("s", "one", "two")
    app.work()
    assert ada.context("s")["summary"] is None

    ada.record("s", "three", "four")
    ada.say("five")
    app.work()

    context = ada.context("s")
    assert (context["summary"], ada.window()) == ("one | two | three", ["four", "five"])
    assert "one | two | three" in context["system"]
    assert len(app.services.extractor.requests) == 2, "a summary takes no call of its own"


@pytest.mark.parametrize("target", ["message", "memory"])
def test_a_delete_clears_the_summary_at_once_and_the_worker_rewrites_it(app, ada, target):
    ada.say("first")
    ada.say("pet=Miso", id="m")
    ada.say("Miso, how sweet", role="assistant")
    ada.record("s", "then", "later", "last")
    app.work()
    [memory] = ada.get("/v1/memories")["memories"]

    paths = {"message": "/v1/sessions/s/messages/m", "memory": f"/v1/memories/{memory['id']}"}
    ada.delete(paths[target])
    assert (ada.context("s")["summary"], ada.facts(), ada.me()["pending"] > 0) == (None, {}, True)

    app.work()
    assert ada.context("s")["summary"] == "first | then"


def test_a_deleted_memory_is_learned_again_only_from_what_is_said_afterwards(app, ada):
    ada.say("+smokes")
    app.work()
    ada.say("+smokes", session="unread")
    [memory] = ada.get("/v1/memories")["memories"]

    ada.delete(f"/v1/memories/{memory['id']}")
    ada.say("anyway")
    app.work()
    assert ada.memories(history=True) == []
    shown = [r.messages for r in app.services.extractor.requests if r.messages][-1]
    assert [message.text for message in shown] == ["+smokes", "anyway"], "the old one is hidden"

    ada.say("+smokes")
    app.work()
    assert ada.memories() == ["smokes"]


@pytest.mark.parametrize("target", ["/v1/me", "/v1/sessions/s", "/v1/sessions/s/messages/m"])
def test_a_delete_during_the_model_call_wins(app, ada, target):
    extractor = app.services.extractor
    propose = extractor.script

    def delete_then_propose(request):
        extractor.script = propose
        ada.delete(target)
        return propose(request)

    extractor.script = delete_then_propose
    ada.say("pet=Wombatson", id="m")
    app.work()

    assert app.traces_of("wombatson") == []
    assert ada.me()["pending"] == 0
