"""Export and import carry a user whole."""

import json
from pathlib import Path

import pytest

from tests.support.digests import give_digests
from tests.support.notation import notation_extractor
from tests.support.transfer import export_pages, exported, import_pages


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor(), window_messages=2)


@pytest.fixture
def ada(app):
    """A user with a little of everything."""
    ada = app.user()
    ada.say("city=Oslo; +owns a kayak", created_at="2024-03-10T23:30:00-08:00", name="Ada", id="m1")
    app.work()
    ada.record("s", "city=Bergen; +sold it>owns a kayak", "trip=Rome@2999-01-01", "bye")
    ada.record("t", {"role": "system", "content": "rules"}, "unread=v", keep="transcript")
    deep = json.loads('{"k":' * 31 + "1" + "}" * 31)
    ada.ok("PUT", "/v1/sessions/t/state", {"state": deep})
    [memory] = ada.post("/v1/memories", memories=[{"text": "likes tea"}])["ids"]
    ada.ok("PATCH", f"/v1/memories/{memory}", {"text": "likes green tea", "pinned": True})
    ada.post("/v1/memories", memories=[{"text": "be brief", "type": "instruction"}])
    ada.delete("/v1/facts/gone")
    app.work()
    give_digests(ada)
    return ada


def view(user):
    contexts = [user.context(session, "kayak city") for session in "st"]
    lists = ("sessions", "sessions/s/messages", "memories?history=true", "facts", "me")
    return [user.get(f"/v1/{path}") for path in lists] + [c | {"timings_ms": 0} for c in contexts]


@pytest.mark.parametrize("limit", [1, 3, 200])
def test_a_user_round_trips_with_no_new_extraction(app, ada, limit):
    bo, calls = app.user(), len(app.services.extractor.requests)
    pages = export_pages(ada, limit)
    assert all(len(page["records"]) <= limit for page in pages)

    for page in pages:
        import_pages(bo, [page])
        app.work()

    assert exported(bo) == exported(ada)
    assert view(bo) == view(ada)
    assert len(app.services.extractor.requests) == calls


def test_importing_again_changes_nothing(app, ada):
    before = exported(ada)
    assert import_pages(ada, export_pages(ada)) == 0
    assert exported(ada) == before


def test_an_import_brings_back_nothing_that_was_deleted_unless_the_user_was_forgotten(app, ada):
    pages, before = export_pages(ada), exported(ada)
    [tea] = [m for m in ada.get("/v1/memories")["memories"] if "tea" in m["text"]]
    ada.delete(f"/v1/memories/{tea['id']}")
    ada.delete("/v1/sessions/s")

    import_pages(ada, pages)
    assert (ada.memories(history=True), ada.facts(), ada.window()) == (["be brief"], {}, [])
    assert ada.context("s")["summary"] is None

    ada.delete("/v1/me")
    import_pages(ada, pages)
    assert exported(ada) == before


def test_imported_history_still_follows_deletes(app, ada):
    bo = app.user()
    import_pages(bo, export_pages(ada))
    bergen = bo.get("/v1/sessions/s/messages")["messages"][1]["id"]

    bo.delete(f"/v1/sessions/s/messages/{bergen}")

    assert bo.facts()["city"] == "Oslo"
    assert "owns a kayak" in bo.memories()


def test_a_page_that_conflicts_is_refused_whole(app, ada):
    bo = app.user()
    bo.say("something else", id="m1")
    assert bo.call("POST", "/v1/import", ada.get("/v1/export")).status == 409
    assert (bo.me()["messages"], bo.me()["facts"]) == (1, 0)


def test_an_empty_reply_is_passed_over(app):
    said = {"type": "message", "session_id": "s", "seq": 1, "created_at": "2024-01-01T00:00:00Z"}
    question = said | {"id": "q", "role": "user", "content": "Hello?"}
    reply = said | {"id": "r", "role": "assistant", "content": ""}
    bo = app.user()

    assert import_pages(bo, [{"version": 1, "records": [question, reply]}]) == 1
    assert bo.transcript() == ["Hello?"]


def test_an_export_in_format_1_still_opens_whole(app):
    saved = Path(__file__).parents[2] / "formats" / "export-1.jsonl"
    pages = [json.loads(line) for line in saved.read_text(encoding="utf-8").splitlines()]
    bo = app.user()

    assert import_pages(bo, pages) == sum(len(page["records"]) for page in pages)

    assert bo.facts() == {"city": "Bergen", "trip": "Rome"}
    assert bo.memories() == ["city is Bergen", "likes green tea", "sold it", "trip is Rome"]
    assert bo.context("s")["summary"].startswith("city=Oslo")
