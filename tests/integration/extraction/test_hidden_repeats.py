"""A model can misjudge what a repeat is, so a memory or fact that it names is only hidden."""

import json

import pytest

from tests.support.judge import given, judging_extractor, memory_id, progress
from tests.support.transfer import export_pages, import_pages

BADGE = "I work at Globex and my badge number is 4471"


@pytest.fixture
def app(make_app):
    return make_app(extractor=judging_extractor("Globex"))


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
