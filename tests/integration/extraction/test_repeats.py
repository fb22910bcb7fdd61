"""After a delete, the worker finds what else states the thing, and withdraws that too."""

import logging

import pytest

from tests.support.judge import given, judging_extractor, memory_id, progress, reply, shown
from tests.support.notation import notation_extractor
from tests.support.recording_embedder import RecordingEmbedder
from twotier.adapters.postgres.memory import check_results
from twotier.core.extraction.job_run import JobRun
from twotier.errors import BadModelOutput, ModelUnavailable


@pytest.fixture
def app(make_app):
    return make_app(extractor=judging_extractor("shellfish", "Acme"))


def learn(user):
    user.record("first", "+is allergic to shellfish", reply("Noted, no shellfish"))
    user.record("third", "Dinner ideas?", reply("As you cannot eat shellfish, try risotto"))
    user.app.work()


def delete(user):
    user.delete(f"/v1/memories/{memory_id(user, 'allergic')}")


def queued_texts(user):
    owner = "SELECT id FROM twotier.users WHERE key = %s"
    found = user.app.sql(f"SELECT text FROM twotier.checks WHERE user_id = ({owner})", [user.key])
    return [text for (text,) in found if text]


def fail_checks(app, error, word=""):
    propose = app.services.extractor.script

    def script(request):
        if any(word in c.text for check in request.checks for c in check.candidates):
            raise error
        return propose(request)

    app.services.extractor.script = script


def test_repeats_of_every_kind_are_withdrawn_and_the_rest_stays(app, ada, caplog):
    caplog.set_level(logging.DEBUG, "twotier")
    ada.record("second", "+gets hives from shellfish; +has a kayak", reply("Oh dear"))
    ada.record("tools", "Book it", {"role": "tool", "content": "Guest note: no shellfish"})
    app.services.editor.set_fact(ada.key, "avoids", ["cats", "shellfish"])
    learn(ada)
    delete(ada)
    assert ada.me()["pending"] > 0
    assert "shellfish" not in repr(app.queue.jobs)
    app.work()

    assert "shellfish" not in given(ada, "allergic to shellfish")
    assert (ada.memories(), ada.facts()) == (["has a kayak"], {"avoids": "cats"})
    assert "Dinner ideas?" in given(ada, "dinner ideas")
    assert "shellfish" in ada.transcript("third")[1]
    assert (progress(ada), queued_texts(ada)) == ((0, 0), [])
    assert "shellfish" not in repr([vars(record) for record in caplog.records])


def test_a_deleted_fact_reaches_no_model(app, ada):
    ada.record("a", "employer=Acme")
    ada.record("b", "Any tips?", reply("Ask your boss at Acme"))
    app.work()
    ada.delete("/v1/facts/employer")
    app.work()
    app.services.extractor.requests.clear()
    ada.say("Where is my boss?", session="b")
    app.work()

    assert "Acme" not in given(ada, "employer Acme") + shown(app.services.extractor.requests)


def test_a_summary_that_alone_states_it_is_written_again(make_app):
    ada = make_app(extractor=judging_extractor("shellfish"), window_messages=2).user()
    ada.record("long", "one", "two", "three", "four")
    learn(ada)
    ada.app.sql(
        "UPDATE twotier.sessions SET summary = 'No shellfish' WHERE summary = 'one | two'"
        " AND user_id = (SELECT id FROM twotier.users WHERE key = %s) RETURNING id",
        [ada.key],
    ).pop()
    ada.record("long", "five", keep="transcript")
    delete(ada)
    ada.app.work()

    assert ada.context("long")["summary"] == "one | two | three"


@pytest.mark.parametrize("is_up", [True, False])
def test_the_search_goes_by_meaning_too_while_the_embedder_is_up(make_app, embedder, is_up):
    embedder = RecordingEmbedder(embedder)
    ada = make_app(extractor=judging_extractor("shellfish"), embedder=embedder).user()
    ada.say("Prawns and crab give me a rash", session="other")
    ada.record("noise", *(f"The bus was {n} minutes late" for n in range(30)))
    learn(ada)
    embedder.refuses = None if is_up else "is allergic to shellfish"
    delete(ada)
    ada.app.work()

    first = next(r for r in ada.app.services.extractor.requests if r.checks)
    assert ("Prawns" in shown([first])) == is_up
    assert "shellfish" not in given(ada, "shellfish")


def test_what_the_user_says_afterwards_is_known_but_a_later_echo_is_not(app, ada):
    ada.say("+avoids shellfish", session="second")
    learn(ada)
    delete(ada)
    ada.record("first", "And lunch?", reply("Anything but shellfish"))
    ada.say("+avoids shellfish", session="next-week")
    app.work()

    assert ada.memories() == ["avoids shellfish"]
    [hit] = [h for h in ada.recall("shellfish", kinds=["message"]) if "shellfish" in h["text"]]
    assert hit["sources"][0]["session_id"] == "next-week"


def test_a_message_that_was_pending_does_not_teach_it_again(make_app):
    ada = make_app(extractor=judging_extractor("shellfish"), extract_every_turns=5).user()
    said = ada.say("allergies=shellfish; +has a kayak")
    ada.say("+cannot eat shellfish", session="other")
    source = {"session_id": "s", "message_id": said}
    ada.post("/v1/memories", memories=[{"text": "is allergic to shellfish", "sources": [source]}])
    delete(ada)
    ada.app.work()

    assert (ada.memories(), ada.facts()) == (["has a kayak"], {})
    assert "shellfish" not in given(ada, "shellfish")


def test_a_failed_message_that_was_withdrawn_teaches_nothing_on_a_retry(app, ada):
    ada.say("+cannot eat shellfish", id="unreadable")
    app.sql("UPDATE twotier.messages SET extraction = 'failed' WHERE name = 'unreadable'")
    learn(ada)
    delete(ada)
    app.work()
    app.services.backlog.retry_failed()
    ada.say("hello")
    app.work()

    assert (ada.memories(), progress(ada)) == ([], (0, 0))


def test_a_transcript_and_a_secret_never_reach_the_extractor(app, ada):
    key = "sk-ant-api03-" + "a1B2c3D4" * 6
    ada.record(
        "private", "Off the record: shellfish", reply("Quietly: shellfish"), keep="transcript"
    )
    ada.say(f"The shellfish shop's key is {key}", session="other")
    learn(ada)
    delete(ada)
    app.work()

    checks = shown(r for r in app.services.extractor.requests if r.checks)
    assert "shellfish shop" in checks
    assert not any(word in checks for word in ("Off the record", "Quietly", key))


@pytest.mark.parametrize(("limit", "failed"), [(1_000, 0), (30, 1)])
def test_the_search_goes_on_while_it_finds_repeats_up_to_a_limit(
    app, ada, monkeypatch, limit, failed
):
    monkeypatch.setattr(check_results, "_MAX_JUDGED", limit)
    ada.record("many", *(reply(f"No shellfish on day {n}") for n in range(70)))
    learn(ada)
    delete(ada)
    app.work()

    assert ("shellfish" in given(ada, "shellfish")) == bool(failed)
    assert (progress(ada), queued_texts(ada)) == ((0, failed), [])


def test_a_hit_that_makes_the_model_fail_is_stepped_over(app, ada):
    ada.say("An allergic reaction to poison", session="other")
    learn(ada)
    fail_checks(app, BadModelOutput("scripted"), "poison")
    delete(ada)
    app.work()

    assert "shellfish" not in given(ada, "shellfish")
    assert (progress(ada), queued_texts(ada)) == ((0, 1), [])


@pytest.mark.parametrize("error", [BadModelOutput("scripted"), IndexError("shellfish")], ids=repr)
def test_an_extractor_that_cannot_check_holds_up_nothing(app, ada, error, caplog):
    ada.record("noise", *(f"Bus {n}" for n in range(30)))
    learn(ada)
    fail_checks(app, error)
    delete(ada)
    ada.say("+has a kayak")
    app.work()

    assert (ada.memories(), progress(ada), queued_texts(ada)) == (["has a kayak"], (0, 1), [])
    assert sum(bool(request.checks) for request in app.services.extractor.requests) == 12
    assert "shellfish" not in repr([vars(record) for record in caplog.records])
    app.services.backlog.retry_failed()
    assert progress(ada) == (0, 0)


def test_an_extractor_that_ignores_checks_ends_them(make_app):
    ada = make_app(extractor=notation_extractor()).user()
    learn(ada)
    delete(ada)
    ada.app.work()
    assert (progress(ada), queued_texts(ada)) == ((0, 0), [])


def test_an_outage_keeps_the_check_but_not_for_ever(app, ada):
    learn(ada)
    fail_checks(app, ModelUnavailable("scripted"))
    delete(ada)
    ada.say("+has a kayak")
    for _ in range(6):
        with pytest.raises(ModelUnavailable):
            app.work()
    assert (ada.memories(), len(queued_texts(ada))) == (["has a kayak"], 1)

    app.sql("UPDATE twotier.checks SET queued_at = now() - interval '4 days'")
    app.services.sweep.run(JobRun.lasting(60))
    assert (ada.me()["failed"], queued_texts(ada)) == (1, [])


def test_the_sweep_finds_a_check_whose_job_was_lost(app, ada):
    ada.post("/v1/memories", memories=[{"text": "is allergic to shellfish"}])
    app.work()
    waiting = app.services.backlog.users_with_work
    assert ada.key not in waiting(app.services.embedder.name)
    delete(ada)
    assert ada.key in waiting(app.services.embedder.name)


def test_a_forget_during_the_check_leaves_none_of_it(make_app):
    ada = make_app(extractor=judging_extractor("quokka")).user()
    ada.record("s", "+is allergic to quokkas", "Bye", reply("Mind the quokkas"))
    ada.app.work()
    delete(ada)
    propose = ada.app.services.extractor.script

    def script(request):
        ada.delete("/v1/me")
        return propose(request)

    ada.app.services.extractor.script = script
    ada.app.work()
    assert (ada.app.traces_of("quokkas"), progress(ada)) == ([], (0, 0))


def test_with_the_offline_extractor(make_app):
    ada = make_app().user()
    ada.record("first", "I'm allergic to shellfish", reply("Noted, no shellfish"))
    ada.record("third", "Dinner?", reply("Since you are allergic to shellfish, try risotto."))
    ada.app.work()
    delete(ada)
    ada.app.work()
    assert "shellfish" not in given(ada, "Am I allergic to anything?")

    ada.say("I'm allergic to shellfish", session="next-week")
    ada.app.work()
    assert ada.facts() == {"allergies": "shellfish"}
