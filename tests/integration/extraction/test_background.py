"""The extractor is shown little, but that includes what a new message needs."""

from collections import Counter

import pytest

from tests.support import replacements
from tests.support.app import ScriptedExtractor
from twotier.adapters.postgres.memory import background

# What the first release showed of each kind, with the 30 nearest memories for every message.
FIRST_RELEASE = {
    "shared words": 24,
    "other words": 22,
    "same words, or a question": 12,
}
LONG_REPLY = "Here is a long answer. " * 20
CLEAR = "Yesterday my aunt taught my nephew to bake rye bread in Leeds."


@pytest.fixture
def model():
    return ScriptedExtractor(lambda _: {})


@pytest.fixture
def app(make_app, model):
    return make_app(extractor=model)


@pytest.fixture
def shown_for(ada, model):
    def shown_for(said, session="s"):
        ada.record(session, said, {"role": "assistant", "content": LONG_REPLY})
        ada.app.work()
        return model.requests[-1]

    return shown_for


def test_among_hundreds_of_memories_the_replaced_one_is_shown_as_often_as_ever(ada, model):
    shown = Counter()
    for kind, old, request in replacements.play(ada, model):
        shown[kind] += old in [memory.text for memory in request.memories]

    print(dict(shown))
    assert shown >= Counter(FIRST_RELEASE)
    assert shown["refers back"] >= 6


def test_only_a_statement_that_no_memory_plainly_matches_gets_all_thirty(ada, shown_for):
    texts = [f"Bakes rye bread for the market in week {n}, {'and so on ' * 6}" for n in range(35)]
    ada.post("/v1/memories", memories=[{"text": text} for text in texts])

    assert 8 <= len(shown_for("I bake rye bread for the market", "a").memories) < 15
    assert 8 <= len(shown_for("What is a good oven?", "b").memories) < 15
    assert len(shown_for("I closed my stall", "c").memories) == 30


def test_the_exchange_before_the_last_is_shown_only_to_a_message_that_may_need_it(shown_for):
    for said in ("Name three boats", "Name three cars"):
        shown_for(said)

    def asked(request):
        return [m.text for m in request.messages if m.role == "user" and not m.is_new]

    assert asked(shown_for("The second boat")) == ["Name three boats", "Name three cars"]
    assert asked(shown_for(CLEAR)) == ["The second boat"]


def test_a_clear_message_gets_no_earlier_message_whose_memory_is_shown(model, shown_for):
    taught = "My aunt bakes rye bread in Leeds"
    model.script = lambda _: {"memories": [{"text": "An aunt bakes bread.", "sources": [1]}]}
    shown_for(taught, "a")
    model.script = lambda _: {}

    assert taught not in [m.text for m in shown_for(CLEAR, "b").related]
    assert taught in [m.text for m in shown_for("Is that bread rye?", "c").related]


@pytest.mark.parametrize("later", ["How do I boil an egg?", "My boiler is noisy."])
def test_a_vague_opening_gets_a_recent_plan_that_search_misses(shown_for, later, monkeypatch):
    monkeypatch.setattr(background, "nearest_messages", lambda *_: [])
    plan = "I booked the dentist for Tuesday at 3."
    shown_for(plan, "a")
    for session in "abcd":
        shown_for(later, session)

    assert plan in [m.text for m in shown_for("Make it Thursday instead", "e").related]
