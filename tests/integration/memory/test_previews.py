"""A preview says what the delete then does, and changes nothing."""

import pytest

from tests.support.given import assistant, memory_path
from tests.support.notation import notation_extractor
from tests.support.transfer import exported


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor())


@pytest.fixture
def ada(app):
    ada = app.user()
    ada.say("city=Oslo", "old")
    ada.record("s", {"role": "user", "content": "city=Bergen", "id": "m"}, assistant("Rainy"))
    app.work()
    return ada


def everything(user):
    return exported(user), user.me(), user.recall("city"), user.app.sql("TABLE twotier.tombstones")


def texts(affected):
    found = [item["text"] for item in affected["messages"] + affected["memories"]]
    return found + [fact["value"] for fact in affected["facts"]]


BERGEN, OSLO = ["city is Bergen", "Bergen"], ["city is Oslo", "Oslo"]
TURN = ["city=Bergen", "Rainy"]
ALL_CLAIMS = ["city is Bergen", "city is Oslo", "Bergen", "Oslo"]


@pytest.mark.parametrize(
    ("path", "query", "deleted", "withdrawn", "restored"),
    [
        ("{memory}", "", BERGEN, TURN, OSLO),
        ("/v1/sessions/s", "", TURN + BERGEN, [], OSLO),
        ("/v1/sessions/s/messages/m", "", ["city=Bergen", *BERGEN], ["Rainy"], OSLO),
        ("/v1/sessions/s/messages/m", "?and_later=true", TURN + BERGEN, [], OSLO),
        ("/v1/facts/city", "", ["Bergen"], [*TURN, "city is Bergen"], []),
        ("/v1/facts/city", "?erase=true", ALL_CLAIMS, ["city=Oslo", *TURN], []),
    ],
)
def test_it_agrees_with_the_delete(app, ada, path, query, deleted, withdrawn, restored):
    path = path.format(memory=memory_path(ada, "Bergen"))
    before = everything(ada)

    preview = ada.get(f"{path}/delete-preview{query}")

    assert everything(ada) == before
    found = [texts(preview[group]) for group in ("deleted", "withdrawn", "restored")]
    assert found == [deleted, withdrawn, restored]
    done = ada.delete(path + query)
    assert all(done[count] == preview[count] for count in done.keys() & preview.keys())
    assert list(ada.facts().values()) == restored[1:]


def test_its_lists_are_capped_and_its_counts_are_not(ada):
    ada.record("long", *(f"line {n}" for n in range(60)))

    preview = ada.get("/v1/sessions/long/delete-preview")

    assert (preview["messages"], len(preview["deleted"]["messages"])) == (60, 50)
    assert preview["truncated"]
