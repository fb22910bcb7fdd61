"""The worker, once a JWT user's daily allowance is used up."""

import pytest

from tests.support.judge import given, judging_extractor, memory_id, progress
from twotier.core.extraction.job_run import JobRun
from twotier.errors import BadModelOutput
from twotier.models.jobs import Job

pytest_plugins = ["tests.support.allowance"]

LONG = " ".join(f"word {n}" for n in range(500))


@pytest.fixture
def spent(limited):
    app, ada, server = limited(extractor=judging_extractor("shellfish"))
    ada.say("+is allergic to shellfish")
    ada.say(LONG, "long")
    app.work()
    app.services.extractor.requests.clear()
    return app, ada, server


def sweep(app, user):
    app.services.sweep.resume(JobRun.lasting(120))
    app.queue.jobs[:] = [job for job in app.queue.jobs if job.user == user.key]
    app.work()


def test_extraction_waits_whoever_wakes_the_worker_and_resumes_the_next_day(spent, day):
    app, ada, server = spent
    embedded = day.used(ada, "embedding")
    ada.say("+has a kayak")
    app.work()
    server.say("+has a canoe")
    app.work()
    sweep(app, ada)
    pending, failed = progress(ada)
    assert (app.services.extractor.requests, pending >= 2, failed) == ([], True, 0)
    assert day.used(ada, "embedding") == embedded > 1000
    assert "kayak" in given(ada, "kayak")

    day.end()
    sweep(app, ada)
    assert ada.memories() == ["has a canoe", "has a kayak", "is allergic to shellfish"]
    used = day.used(ada)
    server.say("+has a raft")
    app.work()
    assert day.used(ada) == used > 0
    assert "has a raft" in ada.memories()


def test_a_removal_is_searched_for_and_is_not_learned_again_from_what_waited(spent, day):
    app, ada, _ = spent
    ada.say("+gets hives from shellfish", "second")
    ada.say("+has a kayak", "third")
    ada.delete(f"/v1/memories/{memory_id(ada, 'allergic')}")
    app.work()
    assert all(request.checks for request in app.services.extractor.requests)
    assert "shellfish" not in given(ada, "allergic to shellfish")

    day.end()
    sweep(app, ada)
    assert (ada.memories(), progress(ada)) == (["has a kayak"], (0, 0))


def test_calls_whose_answers_are_refused_count(limited, day):
    app, ada, _ = limited(extractor=judging_extractor())

    def refuse(request):
        raise BadModelOutput("Refused.")

    app.services.extractor.script = refuse
    ada.say(LONG)
    app.work()
    assert (len(app.services.extractor.requests), day.used(ada) > 1000) == (1, True)


def test_a_turn_that_rode_in_the_queue_is_limited_too(spent):
    app, ada, _ = spent
    ada.say("+has a kayak")
    [job] = app.queue.jobs
    turn = {"user": ada.key, "session_id": "s", "messages": [], "received_at": "2026-01-01T00:00Z"}
    app.queue.jobs[:] = [Job.model_validate(job.model_dump(mode="json") | {"turn": turn})]
    app.work()
    assert not app.services.extractor.requests
