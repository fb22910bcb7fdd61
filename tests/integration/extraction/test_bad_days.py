"""What fails on one text is set aside, visibly. An outage sets nothing aside."""

from itertools import cycle

import pytest

from tests.support.judge import judging_extractor, memory_id, progress, reply, shown
from tests.support.recording_embedder import RecordingEmbedder
from twotier.core.extraction.job_run import JobRun
from twotier.errors import BadModelOutput, EmbedderUnavailable, ModelUnavailable
from twotier.models.jobs import Job

ERRORS = [BadModelOutput, ModelUnavailable, KeyError]


@pytest.fixture
def model():
    return judging_extractor("shellfish")


@pytest.fixture
def app(make_app, model, embedder):
    return make_app(extractor=model, embedder=RecordingEmbedder(embedder))


def fail(model, error, when):
    """Gives the function that mends it."""
    propose = model.script

    def script(request):
        if when(request):
            raise error("scripted")
        return propose(request)

    model.script = script
    return lambda: setattr(model, "script", propose)


def retry(user):
    user.app.services.backlog.retry_failed()
    user.app.services.worker.work(Job(user=user.key), JobRun.lasting(120))


def poisoned(request):
    return "poison" in repr(request)


def record(user, count, poison_at=None):
    user.record("s", *(f"k{n}={'poison' if n == poison_at else 'v'}" for n in range(count)))


def digest(user):
    return user.get("/v1/sessions")["sessions"][0]["digest"]


@pytest.mark.parametrize("error", ERRORS)
def test_one_bad_message_is_set_aside_and_can_be_retried(app, ada, model, error):
    mend = fail(model, error, poisoned)
    record(ada, 25, poison_at=3)
    app.work()
    assert (len(ada.facts()), progress(ada)) == (24, (0, 1))
    assert ada.context("s")["summary"] == "k0=v | k1=v | k2=v | k4=v"

    mend()
    retry(ada)
    assert (len(ada.facts()), progress(ada)) == (25, (0, 0))


@pytest.mark.parametrize("error", ERRORS[1:])
def test_an_outage_sets_nothing_aside_and_full_batches_follow_it(app, ada, model, error):
    mend = fail(model, error, lambda _: True)
    record(ada, 30)
    for _ in range(8):
        with pytest.raises(error):
            app.work()
    mend()
    model.requests.clear()
    app.work()
    assert (len(ada.facts()), progress(ada), len(model.requests)) == (30, (0, 0), 1)


@pytest.mark.parametrize("pattern", ["FP", "FPP", "FFP", "FPFPPF"])
def test_an_outage_that_comes_and_goes_sets_nothing_aside(app, ada, model, pattern):
    calls = cycle(pattern)
    fail(model, ModelUnavailable, lambda _: next(calls) == "F")
    record(ada, 3)
    for _ in range(10):
        try:
            app.work()
        except ModelUnavailable:
            continue
    assert (len(ada.facts()), progress(ada)) == (3, (0, 0))


@pytest.mark.parametrize("error", ERRORS[:2])
def test_a_summary_and_a_digest_step_over_a_bad_reply(make_app, model, error):
    ada = make_app(extractor=model, window_messages=2).user()
    mend = fail(model, error, poisoned)
    ada.record("s", "one", reply("poison"), "two", reply("three"), "four", reply("five"))
    ada.app.work()
    assert (ada.context("s")["summary"], progress(ada)) == ("one | two | three", (0, 1))
    assert ("five" in digest(ada), "poison" in digest(ada)) == (True, False)

    mend()
    retry(ada)
    assert (ada.context("s")["summary"], progress(ada)) == ("one | poison | two | three", (0, 0))
    assert "poison" in digest(ada)


def test_a_summary_that_always_fails_costs_a_few_calls_and_shows(app, ada, model):
    mend = fail(model, BadModelOutput, lambda request: request.summary)
    record(ada, 40)
    app.work()
    assert (len(ada.facts()), progress(ada)) == (40, (0, 1))
    assert sum(bool(request.summary) for request in model.requests) == 6

    mend()
    retry(ada)
    assert (ada.context("s")["summary"].count("=v"), progress(ada)) == (20, (0, 0))


def test_a_retry_keeps_a_summary_of_messages_that_have_expired(app, ada):
    ada.say("first", created_at="2020-01-01T00:00:00Z", id="expired")
    record(ada, 21)
    app.work()
    app.sql("DELETE FROM twotier.messages WHERE name = 'expired'")
    app.sql("UPDATE twotier.sessions SET summary_failed = true WHERE summary = 'first | k0=v'")
    retry(ada)
    assert app.sql("SELECT 1 FROM twotier.sessions WHERE summary = 'first | k0=v'")


def test_an_answer_that_cites_what_was_not_shown_keeps_its_other_parts(app, ada, model):
    propose = model.script
    invented = {"text": "invented", "sources": [999]}
    model.script = lambda r: propose(r) | {"memories": [invented, *propose(r)["memories"]]}
    record(ada, 39)
    ada.say("something else")
    app.work()
    assert (len(ada.memories()), progress(ada), len(model.requests)) == (39, (0, 1), 4)
    assert ada.context("s")["summary"].count("=v") == 20

    model.script = propose
    retry(ada)
    assert (len(ada.memories()), progress(ada)) == (39, (0, 0))


def test_a_check_steps_over_a_hit_that_looks_like_an_outage(app, ada, model):
    ada.say("+is allergic to shellfish")
    ada.say("An allergic reaction to poison", "b")
    ada.record("c", "Dinner?", reply("Nothing with shellfish"))
    app.work()
    fail(model, ModelUnavailable, lambda request: request.checks and poisoned(request))
    ada.delete(f"/v1/memories/{memory_id(ada, 'shellfish')}")
    app.work()
    assert (progress(ada), "shellfish" in str(ada.recall("shellfish"))) == ((0, 1), False)


def test_a_passage_that_the_embedder_refuses_is_set_aside_and_can_be_retried(app, ada):
    embedder = app.services.embedder
    embedder.refuses = "note 7"
    ada.record("s", *(f"note {n}" for n in range(30)))
    app.work()
    embedded = {text for call in embedder.calls if "note 7" not in call for text in call}
    assert (sum(text.startswith("note") for text in embedded), progress(ada)) == (29, (0, 1))
    assert ada.recall("note 7")[0]["text"] == "note 7"

    embedder.refuses = None
    retry(ada)
    assert (embedder.calls[-1], progress(ada)) == (["note 7"], (0, 0))


def test_an_outage_of_the_embedder_sets_nothing_aside(app, ada, monkeypatch):
    def down(texts, timeout_seconds):
        raise EmbedderUnavailable("scripted")

    monkeypatch.setattr(app.services.embedder, "embed_documents", down)
    ada.say("a note")
    for _ in range(5):
        with pytest.raises(EmbedderUnavailable):
            app.work()
    assert progress(ada) == (1, 0)


def test_a_probe_holds_no_text_of_the_user(app, ada, model):
    ada.say("diet=vegan")
    app.work()
    fail(model, ModelUnavailable, lambda _: True)
    ada.say("city=Oslo")
    with pytest.raises(ModelUnavailable):
        app.work()
    assert not [word for word in ("vegan", "Oslo") if word in shown(model.requests[-1:])]
