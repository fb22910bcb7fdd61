"""POST /v1/merge. Cut-offs are in tests/integration/faults/test_faults_merge.py."""

from unittest.mock import patch

import pytest

from tests.support.given import assistant, given, memory_path
from tests.support.heavy import load, memory
from tests.support.merging import index_faults, merge, riding
from tests.support.notation import notation_extractor
from tests.support.transfer import exported
from twotier.core.extraction.job_run import JobRun
from twotier.models.basics import microseconds, now

NOTHING = {"sessions": 0, "messages": 0, "memories": 0, "facts": 0}


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor())


@pytest.fixture
def guest(app):
    return app.user()


def says(user, text, session="s", **fields):
    user.say(text, session, **fields)
    user.app.work()


def test_everything_moves_as_it_is_with_no_model_call(app, ada, guest):
    guest.record("s", "diet=vegan; +has a kayak", assistant("東京 noted"), metadata={"p": 1})
    guest.record("c", {"role": "user", "content": "+runs", "metadata": {"q": 2}}, agent="coach")
    guest.record("private", "a secret gift", keep="window")
    guest.ok("PATCH", "/v1/sessions/s", {"title": "Mine"})
    guest.ok("PUT", "/v1/sessions/s/state", {"state": {"cart": 1}})
    guest.post("/v1/memories", memories=[{"text": "Be brief.", "pinned": True}])
    app.work()
    guest.say("+is unread", "later")
    before, counts = exported(guest), {name: guest.me()[name] for name in NOTHING}

    assert merge(ada, guest) == counts | {"renamed": {}, "degraded": []} == merge(ada, guest)

    assert (exported(ada), exported(guest), guest.window()) == (before, [], [])
    assert ada.me()["pending"] == 1, "only the unread message awaits a model"
    assert ada.window("private") == ["a secret gift"]
    assert len(ada.recall("東京", top_k=1)) == 1
    assert {hit["text"] for hit in ada.recall("runs", agent="coach", filter={"q": 2})} == {
        "runs",
        "+runs",
    }
    app.work()
    assert "is unread" in ada.memories()
    assert given(guest, "kayak") == given(ada, "gift") == index_faults(app, ada) == []


def test_the_newest_statement_wins_and_sources_follow_a_renamed_session(app, ada, guest):
    long = "x" * 255
    says(guest, "city=Oslo; +has a kayak", id="m")
    says(ada, "city=Bergen; job=cook; +has a kayak; +has a cat", id="m")
    says(guest, "Job=pilot; +sold the kayak>has a kayak", id="n")
    for user in (ada, guest):
        user.say("hello", long)
    guest.say("bye", long, id="gone")
    guest.delete(f"/v1/sessions/{long}/messages/gone")

    renamed = merge(ada, guest)["renamed"]

    assert renamed.keys() == {"s", long}
    assert merge(ada, guest)["renamed"] == renamed
    assert ada.facts() == ada.context("s")["facts"] == {"city": "Bergen", "job": "pilot"}
    assert ada.memories() == ["Job is pilot", "city is Bergen", "has a cat", "sold the kayak"]
    assert (len(ada.window("s")), len(ada.window(renamed["s"]))) == (1, 2)
    ada.say("bye", renamed[long], id="gone")
    assert ada.transcript(renamed[long]) == ["hello"]
    ada.delete(f"/v1/sessions/{renamed['s']}")
    assert ada.memories() == ["city is Bergen", "has a cat", "has a kayak", "job is cook"]


@pytest.mark.parametrize("deleter", ["user", "guest"])
def test_a_delete_reaches_what_the_other_said_before_it(app, ada, guest, deleter):
    one, other = (ada, guest) if deleter == "user" else (guest, ada)
    for user in (other, one):
        for text in ("+has a kayak", "city=Oslo", "pet=iguana", "+likes jazz", "+plays golf"):
            user.say(text)
        user.ok("PUT", "/v1/facts/allergies", {"value": ["nuts", "eggs"]})
    other.say("job=cook")
    app.work()
    for word in ("kayak", "jazz"):
        one.delete(memory_path(one, word))
    one.ok("PATCH", memory_path(one, "golf"), {"text": "plays chess"})
    one.delete("/v1/facts/city")
    one.delete("/v1/facts/pet?erase=true")
    one.delete("/v1/facts/allergies?erase=true")
    one.ok("PUT", "/v1/facts/allergies", {"value": ["nuts"]})
    says(other, "+likes jazz")

    merge(ada, guest)

    assert ada.memories() == ["job is cook", "likes jazz", "plays chess"]
    assert ada.facts() == {"job": "cook", "allergies": "nuts"}
    assert [word for word in ("kayak", "Oslo", "iguana", "golf", "eggs") if given(ada, word)] == []
    assert "iguana" not in str(exported(ada, "fact") + exported(ada, "memory"))


def test_what_is_hidden_stays_so_and_waiting_checks_go_on(app, ada, guest):
    says(ada, "+has a kayak", "own")
    said = {"said_at": now().isoformat(), "seq": microseconds(now())}
    load(guest, [memory("kayak", "has a kayak", [said], hidden_by=said)])
    says(guest, "+owns a zither", "z")
    guest.say("The zither again", "z")
    app.work()
    guest.delete(memory_path(guest, "zither"))
    app.queue.jobs.clear()
    waiting = exported(guest, "check")

    merge(ada, guest)

    assert exported(ada, "check") == waiting != []
    assert ada.memories() == given(ada, "kayak") == []
    app.work()
    assert "The zither again" in str(app.services.extractor.requests[-1])
    assert ada.me()["pending"] == 0


def test_a_resend_of_what_the_guest_deleted_brings_nothing_back_even_after_more_merges(app, guest):
    ada, bo = app.user(), app.user()
    for user in (guest, ada, bo):
        user.say("stays")
    guest.say("regret", id="m")
    guest.say("regret", "whole", id="m")
    guest.delete("/v1/sessions/s/messages/m")
    guest.delete("/v1/sessions/whole")

    session = merge(ada, guest)["renamed"]["s"]
    merge(bo, ada)

    for name in (session, "whole"):
        bo.say("regret", name, id="m")
    assert (bo.transcript(session), bo.me()["messages"]) == (["stays"], 3)
    bo.delete("/v1/me")
    assert app.sql("SELECT 1 FROM twotier.merges WHERE guest_key = %s", [guest.key]) == []


def test_turns_in_the_queue_follow_the_guest(app, ada, guest):
    team = app.group(author=guest)
    for session in ("s", "unborn"):
        ada.say("own", session)
    guest.say("first")
    with riding(app):
        guest.say("+second")
        guest.say("deleted", id="m")
        for session in ("new", "new", "unborn"):
            guest.say("more", session)
        team.say("to the team")
    guest.delete("/v1/sessions/s/messages/m")

    merge(ada, guest)
    app.work()

    renamed = merge(ada, guest)["renamed"]
    assert ada.window(renamed["s"]) == ["first", "+second"]
    assert (ada.window("new"), ada.window(renamed["unborn"])) == (["more"] * 2, ["more"])
    assert (ada.window("unborn"), ada.memories()) == (["own"], ["second"])
    assert (exported(guest), guest.window(), team.transcript()) == ([], [], ["to the team"])
    guest.say("a fresh start")
    assert guest.window() == ["a fresh start"]
    ada.delete("/v1/me")
    assert team.transcript() == []


def test_a_reply_and_an_extraction_that_a_merge_overtakes_are_not_lost(app, ada, guest):
    def after_a_merge(call):
        return lambda *args: merge(ada, guest) and call(*args)

    recorder, extractor = app.services.recorder, app.services.extractor
    with patch.object(recorder, "record", after_a_merge(recorder.record)):
        reply = guest.post("/v1/chat", session_id="s", message="hello")["reply"]
    app.work()
    guest.say("+has a kayak", "t")
    with patch.object(extractor, "extract", after_a_merge(extractor.extract)):
        app.services.worker.work(app.queue.jobs.pop(), JobRun.lasting(60))
    app.work()

    assert (ada.window(), ada.memories()) == (["hello", reply], ["has a kayak"])
    assert exported(guest) == []


@pytest.mark.parametrize("forgotten", ["user", "guest"])
def test_a_forget_after_the_merge_drops_the_guests_turn_in_the_queue(app, ada, guest, forgotten):
    with riding(app):
        guest.say("Ridingmark")
    merge(ada, guest)
    (ada if forgotten == "user" else guest).delete("/v1/me")
    app.work()
    assert app.traces_of("ridingmark") == []


def test_a_merge_is_refused_for_a_group_oneself_or_a_bad_id(app, ada, guest):
    guest.say("hello")
    assert app.group(author=ada).call("POST", "/v1/merge", {"from_user_id": guest.id}).status == 400
    for bad in (ada.id, "", " ", "a\nb", "x" * 256, None, True):
        reply = ada.call("POST", "/v1/merge", {"from_user_id": bad})
        assert (reply.status, "from_user_id" in str(reply.body)) == (422, True)
    assert merge(ada, app.user()) == NOTHING | {"renamed": {}, "degraded": []}
    assert guest.transcript() == ["hello"]
