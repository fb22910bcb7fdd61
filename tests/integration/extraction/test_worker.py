"""The model proposes, code decides, and no failure passes for "nothing found"."""

import pytest

from tests.support.app import ScriptedExtractor, lambda_context
from tests.support.notation import notation_extractor
from tests.support.providers import CUT_OFF, REFUSAL, FakeAnthropic
from twotier.core.extraction.job_run import JobRun
from twotier.errors import ModelUnavailable
from twotier.handlers import extract


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor())


def progress(user):
    status = user.me()
    return status["pending"], status["failed"]


def test_a_burst_costs_one_call_that_sees_the_turns_facts_and_memories_before_it(app, ada):
    ada.say("diet=vegan")
    app.work()
    ada.say("Do you cook?", role="assistant")
    ada.say("yes", created_at="2024-03-10T23:00:00-05:00")
    ada.say("daily", session="other")
    app.work()

    [_, request] = app.services.extractor.requests
    shown = [(m.number, m.session, m.text, m.is_new) for m in request.messages]
    assert shown == [
        (1, 1, "diet=vegan", False),
        (2, 1, "Do you cook?", True),
        (3, 1, "yes", True),
        (4, 2, "daily", True),
    ]
    assert request.messages[2].said_at.isoformat() == "2024-03-10T23:00:00-05:00"
    assert request.facts == {"diet": "vegan"}
    assert [(memory.number, memory.text) for memory in request.memories] == [(1, "diet is vegan")]


def test_small_talk_yields_nothing(make_app):
    ada = make_app().user()
    ada.record("s", "Hi there!", {"role": "assistant", "content": "I love jazz."}, "ok, thanks")
    ada.app.work()
    assert (ada.facts(), ada.memories(), progress(ada)) == ({}, [], (0, 0))


def test_nothing_is_learned_from_what_only_the_assistant_said(make_app):
    echo = ScriptedExtractor(lambda _: {"memories": [{"text": "Likes jazz", "sources": [1]}]})
    ada = make_app(extractor=echo).user()
    system = {"role": "system", "content": "User likes jazz"}
    ada.record("s", system, {"role": "assistant", "content": "You like jazz!"}, "ok")
    ada.app.work()

    assert [message.role for message in echo.requests[0].messages] == ["assistant", "user"]
    assert (ada.memories(), progress(ada)) == ([], (0, 0))


@pytest.mark.parametrize(
    "citation",
    [{"sources": []}, {"sources": [9]}, {"replaces": 4}, {"replaces_proposal": 2}],
    ids=str,
)
def test_citing_what_was_not_shown_is_retried_and_then_fails_visibly(make_app, citation):
    liar = ScriptedExtractor(lambda _: {"memories": [{"text": "x", "sources": [1], **citation}]})
    ada = make_app(extractor=liar).user()
    ada.say("I like tea")
    ada.app.work()

    assert (ada.memories(), progress(ada), len(liar.requests)) == ([], (0, 1), 4)
    assert "I like tea" in ada.context("other", "drinks")["system"], "it is still of use"


@pytest.mark.parametrize("outcome", [CUT_OFF, REFUSAL])
@pytest.mark.parametrize(("times", "failed"), [(1, 0), (4, 1)])
def test_a_cut_off_or_refused_answer_is_a_failure(make_app, outcome, times, failed):
    with FakeAnthropic() as claude:
        claude.queue(*[outcome] * times)
        keys = {"anthropic_api_key": claude.key, "anthropic_base_url": claude.url}
        ada = make_app(extractor=None, **keys).user()
        ada.say("I like tea")
        ada.app.work()
    assert (progress(ada), len(claude.requests)) == ((0, failed), min(times + 1, 4))


def test_a_backlog_is_worked_off_in_bounded_batches_and_continued_when_time_is_up(app, ada):
    ada.record("s", *(f"k{n}=v" for n in range(100)))
    [job] = app.queue.jobs
    app.queue.jobs.clear()
    job_run, extractor = JobRun.lasting(120), app.services.extractor
    propose = extractor.script

    def slow(request):
        job_run.deadline -= 110
        return propose(request)

    extractor.script = slow
    app.services.worker.work(job, job_run)
    assert (len(ada.facts()), len(app.queue.jobs)) == (40, 1)

    app.work()
    assert (len(ada.facts()), progress(ada)) == (100, (0, 0))


def test_two_workers_at_once_make_one_memory(app, ada):
    extractor = app.services.extractor
    propose = extractor.script

    def overtaken(request):
        extractor.script = lambda _: {"memories": [{"text": "Enjoys tea", "sources": [1]}]}
        app.services.worker.work(app.queue.jobs[0], JobRun.lasting(120))
        return propose(request)

    extractor.script = overtaken
    ada.say("+I like tea")
    app.work()
    assert ada.memories() == ["Enjoys tea"]


def test_extraction_can_wait_for_every_third_turn_or_the_sweep(make_app, postgres_server):
    app = make_app(
        extractor=notation_extractor(),
        extract_every_turns=3,
        database_url=postgres_server.create_database(),
    )
    app.services.migrate()
    ada, counts = app.user(), []
    for key in "abcd":
        ada.say(f"{key}=v")
        app.work()
        counts.append(len(ada.facts()))
    assert counts == [0, 0, 3, 3]

    app.services.sweep.run(JobRun.lasting(120))
    app.work()
    assert len(ada.facts()) == 4


def test_only_allowed_keys_are_set_and_secrets_never_reach_the_model(make_app):
    app = make_app(extractor=notation_extractor(), fact_keys=("homeTown", "card"))
    ada = app.user()
    ada.say("HomeTown=Oslo; diet=vegan; card=4111 1111 1111 1111")
    app.work()

    assert ada.facts() == {"homeTown": "Oslo"}
    assert "4111" not in str([app.services.extractor.requests, ada.memories()])


def test_a_failed_job_fails_only_its_own_users_records(app, ada):
    bo = app.user()
    propose = app.services.extractor.script

    def down_but_for_bo(request):
        if "b=fine" not in repr(request):
            raise ModelUnavailable("scripted")
        return propose(request)

    app.services.extractor.script = down_but_for_bo
    ada.say("a=stuck")
    bo.say("b=fine")
    ada.say("hello")
    records = [
        {
            "messageId": str(n),
            "receiptHandle": "receipt",
            "body": job.model_dump_json(),
            "attributes": {"MessageGroupId": job.user, "ApproximateReceiveCount": "1"},
        }
        for n, job in enumerate(app.queue.jobs)
    ]

    def failures(records):
        result = extract.create_handler(app.services)({"Records": records}, lambda_context())
        return [failure["itemIdentifier"] for failure in result["batchItemFailures"]]

    assert failures(records) == ["0", "2"]
    assert failures(records[:1]) == ["0"]
    assert bo.facts() == {"b": "fine"}
