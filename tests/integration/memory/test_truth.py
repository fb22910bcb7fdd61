"""The newest statement wins. What it replaced is history, and is never shown as current."""

import pytest

from tests.support.notation import notation_extractor

MARCH, JUNE = "2024-03-01T09:00:00Z", "2024-06-01T09:00:00Z"


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor())


def learn(user, text, **fields):
    message_id = user.say(text, **fields)
    user.app.work()
    return message_id


def outdated(user, query):
    return {hit["text"]: hit["outdated"] for hit in user.recall(query, kinds=["message"])}


def only_memory(user):
    [memory] = user.get("/v1/memories")["memories"]
    return f"/v1/memories/{memory['id']}"


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["in order", "older last"])
@pytest.mark.parametrize("one_batch", [False, True])
def test_message_time_decides_whatever_the_arrival_order(app, ada, order, one_batch):
    said = [("employer=Acme", MARCH), ("employer=Birch", JUNE)]
    for text, time in (said[n] for n in order):
        (ada.say if one_batch else lambda *a, **k: learn(ada, *a, **k))(text, created_at=time)
    app.work()

    assert ada.facts() == {"employer": "Birch"}
    assert ada.memories() == ["employer is Birch"]
    assert ada.memories(history=True) == ["employer is Acme", "employer is Birch"]
    assert outdated(ada, "employer") == {"employer=Acme": True, "employer=Birch": False}
    assert [m["text"] for m in ada.get(only_memory(ada))["replaced"]] == ["employer is Acme"]
    assert "outdated) employer=Acme" in ada.context("other", "employer Acme")["system"]


def test_arrival_order_breaks_a_tie(ada):
    learn(ada, "city=Oslo", created_at=MARCH)
    learn(ada, "city=Bergen", created_at=MARCH)
    assert ada.facts() == {"city": "Bergen"}


def test_one_update_erases_no_other(ada):
    learn(ada, "diet=vegan")
    learn(ada, "location=Porto")
    assert ada.context()["facts"] == {"diet": "vegan", "location": "Porto"}


def test_a_direct_edit_beats_earlier_messages_even_unread_ones_but_not_later_ones(app, ada):
    learn(ada, "diet=vegetarian")
    ada.say("diet=pescatarian")
    ada.ok("PUT", "/v1/facts/diet", {"value": "vegan"})
    app.work()
    assert (ada.facts(), ada.memories()) == ({"diet": "vegan"}, [])

    learn(ada, "diet=keto")
    assert ada.facts() == {"diet": "keto"}


def test_a_deleted_fact_is_not_set_by_an_earlier_message(app, ada):
    ada.say("diet=vegan")
    ada.delete("/v1/facts/diet")
    app.work()
    assert (ada.facts(), outdated(ada, "diet")) == ({}, {})


@pytest.mark.parametrize("one_batch", [False, True])
def test_a_memory_is_replaced_and_returns_when_its_replacement_goes(app, ada, one_batch):
    ada.say("+owns a kayak")
    if not one_batch:
        app.work()
    sold = learn(ada, "+sold the kayak>owns a kayak")
    assert ada.memories() == ["sold the kayak"]
    assert [hit["text"] for hit in ada.recall("kayak", kinds=["memory"])] == ["sold the kayak"]

    ada.delete(f"/v1/sessions/s/messages/{sold}")
    assert ada.memories(history=True) == ada.memories() == ["owns a kayak"]


def test_an_old_claim_said_again_is_current_again(ada):
    learn(ada, "+likes tea")
    learn(ada, "+hates tea>likes tea")
    learn(ada, "+Likes  tea!")
    assert ada.memories() == ["likes tea"]
    assert len(ada.get(only_memory(ada))["sources"]) == 2


@pytest.mark.parametrize("said_at", [None, MARCH], ids=["in order", "older last"])
def test_adding_to_a_list_outdates_nothing_and_each_item_goes_with_its_message(ada, said_at):
    nuts = learn(ada, "I react to nuts; allergies=nuts")
    longer = {"key": "allergies", "value": "nuts, fish", "items": ["nuts", "fish"]}
    ada.app.services.extractor.script = lambda request: {
        "facts": [longer | {"sources": [len(request.messages)]}]
    }
    learn(ada, "And to fish", created_at=said_at)
    assert ada.facts() == {"allergies": "nuts, fish"}
    assert not any(outdated(ada, "nuts").values())

    ada.delete(f"/v1/sessions/s/messages/{nuts}")
    assert ada.facts() == {"allergies": "fish"}


def test_a_temporary_thing_ends_at_the_speakers_midnight(ada):
    learn(
        ada,
        "visiting=Rome@2024-03-12; mood=calm@2999-01-01",
        created_at="2024-03-10T09:00:00+09:00",
    )

    assert ada.facts() == ada.context()["facts"] == {"mood": "calm"}
    history = {m["text"]: m for m in ada.get("/v1/memories?history=true")["memories"]}
    assert history["visiting is Rome"]["ends_at"] == "2024-03-12T15:00:00Z"
    assert ada.memories() == ["mood is calm"]


def test_no_write_path_makes_a_duplicate(ada):
    learn(ada, "+I like tea")
    ids = ada.post("/v1/memories", memories=[{"text": t} for t in ("i like tea.", "new", "New")])
    other = ids["ids"][1]
    merged = ada.ok("PATCH", f"/v1/memories/{other}", {"text": "I LIKE TEA"})

    assert ids["ids"] == [merged["id"], other, other]
    assert ada.memories() == ["I like tea"]


def test_an_edited_memory_keeps_its_id_and_is_deleted_with_its_earlier_wordings(ada):
    learn(ada, "+drinks coffee")
    learn(ada, "+drinks tea>drinks coffee")
    path = only_memory(ada)
    for text in ("drinks green tea", "drinks tea", "drinks white tea", "Drinks white tea."):
        edited = ada.ok("PATCH", path, {"text": text})
        assert (edited["text"], only_memory(ada)) == (text, path)
    assert [m["text"] for m in edited["replaced"]] == [
        "drinks tea",
        "drinks green tea",
        "drinks coffee",
    ]

    ada.delete(path)
    assert ada.memories(history=True) == ada.memories() == ["drinks coffee"]


def test_what_replaced_a_match_is_recalled_before_it_whatever_its_words(ada):
    learn(ada, "I live in Oslo; city=Oslo", session="a", created_at=MARCH)
    learn(ada, "Moved! ; city=Bergen", session="b", created_at=JUNE)
    ada.record("c", *(f"I live for weekend number {n}" for n in range(12)), keep="transcript")
    ada.app.work()

    assert [hit["text"] for hit in ada.recall("live in Oslo?")[:2]] == [
        "city is Bergen",
        "I live in Oslo; city=Oslo",
    ]
    assert "Moved!" in ada.recall("live in Oslo?", kinds=["message"])[0]["text"]
    assert "Bergen" not in str(ada.recall("live in Oslo?", until="2024-04-01T00:00:00Z"))


@pytest.fixture
def allergic(make_app):
    """To nuts and then to shellfish, by the offline extractor. Gives each memory's path too."""
    user = make_app().user()
    for text in ("I am allergic to nuts.", "I am also allergic to shellfish."):
        learn(user, text)
    assert user.facts() == {"allergies": "nuts, shellfish"}
    shellfish, nuts = (f"/v1/memories/{m['id']}" for m in user.get("/v1/memories")["memories"])
    return user, {"nuts": nuts, "shellfish": shellfish}


@pytest.mark.parametrize(("item", "left"), [("nuts", "shellfish"), ("shellfish", "nuts")])
@pytest.mark.parametrize("how", ["delete the memory", "reword the memory", "set the fact"])
def test_an_item_of_a_list_and_its_memory_go_together(allergic, item, left, how):
    user, memories = allergic
    if how == "set the fact":
        user.ok("PUT", "/v1/facts/allergies", {"value": left})
    elif how == "reword the memory":
        user.ok("PATCH", memories[item], {"text": "I am allergic to soy."})
        user.app.work()
        left += ", soy"
    else:
        user.delete(memories[item])

    assert user.facts() == {"allergies": left}
    assert all(listed in str(user.memories()) for listed in left.split(", "))
    assert item not in str(user.memories())
