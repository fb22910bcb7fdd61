"""What was deleted does not come back through a message, a reply or a summary."""

import pytest

from tests.support.digests import digests, give_digests
from tests.support.faults import REFUSE
from tests.support.given import assistant, given, memory_path, tool_turn
from tests.support.notation import notation_extractor
from tests.support.transfer import export_pages, exported, import_pages
from twotier.core.recording.recorder import new_turn
from twotier.models.basics import Caller
from twotier.models.messages import NewMessage

SAID = "+avoids shellfish; age=20"


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor(), window_messages=2)


def delete_memory(user):
    return user.delete(memory_path(user, "shellfish"))


def queued(user, *messages):
    turn = new_turn(Caller(user.key, True), "s", [NewMessage(**m) for m in messages])
    return turn.model_copy(update={"began_at": turn.received_at})


@pytest.mark.parametrize(
    "replies",
    [
        [assistant("Noted."), assistant("No shellfish")],
        tool_turn("no shellfish"),
        tool_turn("no shellfish", result_role="user"),
    ],
    ids=["words", "a tool", "a tool in the user's role"],
)
def test_a_deleted_memory_takes_its_source_and_the_replies_out_of_other_sessions(app, ada, replies):
    ada.record("s", SAID, *replies, "I row a kayak", assistant("Mind the weir"))
    app.work()
    give_digests(ada)
    transcript = ada.transcript()
    assert given(ada, "shellfish")
    assert "shellfish" in ada.context("s")["summary"]

    delete_memory(ada)

    assert given(ada, "shellfish") == []
    assert (digests(ada), app.services.cache.read(ada.key, "s").window.summary) == ({}, None)
    assert ada.transcript() == transcript
    assert (ada.facts(), ada.memories()) == ({"age": "20"}, ["age is 20"])
    assert given(ada, "kayak")
    assert given(ada, "weir")

    app.services.extractor.requests.clear()
    ada.record("s", "what about that seafood?", assistant("Hm"), "and then?")
    app.work()
    shown = [request for request in app.services.extractor.requests if not request.checks]
    assert "shellfish" not in f"{shown} {ada.context('s')}"

    restored = app.user()
    import_pages(restored, export_pages(ada))
    assert (given(restored, "shellfish"), restored.transcript()) == ([], ada.transcript())


def test_it_stays_in_its_own_window_and_is_known_again_once_said_again(app, ada):
    ada.record("s", SAID, assistant("No shellfish"))
    app.work()
    delete_memory(ada)
    assert ada.window() == [SAID, "No shellfish"]

    ada.record("next-week", "+avoids shellfish", assistant("Shellfish, right"))
    app.work()

    found = {hit["text"] for hit in ada.recall("shellfish") if "shellfish" in hit["text"].lower()}
    assert found == {"avoids shellfish", "+avoids shellfish", "Shellfish, right"}


@pytest.mark.parametrize("way", ["recorded later", "in the queue"])
def test_a_reply_that_is_stored_after_the_delete_is_withdrawn(app, ada, way):
    ada.say(SAID)
    app.work()
    replies = [assistant("Let me see about shellfish"), *tool_turn("no shellfish")]
    late = queued(ada, *replies)
    delete_memory(ada)

    if way == "in the queue":
        app.services.recorder.store_queued(late)
    else:
        for reply in replies:
            ada.record("s", reply)
    ada.record("s", "thanks", assistant("Mind the weir"))

    assert (given(ada, "shellfish"), len(ada.transcript())) == ([], 7)
    assert given(ada, "weir")


def test_a_source_that_was_still_in_the_queue_is_withdrawn_when_it_arrives(app, ada):
    late = queued(
        ada, {"role": "user", "content": "No shellfish!", "id": "m"}, *tool_turn("shellfish")
    )
    source = {"session_id": "s", "message_id": "m"}
    ada.post("/v1/memories", memories=[{"text": "avoids shellfish", "sources": [source]}])
    delete_memory(ada)

    app.services.recorder.store_queued(late)

    assert (given(ada, "shellfish"), len(ada.transcript())) == ([], 4)


def test_a_source_that_is_still_pending_teaches_everything_but_the_deleted_memory(app, ada):
    source = {"session_id": "s", "message_id": ada.say(SAID)}
    ada.post("/v1/memories", memories=[{"text": "avoids shellfish", "sources": [source]}])

    delete_memory(ada)
    assert given(ada, "shellfish") == []

    app.work()
    assert (given(ada, "shellfish"), ada.memories(history=True)) == ([], ["age is 20"])


def test_a_fact_that_a_deleted_memory_only_spells_out_stays(app, ada):
    ada.say("age=20; +graduated in 2024")
    app.work()

    ada.delete(memory_path(ada, "graduated"))
    app.work()

    assert ada.facts() == {"age": "20"}


def test_a_deleted_message_is_not_summarised_again_from_the_reply_after_a_tool_call(app, ada):
    question = {"role": "user", "content": "Is shellfish safe?", "id": "m"}
    ada.record("s", "first", question, *tool_turn("no shellfish"), "then", "later", "last")
    app.work()

    ada.delete("/v1/sessions/s/messages/m")
    app.work()

    assert (ada.context("s")["summary"], given(ada, "shellfish")) == ("first | then", [])


def test_a_reply_that_takes_the_place_of_a_deleted_one_is_found(ada):
    ada.record("s", "Where to?", assistant("Try Galway", id="r"), assistant("Or Sligo"))

    ada.delete("/v1/sessions/s/messages/r")
    ada.record("s", assistant("Try Dingle"))

    assert given(ada, "Sligo")
    assert given(ada, "Dingle")


@pytest.fixture
def employed(app, ada):
    ada.record("old", "employer=Initech", assistant("Initech it is"))
    ada.record("s", "employer=Globex; age=20", *tool_turn("Globex"))
    app.work()
    return ada


def test_a_deleted_fact_reaches_no_model_and_stays_in_its_history(app, employed):
    employed.delete("/v1/facts/Employer")

    assert (given(employed, "Globex"), employed.facts()) == ([], {"age": "20"})
    assert {"Initech", "Globex"} < {fact["value"] for fact in exported(employed, "fact")}

    employed.say("employer=Globex", "next-week")
    app.work()
    assert employed.facts()["employer"] == "Globex"


def test_an_erased_fact_leaves_no_value_and_an_earlier_export_brings_none_back(app, employed):
    earlier = export_pages(employed)

    app.services.editor.delete_fact(employed.key, "employer", erase=True)
    import_pages(employed, earlier)

    assert given(employed, "Globex") == given(employed, "Initech") == []
    assert [fact["key"] for fact in exported(employed, "fact")] == ["age"]
    assert employed.memories(history=True) == ["age is 20"]


@pytest.mark.parametrize("end", ["the worker", "forget"])
def test_the_removed_text_is_kept_only_until_the_search_for_repeats_is_over(app, ada, end):
    ada.post("/v1/memories", memories=[{"text": "keeps axolotls"}])
    app.work()
    ada.delete(memory_path(ada, "axolotls"))
    assert (app.traces_of("axolotls"), ada.me()["pending"]) == (["checks"], 1)

    app.work() if end == "the worker" else ada.delete("/v1/me")

    assert (app.traces_of("axolotls"), ada.me()["pending"]) == ([], 0)


def test_the_worker_withdraws_a_reply_elsewhere_that_repeats_it(make_app):
    app = make_app()
    ada = app.user()
    ada.record("s", "I'm allergic to shellfish.", assistant("Noted, no shellfish."))
    app.work()
    ada.record(
        "third", "Any dinner ideas?", assistant("Since you are allergic to shellfish, soup.")
    )
    app.work()

    ada.delete(memory_path(ada, "shellfish"))
    app.work()

    assert given(ada, "shellfish") == []
    assert given(ada, "dinner")


def test_a_pending_source_does_not_teach_it_again_in_other_words(make_app):
    app = make_app()
    ada = app.user()
    said = ada.say("I'm allergic to shellfish. I live in Oslo.")
    sources = [{"session_id": "s", "message_id": said}]
    ada.post("/v1/memories", memories=[{"text": "Allergic to shellfish", "sources": sources}])

    delete_memory(ada)
    app.work()

    assert (given(ada, "shellfish"), ada.facts()) == ([], {"location": "Oslo"})


@pytest.mark.parametrize(("method", "body"), [("PATCH", {"text": "says two"}), ("DELETE", None)])
def test_without_redis_the_reply_says_so_and_the_worker_repairs_the_window(
    rig, faults, eve, method, body
):
    source = {"session_id": "s", "message_id": eve.say("one")}
    eve.post("/v1/memories", memories=[{"text": "says one", "sources": [source]}])
    rig.finish_work()
    version = rig.app.services.cache.read(eve.key, "s").window.version

    with faults.redis.failing(REFUSE):
        reply = eve.ok(method, memory_path(eve, "says one"), body)
    rig.finish_work()

    assert reply["degraded"] == ["facts", "window"]
    assert rig.app.services.cache.read(eve.key, "s").window.version > version


@pytest.mark.parametrize("reply_is_late", [False, True])
def test_one_reply_to_two_messages_in_a_row_goes_with_the_first(app, ada, reply_is_late):
    rest = [assistant("No shellfish. Soup?"), "I row a kayak", assistant("Mind the weir")]
    ada.record("s", SAID, "Can you plan dinner?", *([] if reply_is_late else rest))
    app.work()
    delete_memory(ada)
    if reply_is_late:
        ada.record("s", *rest)
    withdrawn = {m["content"] for m in exported(ada, "message") if m["muted"]}
    assert withdrawn == {SAID, "No shellfish. Soup?"}


def test_so_it_does_in_a_turn_that_rides_in_the_queue(app, ada):
    asked = [{"id": name, "role": "user", "content": name} for name in ("first", "second")]
    turn = queued(ada, *asked, assistant("Both"))
    ada.delete("/v1/sessions/s/messages/first")
    app.services.recorder.store_queued(turn)
    assert [m["content"] for m in exported(ada, "message") if m["muted"]] == ["Both"]
