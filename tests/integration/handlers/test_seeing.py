"""What the routes show of how something was learned, and what a delete would do."""

import contextlib
import re
from urllib.parse import quote

import pytest

from tests.support.app import ScriptedExtractor
from twotier.errors import BadModelOutput


def extraction(user, session="s"):
    messages = user.get(f"/v1/sessions/{session}/messages")["messages"]
    return [message["extraction"] for message in messages]


def test_no_delete_runs_with_a_parameter_that_it_does_not_know(app, ada):
    ada.say("I live in Lisbon.", "x", id="x")
    ada.ok("PUT", "/v1/facts/x", {"value": "kept"})
    app.work()
    before = ada.get("/v1/export")
    paths = app.call("GET", "/openapi.json").body["paths"]
    routes = [("DELETE", path) for path in paths if "delete" in paths[path]]
    routes += [("GET", path) for path in paths if path.endswith("/delete-preview")]
    assert len(routes) >= 5

    for method, path in routes:
        for query in ("agent_id=x", "agent_id=", "agent_id", "session_id=x"):
            reply = ada.call(method, re.sub("{.*?}", "x", path) + f"?{query}")
            assert reply.status == 422, (path, query)
            assert reply.body["detail"].startswith(query.partition("=")[0])

    assert ada.get("/v1/export") == before


def test_a_listed_message_says_what_it_taught_or_why_it_did_not(app, ada):
    others = [{"role": role, "content": "Fine."} for role in ("assistant", "system")]
    ada.record("s", "I am allergic to shellfish.", *others, "Hello")
    ada.record("s", "I live in Oslo.", keep="transcript")
    waiting = {"state": "pending", "facts": [], "memories": [], "reason": None, "withdrawn": False}
    assert extraction(ada)[0] == waiting
    app.work()
    [memory] = [memory["id"] for memory in ada.get("/v1/memories")["memories"]]
    ada.ok("PATCH", f"/v1/memories/{memory}", {"text": "Has a severe shellfish allergy."})

    taught, *rest = extraction(ada)
    assert taught == waiting | {"state": "done", "facts": list(ada.facts()), "memories": [memory]}
    for found, why in zip(rest, ("own words", "system", "nothing", "transcript"), strict=True):
        assert why in found["reason"]

    ada.delete(f"/v1/memories/{memory}")
    assert [found["withdrawn"] for found in extraction(ada)] == [True, True, False, False, False]
    assert "withdrawn" in extraction(ada)[0]["reason"]


def test_a_listed_message_says_why_it_failed(make_app):
    def refuse(request):
        raise BadModelOutput("The answer was cut off.")

    app = make_app(extractor=ScriptedExtractor(refuse))
    ada = app.user()
    ada.say("I live in Oslo.")
    for _ in range(10):
        with contextlib.suppress(BadModelOutput):
            app.work()
    [found] = extraction(ada)
    assert found["state"] == "failed"
    assert found["reason"]


def test_a_listed_message_can_be_recorded_as_it_is(ada):
    ada.say("Hello")
    ada.record("copy", *ada.get("/v1/sessions/s/messages")["messages"])
    assert ada.transcript("copy") == ["Hello"]


MEMORIES = [
    "Runs a café in Perth, Australia.",
    "Went to a party in Perth.",
    "Collects art at 100% markup.",
    "寿司が好きです",
    "Любит собак",
    "개를 키운다",
    "ชอบกินมะม่วง",
]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("perth", [1, 0]),
        ("running CAFE", [0]),
        ("Perth, Australia", [0]),
        ("art", [2]),
        ("寿司", [3]),
        ("собака", [4]),
        ("개", [5]),
        ("มะม่วง", [6]),
        ("%", [2]),
        ("perth art\0", []),
        (" ", [6, 5, 4, 3, 2, 1, 0]),
    ],
)
def test_the_memory_list_is_searched_by_words_and_paged(ada, query, found):
    ada.post("/v1/memories", memories=[{"text": text} for text in MEMORIES])
    texts, cursor = [], ""
    while cursor is not None:
        page = ada.get(f"/v1/memories?limit=1&q={quote(query)}&cursor={cursor}")
        texts += [memory["text"] for memory in page["memories"]]
        cursor = page["next_cursor"]
    assert texts == [MEMORIES[n] for n in found]
