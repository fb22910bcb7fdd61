"""What an agent and a filter let a recall, a context and a chat see."""

import pytest

from tests.support.app import ScriptedExtractor
from tests.support.digests import give_digests
from twotier.adapters.postgres.search.queries import nearest_memories, nearest_messages

BLUE, RED = {"project": "blue"}, {"project": "red"}
# Two ways to keep things apart: what a write has on each side, and what reads the first side.
APART = {
    "agents": ({"agent": "coach"}, {"agent": "tutor"}, {"agent": "coach"}),
    "projects": ({"metadata": BLUE}, {"metadata": RED}, {"filter": BLUE}),
}
apart = pytest.mark.parametrize(("here", "there", "scope"), APART.values(), ids=APART)


def texts(hits):
    return sorted(hit["text"] for hit in hits)


def said(text, role="user", **fields):
    return {"role": role, "content": text, **fields}


def test_a_search_sees_what_has_no_agent_and_the_named_agents(app, ada):
    for agent in (None, "coach", "tutor"):
        ada.record(f"with-{agent}", f"My kayak is with {agent}.", agent=agent, keep="transcript")
        ada.post("/v1/memories", memories=[{"text": f"Told {agent} of a kayak."}], agent=agent)
    unrelated = ["Taxes are due.", "Jo bakes bread.", "It snowed.", "The printer is new."]
    ada.record("last", *unrelated, "The kayak leaks.", keep="transcript")
    app.work()
    [[row]] = app.sql(
        "SELECT max(m.id) FROM twotier.messages m JOIN twotier.users u ON u.id = user_id"
        " WHERE key = %s",
        [ada.key],
    )

    def nearest(find, agent):
        model = app.services.embedder.name
        return app.services.database.run(lambda db: find(db, ada.key, [row], model, 10, agent))

    seen = {None: ["None"], "coach": ["None", "coach"], "*": ["None", "coach", "tutor"]}
    for agent, names in seen.items():
        messages = [f"My kayak is with {name}." for name in names]
        memories = [f"Told {name} of a kayak." for name in names]
        found = texts(ada.recall("kayak", agent=agent, top_k=20))
        assert found == sorted([*messages, *memories, *unrelated, "The kayak leaks."])
        assert len(nearest(nearest_memories, agent)) == len(names)
        assert len(nearest(nearest_messages, agent)) == len(names)


def test_a_context_takes_its_sessions_agent_and_refuses_another(ada):
    ada.record("gym", "I squat ninety kilos.", agent="coach")
    ada.record("maths", "I failed the algebra exam.", agent="tutor")
    ada.record("today", "Morning", agent="coach")
    ada.record("plain", "Morning")
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})

    own, every = ada.context("today", "any news?"), ada.context("today", "any news?", agent="*")

    assert "squat" in own["system"]
    assert "algebra" not in own["system"]
    assert "algebra" in every["system"]
    assert ada.context("new", agent="tutor", filter=RED)["facts"] == {"name": "Ada"}
    for session in ("today", "plain"):
        refused = ada.call("POST", "/v1/context", {"session_id": session, "agent": "tutor"})
        assert (refused.status, refused.body["detail"][:6]) == (409, "agent:")


@apart
def test_nothing_in_a_context_comes_from_outside_its_scope(app, ada, here, there, scope):
    advice = said("For the shop I suggest Postgres, or else Mongo.", "assistant")
    ada.record("here", "Which database suits my shop?", advice, **here)
    ada.record("there", "I decided on Mongo for Zanzibar.", "Always greet me as Zanzibar.", **there)
    app.work()
    give_digests(ada)
    ada.record("there-unread", "My shop has moved to Zanzibar.", **there)

    for query in (
        "What database did you suggest for the shop?",
        "What did we talk about last time?",
        "What was the second one?",
        "What did I say today about Zanzibar?",
        "thanks!",
    ):
        context = ada.context("new", query, **scope)
        assert "Zanzibar" not in context["system"], query
        assert {digest["session_id"] for digest in context["digests"]} <= {"here"}, query
        assert "Zanzibar" in ada.context("new", query, agent="*")["system"]
    for fields, sessions in ((scope, ["here"]), ({"agent": "*"}, ["here", "there"])):
        digests = ada.context("new", "Summarise our conversations so far", **fields)["digests"]
        assert [digest["session_id"] for digest in digests] == sessions
    assert "Postgres" in ada.context("new", "What database did you suggest?", **scope)["system"]


@apart
def test_a_few_rows_in_scope_are_found_among_many_close_ones(app, ada, here, there, scope):
    wanted = [f"The {thing} invoice is late." for thing in ("roof", "boat", "piano")]
    ada.record("here", *wanted, keep="transcript", **here)
    crowd = [f"The invoice is overdue, number {n % 5}." for n in range(150)]
    for session in ("a", "b"):
        ada.record(session, *crowd, keep="transcript", **there)

    for _ in ("by keywords", "by meaning too"):
        assert texts(ada.recall("overdue invoice", **scope)) == sorted(wanted)
        assert texts(ada.context(None, "overdue invoice", **scope)["recalled"]) == sorted(wanted)
        app.work()


def test_what_was_said_in_two_projects_is_found_under_each(make_app):
    def script(request):
        return {"memories": [{"text": "Deploys on Fridays.", "sources": [1]}]}

    app = make_app(extractor=ScriptedExtractor(script))
    ada = app.user()
    for name, metadata in (("blue", BLUE), ("red", RED)):
        ada.record(name, "We deploy on Fridays.", metadata=metadata)
        app.work()
        ada.record(name, "When do we deploy?", keep="transcript")

    for wanted in (BLUE, RED):
        hits = ada.recall("When do we deploy?", filter=wanted)
        assert texts(hits) == ["Deploys on Fridays.", "We deploy on Fridays.", "When do we deploy?"]
    assert ada.memories() == ["Deploys on Fridays."]
    assert ada.recall("When do we deploy?", filter={"project": "green"}) == []


def test_a_messages_own_metadata_is_laid_over_its_sessions_and_types_differ(ada):
    odd = 'a "b".$*\\'
    values = {"number": 1, "text": "1", "truth": True, "odd": odd, "minus": -2.5e-9}
    tagged = [said(f"{name} pears", metadata={odd: value}) for name, value in values.items()]
    ada.record("s", *tagged, "bare pears", said("red pears", metadata=RED), metadata=BLUE)

    def found(wanted):
        return [text.split()[0] for text in texts(ada.recall("pears", filter=wanted))]

    for name, value in values.items():
        assert found({odd: value}) == found({odd: value} | BLUE) == [name]
    assert found({odd: [1.0, True]}) == ["number", "truth"]
    assert found(RED) == ["red"]
    assert found(RED | {odd: 1}) == []
    assert found(BLUE) == sorted([*values, "bare"])
    assert len(found({})) == 7
    system = ada.context("new", "pears", filter=BLUE)["system"]
    assert "bare pears" in system
    assert "blue" not in system


def test_a_standing_memory_that_lacks_the_key_passes_a_filter(ada):
    tags = {"Be blue.": BLUE, "Be red.": RED, "Be brief.": None, "Be kind.": {"desk": 1}}
    wishes = [{"text": text, "type": "instruction", "metadata": tag} for text, tag in tags.items()]
    ada.post("/v1/memories", memories=wishes)

    assert texts(ada.context(filter=BLUE)["standing"]) == ["Be blue.", "Be brief.", "Be kind."]
    assert texts(ada.recall("be", filter=BLUE)) == ["Be blue."]


def test_what_replaced_a_hit_comes_along_only_if_it_passes_the_filter(app, ada):
    for name, city, metadata in (("blue", "Oslo", BLUE), ("red", "Bergen", RED)):
        ada.record(name, f"I live in {city}.", metadata=metadata)
        app.work()

    hits = ada.recall("Oslo", filter=BLUE)

    assert [(hit["text"], hit["outdated"]) for hit in hits] == [("I live in Oslo.", True)]
    assert "Bergen" in str(ada.recall("Oslo", top_k=2))


@pytest.mark.parametrize("path", ["/v1/chat", "/v1/chat/stream"])
def test_a_chat_reads_in_its_scope_and_records_both_turns_in_it(app, ada, path):
    ada.record("old", "My kayak is green.", agent="coach", metadata=BLUE)
    ada.record("other", "My kayak is purple.", agent="coach", metadata=RED)
    asked = {"session_id": "s", "message": "What colour is my kayak?", "filter": BLUE}

    reply = str(ada.post(path, **asked, agent="coach", metadata={"desk": 1}, keep="transcript"))

    assert "green" in reply
    assert "purple" not in reply
    assert len(ada.recall("kayak", agent="coach", filter={"desk": 1})) == 2
    assert ada.recall("kayak") == []
    assert ada.call("POST", path, asked | {"agent": "tutor"}).status == 409
    assert "green" in str(ada.post(path, **asked, agent="*"))
    assert ada.recall("kayak") == []
