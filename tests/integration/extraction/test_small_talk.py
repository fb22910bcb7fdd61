"""A turn that plainly holds nothing costs no model call and no embedding."""

import pytest

from tests.support.judge import judging_extractor, progress, reply
from tests.support.recording_embedder import RecordingEmbedder

WELCOME = "You're welcome! Is there anything else I can help with?"


@pytest.fixture
def app(make_app, embedder):
    return make_app(extractor=judging_extractor(), embedder=RecordingEmbedder(embedder))


def cost(user, before, *turn):
    """The texts that the turn has the extractor read, and those that it has embedded."""
    user.record("s", "Plan my trip", reply(before))
    user.app.work()
    model, embedder = user.app.services.extractor, user.app.services.embedder
    model.requests.clear()
    embedder.calls.clear()
    user.record("s", turn[0], *map(reply, turn[1:]))
    user.app.work()
    assert progress(user) == (0, 0)
    return [[m.text for m in r.messages if m.is_new] for r in model.requests], embedder.calls


@pytest.mark.parametrize(
    ("before", "turn"),
    [
        ("Take the train.", ["thanks!"]),
        ("Take the train.", ["ok great, I appreciate it", "Glad I could help. Have a nice day!"]),
        ("Take the train. Do you want the times?", ["Thank you!", WELCOME]),
        (WELCOME, ["ok bye", "Bye!"]),
        ("Toma el tren.", ["¡Muchas gracias!", "¡De nada!"]),
    ],
)
def test_it_costs_nothing(ada, before, turn):
    assert cost(ada, before, *turn) == ([], [])


@pytest.mark.parametrize(
    ("before", "turn"),
    [
        ("Are you vegan?", ["yes"]),
        ("Shall I book it for Friday?", ["ok", "Great!"]),
        ("Let me know if Friday suits.", ["Perfect, thanks"]),
        ("When do you train?", ["Morning"]),
        ("Take the train.", ["I'm not ok"]),
        ("Take the train.", ["Hi, I'm Will"]),
        ("Take the train.", ["thanks!", "You're welcome! I'll remind you on Friday."]),
    ],
)
def test_an_answer_or_a_reply_with_substance_is_read(ada, before, turn):
    assert cost(ada, before, *turn)[0] == [turn]


def test_a_reply_that_waited_to_be_read_is_not_lost(app, ada):
    ada.say("Plan my trip")
    app.work()
    ada.record("s", reply("Take the train."), "thanks")
    app.work()
    new = [m.text for m in app.services.extractor.requests[-1].messages if m.is_new]
    assert new == ["Take the train.", "thanks"]


def test_what_it_pushes_out_of_the_window_is_still_summarised(make_app):
    ada = make_app(extractor=judging_extractor(), window_messages=2).user()
    for turn in [("Plan my trip", "Take the train."), ("thanks", WELCOME), ("bye", "Bye!")]:
        ada.record("s", turn[0], reply(turn[1]))
        ada.app.work()
    assert (ada.context("s")["summary"], progress(ada)) == (
        "Plan my trip | Take the train.",
        (0, 0),
    )
    assert len(ada.app.services.extractor.requests) == 2
