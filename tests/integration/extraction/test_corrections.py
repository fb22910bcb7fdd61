"""Once the worker has read an edit, facts and memories agree."""

import pytest

from tests.support.judge import judging_extractor, memory_id, progress
from twotier.errors import BadModelOutput


@pytest.fixture
def app(make_app):
    return make_app(extractor=judging_extractor("vegan", "nuts"))


def reword(user, word, text):
    user.ok("PATCH", f"/v1/memories/{memory_id(user, word)}", {"text": text})


@pytest.fixture
def earner(app, ada):
    ada.say("salary=50,000")
    app.work()
    app.services.extractor.requests.clear()
    return ada


def test_the_fact_follows_a_new_wording_and_is_linked_to_it(app, earner):
    reword(earner, "salary", "salary=60,000")
    assert earner.facts() == {"salary": "50,000"}
    app.work()

    [[message]] = [r.messages for r in app.services.extractor.requests if not r.checks]
    assert (message.text, message.rewords) == ("salary=60,000", "salary is 50,000")
    assert (earner.facts(), earner.memories()) == ({"salary": "60,000"}, ["salary=60,000"])
    earner.ok("PUT", "/v1/facts/salary", {"value": "70,000"})
    assert earner.memories() == []


@pytest.mark.parametrize(("text", "facts"), [("earns well", {"salary": "50,000"}), ("salary=", {})])
def test_the_fact_stays_unless_the_extractor_unsets_it(app, earner, text, facts):
    reword(earner, "salary", text)
    app.work()
    assert (earner.facts(), earner.memories(), progress(earner)) == (facts, [text], (0, 0))


def test_a_later_edit_supersedes_the_check(app, earner):
    reword(earner, "salary", "salary=1; bonus=2")
    reword(earner, "salary", "salary=3")
    app.work()

    [[message]] = [r.messages for r in app.services.extractor.requests if not r.checks]
    assert (message.rewords, earner.facts()) == ("salary is 50,000", {"salary": "3"})


@pytest.mark.parametrize("meanwhile", ["edit", "delete", "set"])
def test_what_the_user_does_during_the_call_wins(app, earner, meanwhile):
    propose = app.services.extractor.script

    def script(request):
        app.services.extractor.script = propose
        if meanwhile == "edit":
            reword(earner, "salary", "earns well")
        elif meanwhile == "delete":
            earner.delete(f"/v1/memories/{memory_id(earner, 'salary')}")
        else:
            earner.ok("PUT", "/v1/facts/salary", {"value": "70,000"})
        return propose(request)

    reword(earner, "salary", "salary=1")
    app.services.extractor.script = script
    app.work()
    wanted = {"edit": "50,000", "delete": None, "set": "70,000"}[meanwhile]
    assert (earner.facts().get("salary"), progress(earner)) == (wanted, (0, 0))


def test_a_rewording_that_cannot_be_read_keeps_the_fact_and_can_be_retried(app, earner):
    def refuse(request):
        raise BadModelOutput("scripted")

    extractor = app.services.extractor
    propose, extractor.script = extractor.script, refuse
    reword(earner, "salary", "salary=60,000")
    app.work()
    assert (earner.facts(), progress(earner)) == ({"salary": "50,000"}, (0, 1))

    extractor.script = propose
    app.services.backlog.retry_failed()
    earner.say("hello")
    app.work()
    assert (earner.facts(), progress(earner)) == ({"salary": "60,000"}, (0, 0))


def test_setting_a_fact_retires_the_earlier_memories_that_state_its_old_value(app, ada):
    ada.ok("PUT", "/v1/facts/diet", {"value": "vegan"})
    ada.say("+has been vegan for years; +has a kayak")
    ada.ok("PUT", "/v1/facts/diet", {"value": "omnivore"})
    ada.say("+misses being vegan")
    app.work()

    assert ada.memories() == ["has a kayak", "misses being vegan"]
    assert "has been vegan for years" in ada.memories(history=True)
    [check, *_] = [c for request in app.services.extractor.requests for c in request.checks]
    assert (check.text, check.now) == ("diet: vegan", "omnivore")


@pytest.mark.parametrize(("then", "kept"), [(["cats"], []), (["nuts"], ["reacts to nuts"])])
def test_only_the_items_that_a_list_lacks_by_now_are_old(app, ada, then, kept):
    app.services.editor.set_fact(ada.key, "allergies", ["nuts", "cats"])
    ada.say("+reacts to nuts")
    app.services.editor.set_fact(ada.key, "allergies", ["cats"])
    app.services.editor.set_fact(ada.key, "allergies", then)
    app.work()
    assert (ada.memories(), progress(ada)) == (kept, (0, 0))


@pytest.mark.parametrize(
    ("said", "wording", "facts"),
    [
        ("I'm allergic to peanuts", "Has a severe peanut allergy", {"allergies": "peanuts"}),
        ("I'm vegetarian", "Is not vegetarian", {}),
        ("I live in Perth", "Lives in Oslo", {"location": "Oslo"}),
    ],
)
def test_with_the_offline_extractor(make_app, said, wording, facts):
    ada = make_app().user()
    ada.say(said)
    ada.app.work()
    reword(ada, "", wording)
    ada.app.work()
    assert (ada.facts(), ada.memories()) == (facts, [wording])
