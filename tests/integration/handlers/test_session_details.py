"""One session: its title and metadata, and its messages from either end."""

from tests.support.transfer import export_pages, import_pages

SESSION = "/v1/sessions/s"


def test_a_title_set_by_hand_stays_until_it_is_given_back(app, ada):
    assert ada.call("GET", SESSION).status == 404
    assert ada.call("PATCH", SESSION, {"title": "Bees"}).status == 404
    ada.record("s", "I am planning a long trip to Lisbon in May.", metadata={"a": 1})
    before = ada.get(SESSION)
    for bad in ({}, {"title": " "}, {"metadata": {"a": [1]}}, {"agent": "b"}):
        assert ada.call("PATCH", SESSION, bad).status == 422
    assert ada.ok("PATCH", SESSION, {"title": "Mine"}) == before | {"title": "Mine"}
    assert app.user().call("PATCH", SESSION, {"title": "Theirs"}).status == 404
    ada.ok("PATCH", SESSION, {"metadata": {"b": True}})

    app.work()
    ada.delete(f"{SESSION}/messages/{ada.say('I will take the night train there.')}")
    app.work()
    copy = app.user()
    import_pages(copy, export_pages(ada))
    copy.delete(f"{SESSION}/messages/{copy.say('I will stay near the river.')}")
    app.work()

    for user in (ada, copy):
        [listed] = user.get("/v1/sessions")["sessions"]
        assert (listed["title"], listed["metadata"]) == ("Mine", {"b": True})
        assert listed == user.get(SESSION)
    digests = ada.context("new", "What did we talk about last time?")["digests"]
    assert [digest["title"] for digest in digests] == ["Mine"]
    assert ada.ok("PATCH", SESSION, {"title": None})["title"] not in ("Mine", None)


def test_messages_are_paged_from_either_end(ada):
    ada.record("s", *"abcde")
    for order, expected in {"asc": ["ab", "cd", "e"], "desc": ["ed", "cb", "a"]}.items():
        pages, cursor = [], ""
        while cursor is not None:
            page = ada.get(f"{SESSION}/messages?order={order}&limit=2&cursor={cursor}")
            pages.append("".join(message["content"] for message in page["messages"]))
            cursor = page["next_cursor"]
        assert pages == expected
    assert ada.call("GET", f"{SESSION}/messages?order=newest").status == 422
