"""The first release knew no items and no hidden claims. Its values are safe, and so are today's."""

import pytest

from tests.integration.memory.test_lists import hide
from tests.release.test_deploy_overlap import checkout, released  # noqa: F401 - fixtures
from tests.support.app import User
from tests.support.notation import notation_extractor
from tests.support.transfer import export_pages, import_pages

SAID = [
    *("rent=500", "rent=1,500", "city=Perth, Australia"),
    *("likes=tea", "likes=tea, figs", "likes=tea, figs, jam"),
]


@pytest.fixture
def old(released):  # noqa: F811
    def as_released(user):
        return User(released, user.id, user.headers)

    return as_released


def tell(user, *texts):
    for text in texts:
        user.say(text, id=text.encode().hex())
        user.app.ask("work")


@pytest.mark.parametrize("way", ["migrated", "exported", "written during a deploy"])
def test_a_released_value_is_a_list_only_if_it_was_built_up(
    release, request, database_url, make_app, settings, old, way
):
    if way == "migrated":
        release.load_postgres(database_url)
        app = make_app(extractor=notation_extractor(), **settings)
    else:
        app = request.getfixturevalue("app")
    bo = app.user()
    tell(old(bo), *SAID)
    assert "rent is 500" in old(bo).memories()

    if way == "migrated":
        app.services.migrate()
    elif way == "exported":
        pages, bo = export_pages(old(bo), limit=2), app.user()
        import_pages(bo, pages)
    else:
        bo.say("hello")
        app.work()

    likes = [f"likes is {text[6:]}" for text in SAID[3:]]
    assert bo.memories() == ["city is Perth, Australia", *likes, "rent is 1,500"]
    items = {key: bo.get(f"/v1/facts/{key}").get("items") for key in ("rent", "city", "likes")}
    assert items == {"rent": None, "city": None, "likes": ["tea", "figs", "jam"]}

    ids = {memory["text"]: memory["id"] for memory in bo.get("/v1/memories")["memories"]}
    bo.delete(f"/v1/memories/{ids['likes is tea, figs']}")
    assert bo.facts()["likes"] == "tea, jam"
    for text in ("rent=500", "likes=tea"):
        bo.delete(f"/v1/sessions/s/messages/{text.encode().hex()}")
    assert (bo.facts()["rent"], bo.facts()["likes"]) == ("1,500", "jam")


def test_the_released_code_keeps_a_claim_hidden_until_it_is_said_again(app, old):
    bo = app.user()
    tell(old(bo), "city=Oslo", "city=Bergen")
    hide(bo, items={"city": ["Bergen"]})

    tell(old(bo), "pet=cat")
    assert (old(bo).facts(), old(bo).memories()) == ({"pet": "cat"}, ["pet is cat"])
    assert "Bergen" not in str(old(bo).recall("city Oslo Bergen", kinds=["memory"]))

    tell(old(bo), "city=Bergen;")
    assert bo.facts() == {"city": "Bergen", "pet": "cat"}
    assert bo.memories() == ["city is Bergen", "pet is cat"]


def test_what_the_released_code_decides_by_commas_is_decided_again(app, old):
    bo = app.user()
    for text in SAID[:2]:
        bo.say(text)
        app.work()
    tell(old(bo), "pet=cat")
    bo.post("/v1/memories", memories=[{"text": "sings"}])
    assert bo.memories() == ["pet is cat", "rent is 1,500", "sings"]
