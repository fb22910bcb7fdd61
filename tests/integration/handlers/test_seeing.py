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

    taught, *rest = extraction(ada)
    learned = {"state": "done", "facts": list(ada.facts()), "memories": [memory]}
    assert taught == waiting | learned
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
    assert "cut off" in found["reason"]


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


def values(fact):
    return [fact["value"], *(past["value"] for past in fact["history"])]


def test_a_fact_shows_its_sources_and_history_until_it_is_erased(app, ada):
    assert ada.call("GET", "/v1/facts/location").status == 404
    for city in ("Paris", "Rome"):
        ada.say(f"I live in {city}.", id=city)
        app.work()

    fact = ada.get("/v1/facts/Location")
    assert (fact["key"], fact["items"], values(fact)) == ("location", None, ["Rome", "Paris"])
    sources = [value["sources"] for value in (fact, *fact["history"])]
    assert sources == [[{"session_id": "s", "message_id": city}] for city in ("Rome", "Paris")]

    ada.delete("/v1/facts/location")
    assert values(ada.get("/v1/facts/location")) == [None, "Rome", "Paris"]
    ada.delete("/v1/facts/location?erase=true")
    ada.delete("/v1/facts/never")
    assert [ada.call("GET", f"/v1/facts/{key}").status for key in ("location", "never")] == [
        404
    ] * 2


def test_a_facts_history_is_bounded(ada, monkeypatch):
    monkeypatch.setattr("twotier.adapters.postgres.memory.fact_history.MAX_HISTORY", 2)
    for value in "abcd":
        ada.ok("PUT", "/v1/facts/grade", {"value": value})
    assert values(ada.get("/v1/facts/grade")) == ["d", "c", "b"]


def test_a_fact_is_a_list_only_if_it_is_given_as_one(ada):
    for value, items in (("Perth, Australia", None), (["Perth, Australia"], ["Perth, Australia"])):
        assert ada.ok("PUT", "/v1/facts/homes", {"value": value})["items"] == items
        assert ada.get("/v1/facts/homes")["items"] == items
    reply = ada.ok("PUT", "/v1/facts/Homes", {"value": ["Oslo", "Rome", "Oslo"]})
    assert (reply["key"], reply["items"]) == ("homes", ["Oslo", "Rome"])
    assert ada.facts() == {"homes": reply["value"]} == {"homes": "Oslo, Rome"}


@pytest.mark.parametrize(
    ("value", "status", "field"),
    [
        ([], 422, "value:"),
        (["a", " "], 422, "value.1:"),
        ([1], 422, "value.0:"),
        (None, 422, "value:"),
        (["a" * 500, "b" * 500], 413, "value:"),
    ],
)
def test_a_bad_list_is_refused(ada, value, status, field):
    reply = ada.call("PUT", "/v1/facts/x", {"value": value})
    assert (reply.status, reply.body["detail"].split()[0]) == (status, field)


@pytest.mark.parametrize(
    "target",
    ["memories/{}", "sessions/s", "sessions/s/messages/a", "sessions/s/messages/a?and_later=true"],
)
def test_a_preview_changes_nothing_and_gives_the_counts_of_its_delete(app, ada, target):
    ada.say("I live in Paris.", id="a")
    ada.say("I am allergic to shellfish.", id="b")
    app.work()
    target = "/v1/" + target.format(ada.get("/v1/memories")["memories"][0]["id"])
    before = ada.get("/v1/export")

    path, _, query = target.partition("?")
    preview = ada.get(f"{path}/delete-preview?{query}")

    assert (ada.get("/v1/export"), app.queue.jobs) == (before, [])
    counts = ada.delete(target)
    assert counts.pop("degraded") == []
    assert counts.items() <= preview.items()
    assert len(preview["deleted"]["memories"]) == counts["memories"] > 0


def test_pending_counts_the_search_for_repeats(app, ada):
    [memory] = ada.post("/v1/memories", memories=[{"text": "Keeps bees."}])["ids"]
    app.work()
    ada.delete(f"/v1/memories/{memory}")
    assert ada.me()["pending"] == 1


def test_a_rewording_says_what_it_had_to_do_without(app, ada):
    [memory] = ada.post("/v1/memories", memories=[{"text": "Keeps bees."}])["ids"]
    app.queue.is_down = True
    reply = ada.ok("PATCH", f"/v1/memories/{memory}", {"text": "Keeps wasps."})
    assert (reply["text"], reply["degraded"]) == ("Keeps wasps.", ["queue"])


def test_history_shows_what_a_request_to_forget_withdrew(app, ada):
    ada.say("I am allergic to shellfish.")
    app.work()
    [key] = ada.facts()
    ada.say("Please forget that I am allergic to shellfish.", "later", id="ask")
    app.work()

    request = {"session_id": "later", "message_id": "ask"}
    assert ada.get("/v1/memories?q=shellfish")["memories"] == []
    [memory] = ada.get("/v1/memories?history=true&q=shellfish")["memories"]
    assert (memory["outdated"], memory["withdrawn_by"]) == (True, request)
    fact = ada.get(f"/v1/facts/{key}")
    assert (values(fact), fact["history"][0]["withdrawn_by"]) == ([None, "shellfish"], request)
    assert "forget" in extraction(ada, "later")[0]["reason"]

    ada.say("I am allergic to shellfish.", "again")
    app.work()
    assert ada.get(f"/v1/memories/{memory['id']}")["withdrawn_by"] is None
