"""A session's title and digest never outlive what they may rest on."""

import pytest

from tests.support.app import ScriptedExtractor
from tests.support.digests import DIGEST, TITLE, digests, give_digests
from tests.support.notation import notation_extractor
from tests.support.transfer import export_pages, exported, import_pages
from twotier.core.recording.recorder import new_turn
from twotier.models.basics import Caller, microseconds
from twotier.models.messages import NewMessage

KEPT = (TITLE, DIGEST)


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor())


@pytest.fixture
def ada(app):
    ada = app.user()
    ada.say("hello", id="first")
    ada.say("+has a kayak", id="second")
    ada.say("hello", "other")
    app.work()
    give_digests(ada)
    assert digests(ada) == {"s": KEPT, "other": KEPT}
    return ada


def digest_seq(user):
    return {record["id"]: record["digest_seq"] for record in exported(user, "session")}["s"]


@pytest.mark.parametrize(
    "target",
    [
        "/v1/sessions/s/messages/first",
        "/v1/sessions/s/messages/second?and_later=true",
        "/v1/sessions/s/messages/first?and_later=true",
        "/v1/memories/{id}",
    ],
)
def test_a_delete_drops_those_of_its_session_at_once(ada, target):
    [kayak] = ada.get("/v1/memories")["memories"]

    ada.delete(target.format(**kayak))

    assert digests(ada) == {"other": KEPT}
    assert digest_seq(ada) == 0, "it is due from the start"


def test_other_writes_leave_them(ada):
    ada.say("more")
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})
    ada.ok("PUT", "/v1/sessions/s/state", {"state": {}})
    import_pages(ada, export_pages(ada))
    [tea] = ada.post("/v1/memories", memories=[{"text": "likes tea"}])["ids"]
    ada.delete(f"/v1/memories/{tea}")

    assert digests(ada) == {"s": KEPT, "other": KEPT}


@pytest.mark.parametrize("target", ["/v1/sessions/s", "/v1/sessions/s/messages/first"])
def test_an_import_does_not_bring_them_back(ada, target):
    pages = export_pages(ada)
    ada.delete(target)

    import_pages(ada, pages)

    assert digests(ada) == {"other": KEPT}


def test_forget_leaves_neither(app, ada):
    app.sql(
        "UPDATE twotier.sessions s SET title = u.key || 'title', digest = u.key || 'digest'"
        " FROM twotier.users u WHERE u.id = s.user_id AND u.key = %s",
        [ada.key],
    )
    assert app.traces_of(f"{ada.key}title") == ["sessions"]

    ada.delete("/v1/me")

    assert app.traces_of(f"{ada.key}title") == app.traces_of(f"{ada.key}digest") == []


def test_a_turn_that_is_stored_late_is_still_to_be_digested(app, ada):
    late = new_turn(Caller(ada.key, True), "s", [NewMessage(role="user", content="late")])
    ada.say("on time")
    give_digests(ada)

    app.services.recorder.store_queued(late)

    assert 0 < digest_seq(ada) < microseconds(late.received_at)
    assert digests(ada)["s"] == KEPT


def test_the_worker_writes_them_again_from_what_is_left(make_app):
    def quote(request):
        said = " ".join(message.text for message in request.messages)
        wanted = [(digest.session, f"{digest.text or ''} {said}") for digest in request.digests]
        return {"digests": [{"session": n, "title": text, "text": text} for n, text in wanted]}

    app = make_app(extractor=ScriptedExtractor(quote))
    ada = app.user()
    ada.say("alpha")
    ada.say("bravo", id="b")
    app.work()
    assert digests(ada) == {"s": ("alpha bravo", "alpha bravo")}

    ada.delete("/v1/sessions/s/messages/b")
    assert ada.me()["pending"] == 1
    app.work()

    assert digests(ada) == {"s": ("alpha", "alpha")}
