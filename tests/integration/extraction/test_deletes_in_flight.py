"""A delete during a model call costs only what may rest on the deleted text."""

import pytest

from tests.support.judge import given, judging_extractor, memory_id, progress, reply


@pytest.fixture
def model():
    return judging_extractor()


@pytest.fixture
def app(make_app, model):
    return make_app(extractor=model, window_messages=4)


def work_overtaken(user, target, answer=lambda request: {}):
    """Deletes the target during the first call, which adds `answer`. Gives each call's request."""
    model = user.app.services.extractor
    propose = model.script

    def script(request):
        model.script = propose
        user.delete(target)
        return propose(request) | answer(request)

    model.script = script
    model.requests.clear()
    user.app.work()
    assert progress(user) == (0, 0)
    return model.requests


def new_number(request):
    return next(message.number for message in request.messages if message.is_new)


def in_other_words(request):
    return {
        "memories": [{"text": "Avoids prawns", "sources": [new_number(request)]}],
        "digests": [{"session": 1, "title": "Prawns", "text": "No prawns"}],
    }


@pytest.mark.parametrize("target", ["other", "other/messages/m", "unknown"])
def test_a_delete_of_what_was_not_shown_costs_nothing(app, ada, target):
    ada.say("Rain again", "other", id="m")
    app.work()
    ada.say("Some long tale. " * 40)
    requests = work_overtaken(ada, f"/v1/sessions/{target}", in_other_words)
    assert ada.memories() == ["Avoids prawns"]
    assert sum(any(m.is_new for m in request.messages) for request in requests) == 1


def test_the_other_messages_of_the_batch_are_not_read_again(app, ada):
    ada.say("diet=vegan; +has a kayak")
    ada.say("city=Oslo", "other")
    requests = work_overtaken(ada, "/v1/sessions/other")
    assert ada.memories() == ["diet is vegan", "has a kayak"]
    assert not any(m.is_new for request in requests[1:] for m in request.messages)
    assert "Oslo" not in given(ada, "Oslo")


@pytest.mark.parametrize("shown_as", ["neighbour", "related", "memory", "fact", "digest", "new"])
def test_nothing_comes_back_through_what_was_shown(app, ada, shown_as):
    target = "/v1/sessions/s/messages/m"
    if shown_as == "memory":
        ada.post("/v1/memories", memories=[{"text": "Shellfish for dinner is bad"}])
        target = f"/v1/memories/{memory_id(ada, 'dinner')}"
    elif shown_as == "fact":
        ada.ok("PUT", "/v1/facts/allergy", {"value": "Shellfish"})
        target = "/v1/facts/allergy"
    elif shown_as == "related":
        ada.say("Shellfish for dinner is bad", "other")
        target = "/v1/sessions/other"
    else:
        ada.say("Shellfish", id="m")
    if shown_as == "digest":
        ada.record("s", *(f"Bus {n}" for n in range(9)))
    if shown_as != "new":
        app.work()
    ada.say("Make it dinner instead")

    def leak(request):
        last = {"text": "Avoids prawns", "sources": [request.messages[-1].number]}
        return in_other_words(request) | {"memories": [last]}

    assert "Shellfish" in repr(work_overtaken(ada, target, leak)[0])
    assert "prawns" not in given(ada, "prawns").lower()


def test_a_summary_or_digest_that_may_hold_it_is_written_again(app, ada):
    ada.say("Shellfish", "other")
    ada.record("s", *(f"+rides bus {n}" for n in range(6)))
    answer = {"summary": "Prawns", "digests": [{"session": 2, "title": "x", "text": "Prawns"}]}
    requests = work_overtaken(ada, "/v1/sessions/other", lambda _: answer)
    assert ada.context("s")["summary"] == "+rides bus 0 | +rides bus 1"
    assert "Prawns" not in given(ada, "bus")
    assert not any(m.is_new for request in requests[1:] for m in request.messages)


def test_a_short_answer_does_not_keep_its_deleted_question_as_a_key(app, ada):
    ada.record("s", "Any advice?", reply("Are you pregnant?") | {"id": "m"}, "yes")
    fact = {"key": "pregnant", "value": "yes", "sources": [3]}
    work_overtaken(ada, "/v1/sessions/s/messages/m", lambda _: {"facts": [fact]})
    assert ada.facts() == {}


def test_a_forget_takes_all(app, ada):
    ada.say("+keeps quokkas")
    work_overtaken(ada, "/v1/me")
    assert app.traces_of("keeps quokkas") == []


def test_a_search_for_repeats_is_not_asked_again(app, ada):
    ada.record("s", "+has a kayak", "+has a canoe")
    app.work()
    ada.delete(f"/v1/memories/{memory_id(ada, 'kayak')}")
    requests = work_overtaken(ada, "/v1/sessions/s")
    assert sum(bool(request.checks) for request in requests) == 1
