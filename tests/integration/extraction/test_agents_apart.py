"""The worker keeps each agent's memories apart, and shows the extractor what one agent sees."""

import pytest

from tests.support.judge import judging_extractor, progress, reply

AGENTS = {"x": "xerus", "y": "yeti"}


@pytest.fixture
def app(make_app):
    return make_app(extractor=judging_extractor("divorce"), window_messages=4)


def memories(user):
    return {(m["text"], m["agent"]) for m in user.get("/v1/memories")["memories"]}


def find(user, text, agent):
    listed = user.get("/v1/memories")["memories"]
    return next(
        f"/v1/memories/{m['id']}" for m in listed if (m["text"], m["agent"]) == (text, agent)
    )


def knows(user, agent):
    hits = user.recall("divorce", agent=agent, top_k=50)
    context = user.context("elsewhere", "what did we say about the divorce?", agent=agent)
    return "divorce" in context["system"] + " ".join(hit["text"] for hit in hits)


def assert_unmixed(app):
    """Each agent's texts hold its animal, and those with no agent hold a newt."""
    for request in app.services.extractor.requests:
        text = repr(request)
        assert sum(word in text for word in AGENTS.values()) <= 1, text
        assert "tagged" not in text
        own = " ".join(m.text for m in request.messages if m.is_new)
        assert "newt" not in own or not any(word in text for word in AGENTS.values()), text


def test_no_call_mixes_agents_and_no_memory_replaces_or_joins_another_scopes(app, ada):
    ada.record("n", "+likes tea; +has a newt", reply("A newt!"))
    for turn in range(4):
        for agent, word in AGENTS.items():
            said = f"+likes tea; +feeds a {word} {turn}" if turn < 3 else f"Is that {word} ill?"
            session = f"{agent}{turn // 3}"
            ada.record(session, said, reply(word), agent=agent, metadata={"tagged": 1})
            trip = {"text": f"Always mention the {word}", "type": "instruction"}
            ada.post("/v1/memories", memories=[trip], agent=agent)
        if turn:
            app.work()
    ada.record("x2", "+likes xerus milk>likes tea; +sold it>has a kayak", agent="x")
    ada.post("/v1/memories", memories=[{"text": "has a kayak"}])
    ada.record("n2", "What about that newt?")
    app.work()
    for agent in AGENTS:  # their digests and summaries fall behind together
        first = ada.get(f"/v1/sessions/{agent}0/messages")["messages"][2]["id"]
        ada.delete(f"/v1/sessions/{agent}0/messages/{first}")
    app.work()

    assert_unmixed(app)
    requests = app.services.extractor.requests
    assert any(r.summary for r in requests)
    assert any("xerus" in repr(r.messages) and "has a newt" in repr(r.memories) for r in requests)
    kept = {("likes tea", None), ("likes tea", "y"), ("has a kayak", None), ("sold it", "x")}
    assert kept < memories(ada)
    assert progress(ada) == (0, 0)


def test_turns_of_several_agents_add_up_to_a_batch(make_app):
    app = make_app(extractor=judging_extractor(), extract_every_turns=3)
    ada = app.user()
    for agent in "xyy":
        ada.record(agent, "+rows", agent=agent)
        app.work()
    assert memories(ada) == {("rows", "x"), ("rows", "y")}


def tell(app, ada, x, shared=None):
    if shared:
        ada.record("n", f"{shared}; newt")
    ada.record("x", f"{x}; xerus", agent="x")
    ada.record("y", "The divorce worries my yeti", agent="y")
    app.work()


@pytest.mark.parametrize(
    ("x", "shared", "removal", "y_knows"),
    [
        ("+had a divorce", None, ("had a divorce", "x"), True),
        ("+had a divorce", None, "x", True),
        ("+had a divorce", None, None, None),
        ("the divorce", "+had a divorce", ("had a divorce", None), False),
        ("the divorce", "+had a divorce", "x", False),
        ("the divorce", "a divorce", None, False),
        ("status=divorce", None, ("status is divorce", "x"), False),
        ("status=divorce", None, "x", False),
    ],
)
def test_a_removal_is_followed_for_just_those_who_could_see_the_thing(
    app, ada, x, shared, removal, y_knows
):
    """`removal` is a memory to delete, or who is asked to forget. None: nothing is reached."""
    tell(app, ada, x, shared)
    if isinstance(removal, tuple):
        ada.delete(find(ada, *removal))
    else:
        ada.record("ask", "Please forget divorce", agent=removal)
    app.work()
    expected = (True, True) if y_knows is None else (False, y_knows)
    assert (knows(ada, "x"), knows(ada, "y")) == expected
    assert progress(ada) == (0, 0)
    assert_unmixed(app)
