"""A memory's `type` and `pinned`."""

import pytest

from tests.support.issuer import FakeIssuer
from tests.support.notation import notation_extractor

BOTH = {"type": "instruction", "pinned": True}
NEITHER = {"type": "note", "pinned": False}


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor())


def save(user, text, **fields):
    [memory_id] = user.post("/v1/memories", memories=[{"text": text, **fields}])["ids"]
    return f"/v1/memories/{memory_id}"


def flags(memory):
    return {name: memory[name] for name in BOTH}


def listed(user):
    return {memory["text"]: flags(memory) for memory in user.get("/v1/memories")["memories"]}


def test_a_memory_is_an_unpinned_note_unless_it_is_saved_otherwise(ada):
    save(ada, "likes tea")
    save(ada, "answer in metric", **BOTH)

    assert listed(ada) == {"likes tea": NEITHER, "answer in metric": BOTH}


@pytest.mark.parametrize(("before", "after"), [(NEITHER, BOTH), (BOTH, NEITHER)])
@pytest.mark.parametrize("flag", BOTH)
def test_an_edit_of_one_flag_changes_nothing_else(ada, before, after, flag):
    path = save(ada, "answer in metric", said_at="2024-01-01T00:00:00Z", **before)
    memory, edit = ada.get(path), {flag: after[flag]}

    assert ada.ok("PATCH", path, edit) == memory | edit | {"degraded": []}
    assert ada.get(path) == memory | edit


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("together", [True, False])
def test_duplicates_keep_the_flags_of_both(ada, order, together):
    first = {"text": "be brief", "type": "instruction", "pinned": False}
    memories = [first, {"text": "Be brief.", "type": "note", "pinned": True}][::order]

    for batch in [memories] if together else [[memory] for memory in memories]:
        ada.post("/v1/memories", memories=batch)

    assert list(listed(ada).values()) == [BOTH]


def test_saying_a_memory_again_leaves_its_flags(app, ada):
    path = save(ada, "be brief", **BOTH)
    ada.say("+be brief")
    app.work()

    assert ada.get(path)["sources"]
    assert listed(ada) == {"be brief": BOTH}


@pytest.mark.parametrize("text", ["be very brief", "Be brief!", "likes tea"])
def test_a_rewording_keeps_the_flags_even_if_it_joins_another_memory(ada, text):
    save(ada, "likes tea")
    edited = ada.ok("PATCH", save(ada, "be brief", **BOTH), {"text": text})

    assert (edited["text"], flags(edited)) == (text, BOTH)
    assert all(flags(earlier) == BOTH for earlier in edited["replaced"])


def test_a_return_to_an_earlier_wording_does_not_bring_back_its_flags(ada):
    path = save(ada, "be brief", **BOTH)
    assert flags(ada.ok("PATCH", path, {"text": "be very brief", **NEITHER})) == NEITHER

    assert flags(ada.ok("PATCH", path, {"text": "be brief"})) == NEITHER


def test_a_pin_passes_to_each_replacement_until_it_is_taken_off(app, ada):
    def replace(text, old):
        ada.say(f"+{text}>{old}", id=text.split()[-1])
        app.work()
        [memory] = ada.get("/v1/memories")["memories"]
        assert memory["text"] == text
        return memory

    save(ada, "drives a van", pinned=True)
    assert replace("drives a bus", "drives a van")["pinned"]
    tram = replace("drives a tram", "drives a bus")
    assert tram["pinned"]

    ada.ok("PATCH", f"/v1/memories/{tram['id']}", {"pinned": False})
    assert not replace("drives a taxi", "drives a tram")["pinned"]


def test_a_pin_returns_to_what_a_deleted_message_had_replaced(app, ada):
    save(ada, "drives a van")
    ada.say("+drives a bus>drives a van", id="m")
    app.work()
    save(ada, "drives a bus", pinned=True, sources=[{"session_id": "s", "message_id": "m"}])

    ada.delete("/v1/sessions/s/messages/m")

    assert listed(ada) == {"drives a van": NEITHER | {"pinned": True}}


def test_a_user_with_a_token_sets_both_flags_and_only_on_their_own_memory(make_app):
    with FakeIssuer() as issuer:
        app = make_app(jwt_issuer=issuer.name, jwt_audiences=(issuer.audience,))
        ada, bo = (app.user_with_token(u.id, issuer.token(u.id)) for u in (app.user(), app.user()))
        path = save(ada, "be brief", **BOTH)

        assert bo.call("PATCH", path, NEITHER).status == 404
        assert flags(ada.get(path)) == BOTH
        assert flags(ada.ok("PATCH", path, NEITHER)) == NEITHER


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ({}, "send `text`, `type`, `pinned` or `metadata`"),
        ({"pinned": None}, "send `text`, `type`, `pinned` or `metadata`"),
        ({"text": " ", "pinned": True}, "text: is blank"),
        ({"text": "other", "pinned": "yes"}, "pinned:"),
        ({"text": "other", "type": "rule"}, "'note' or 'instruction'"),
    ],
)
def test_a_bad_edit_is_named_and_changes_nothing(ada, edit, named):
    reply = ada.call("PATCH", save(ada, "be brief"), edit)

    assert reply.status == 422
    assert named in reply.body["detail"]
    assert listed(ada) == {"be brief": NEITHER}
