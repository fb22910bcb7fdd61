"""A model can misjudge what a repeat is, so a memory or fact that it names is only hidden."""

import json

import pytest

from tests.support.judge import given, judging_extractor, memory_id, progress, reply
from tests.support.transfer import export_pages, import_pages

BADGE = "I work at Globex and my badge number is 4471"


@pytest.fixture
def app(make_app):
    return make_app(extractor=judging_extractor("Globex", "50,000"))


@pytest.fixture
def worker(app, ada):
    ada.post("/v1/memories", memories=[{"text": BADGE, "pinned": True}])
    ada.ok("PUT", "/v1/facts/employer", {"value": "Globex"})
    ada.ok("PUT", "/v1/facts/canteen", {"value": "Globex Diner"})
    app.work()
    return ada


def moved(user):
    other = user.app.user()
    import_pages(other, export_pages(user))
    return other


@pytest.mark.parametrize("move", ["never", "before the search", "after the search"])
def test_repeats_stay_as_history_until_they_are_said_again(app, worker, move):
    worker.delete("/v1/facts/employer")
    user = moved(worker) if move == "before the search" else worker
    app.work()
    user = moved(user) if move == "after the search" else user
    app.work()

    assert (user.memories(), user.facts(), progress(user)) == ([], {}, (0, 0))
    assert "Globex" not in given(user, "Globex badge number")
    [memory] = user.get("/v1/memories?history=true")["memories"]
    assert (memory["text"], memory["outdated"], memory["withdrawn_by"]) == (BADGE, True, None)
    [value] = user.get("/v1/facts/canteen")["history"]
    assert (value["value"], value["withdrawn_by"]) == ("Globex Diner", None)

    user.say(f"+{BADGE}; canteen=Globex Diner")
    app.work()
    assert BADGE in user.memories()
    assert user.facts() == {"canteen": "Globex Diner"}


def test_a_deleted_memory_is_erased_and_its_repeat_is_not(app, worker):
    worker.say("+commutes to Globex")
    app.work()
    worker.delete(f"/v1/memories/{memory_id(worker, 'commutes')}")
    app.work()
    assert (worker.memories(), worker.memories(history=True)) == ([], [BADGE])


@pytest.mark.parametrize("move", [False, True])
def test_the_search_after_an_erase_erases(app, worker, move):
    worker.delete("/v1/facts/employer?erase=true")
    user = moved(worker) if move else worker
    app.work()
    assert "Globex" not in json.dumps(export_pages(user))


def test_an_erase_reaches_a_memory_that_a_plain_delete_hid(app, worker):
    for query in ("", "?erase=true"):
        worker.delete(f"/v1/facts/employer{query}")
        app.work()
    assert "4471" not in json.dumps(export_pages(worker))


def reword(user, word, text):
    user.ok("PATCH", f"/v1/memories/{memory_id(user, word)}", {"text": text})


@pytest.mark.parametrize("move", [False, True])
def test_repeats_of_an_old_wording_go_and_their_facts_stay(app, ada, move):
    ada.say("+earns 50,000", session="a")
    ada.record("b", "Budget?", reply("On your 50,000 salary, rent for 1,200"))
    ada.say("offer=50,000", session="c")
    app.work()
    reword(ada, "earns", "earns 60,000, up from 50,000")
    user = moved(ada) if move else ada
    app.work()

    assert (user.memories(), progress(user)) == (["earns 60,000, up from 50,000"], (0, 0))
    assert "offer is 50,000" in user.memories(history=True)
    assert user.facts() == {"offer": "50,000"}
    shown = given(user, "budget on a 50,000 salary")
    assert ("Budget?" in shown, "your 50,000" in shown) == (True, False)


def test_a_rewording_that_was_undone_takes_no_repeats(app, ada):
    ada.say("+earns 50,000", session="a")
    ada.record("b", "Budget?", reply("On your 50,000 salary, rent for 1,200"))
    app.work()
    reword(ada, "earns", "earns 60,000")
    reword(ada, "earns", "earns 50,000")
    app.work()
    assert "your 50,000" in given(ada, "salary")


@pytest.mark.parametrize(
    ("said", "wording", "stays"),
    [
        ("I earn 50,000", "Earns 60,000", False),
        ("I earn 50,000", "Earns 50,000 a year before tax", True),
        ("I live in Perth", "Lives in Oslo", False),
        ("I am allergic to peanuts", "Has a severe peanut allergy", True),
    ],
)
def test_the_offline_extractor_takes_only_what_a_rewording_makes_untrue(
    make_app, said, wording, stays
):
    ada = make_app().user()
    echo = f"Since {said.replace('I am', 'I are').replace('I ', 'you ')}, plan ahead."
    ada.say(said, session="a")
    ada.record("b", "Any advice?", reply(echo))
    ada.app.work()
    reword(ada, "", wording)
    ada.app.work()
    assert (echo in given(ada, echo), ada.memories()) == (stays, [wording])
