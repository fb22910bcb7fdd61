"""Forget wins against whatever is in flight. Every table, Redis key and S3 object is searched."""

import pytest

from tests.support.faults import DROP_REPLY, OUTAGES, REFUSE
from tests.support.rig import mirrored

WORD = "zebu"
ASKED = {"session_id": "s", "message": f"A last {WORD}", "message_id": "q"}


@pytest.fixture
def eve(rig, faults, eve):
    """Has the word in every place that can hold text."""
    eve.record("s", *(f"{WORD} number {n}" for n in range(6)))
    eve.ok("PUT", f"/v1/sessions/{WORD}/state", {"state": {"note": WORD}})
    rig.catch_up()
    return eve


@pytest.fixture
def assert_forgotten(rig, faults, eve):
    """Looks at once, and again after every job has run. Then the user starts afresh."""

    def look():
        assert not faults.traces_of(WORD)
        assert faults.belongings_of(eve.key) == {"redis fence": 1}

    def check():
        look()
        rig.catch_up()
        look()
        assert faults.jobs_in(faults.queue_url) == faults.jobs_in(faults.dead_url) == 0
        eve.say("A new life", id="q")
        rig.finish_work()
        assert mirrored(faults, eve.key) == (["A new life"], {"latest": "A new life"})
        assert (eve.transcript(), eve.memories()) == (["A new life"], ["Said: A new life"])

    return check


def test_forget_empties_every_store_and_spares_other_users(rig, faults, eve, assert_forgotten):
    tables = {"sessions", "messages", "claims", "passages", "postings"}
    assert faults.traces_of(WORD) == tables | {"redis window", "redis facts", "s3"}
    other = rig.app.user()
    other.say("I stay")
    rig.catch_up()
    before = faults.belongings_of(other.key)
    eve.delete("/v1/me")
    assert_forgotten()
    assert faults.belongings_of(other.key) == before


def test_forget_wins_against_a_queued_job(eve, assert_forgotten):
    eve.say(f"Another {WORD}")
    eve.delete("/v1/me")
    assert_forgotten()


@pytest.mark.parametrize(
    ("name", "matching"),
    [("anthropic", b""), ("gemini", b""), ("redis", b".version"), ("redis", b"summary")],
    ids=["extraction", "embedding", "facts on their way", "summary on its way"],
)
def test_forget_wins_against_a_worker_in_flight(rig, faults, eve, assert_forgotten, name, matching):
    eve.say(f"Another {WORD}")
    with rig.held(faults.proxies[name].hold(matching), rig.work) as working:
        eve.delete("/v1/me")
    assert working.result() == 0
    assert_forgotten()


@pytest.mark.parametrize("path", ["/v1/context", "/v1/sessions/new/messages"])
def test_forget_wins_against_a_request_that_has_yet_to_reach_redis(
    rig, faults, eve, assert_forgotten, path
):
    faults.flush_redis()
    said = {"messages": [{"role": "user", "content": WORD}]}
    body = {"session_id": "s"} if path == "/v1/context" else said
    slow = rig.new_app().user(eve.id)
    with rig.held(faults.redis.hold(WORD.encode()), lambda: slow.post(path, **body)):
        eve.delete("/v1/me")
    assert_forgotten()


def test_forget_wins_against_a_turn_riding_in_the_queue(faults, eve, assert_forgotten):
    with faults.postgres.failing(REFUSE):
        eve.post("/v1/chat", **ASKED)
    eve.delete("/v1/me")
    assert_forgotten()


def test_forget_wins_against_a_dead_letter_that_is_sent_again(rig, faults, eve, assert_forgotten):
    with faults.postgres.failing(REFUSE):
        eve.say(f"Another {WORD}")
        rig.work_until_dead()
    eve.delete("/v1/me")
    assert_forgotten()


def test_a_dead_letter_from_before_forget_does_not_join_a_fresh_start(rig, faults, eve):
    with faults.postgres.failing(REFUSE):
        eve.say(f"Another {WORD}")
        rig.work_until_dead()
    eve.delete("/v1/me")
    eve.say("A new life")
    rig.catch_up()
    assert eve.transcript() == ["A new life"]
    assert not faults.traces_of(WORD)


@pytest.mark.parametrize(("postgres_fails", "status"), [(False, 409), (True, 200)])
def test_forget_wins_against_a_reply_still_being_written(
    rig, faults, eve, assert_forgotten, postgres_fails, status
):
    slow = rig.new_app().user(eve.id)
    with rig.held(faults.anthropic.hold(), lambda: slow.call("POST", "/v1/chat", ASKED)) as asking:
        eve.delete("/v1/me")
        if postgres_fails:
            faults.postgres.fail(REFUSE)
    faults.heal()
    assert asking.result().status == status
    assert_forgotten()


def test_forget_waits_for_an_object_that_is_being_archived(rig, faults, eve, assert_forgotten):
    eve.say(f"Another {WORD}")
    with rig.held(faults.s3.hold(b"PUT /"), rig.catch_up):
        assert eve.call("DELETE", "/v1/me").status == 503
    eve.delete("/v1/me")
    assert_forgotten()


@pytest.mark.parametrize(
    ("name", "fault"),
    [("postgres", REFUSE), ("redis", 429), ("redis", DROP_REPLY), ("s3", 500), ("s3", DROP_REPLY)],
)
def test_an_unfinished_forget_says_so_and_can_be_repeated(
    faults, eve, assert_forgotten, name, fault
):
    with faults.proxies[name].failing(fault), faults.sqs.failing(REFUSE):
        reply = eve.call("DELETE", "/v1/me")
    assert (reply.status, reply.headers["Retry-After"]) == (503, "2")
    assert reply.body["detail"].startswith("Forget is not finished, so send it again.")
    eve.delete("/v1/me")
    assert_forgotten()


@pytest.mark.parametrize("fault", OUTAGES)
def test_the_worker_finishes_a_forget_that_nobody_repeats(rig, faults, eve, monkeypatch, fault):
    monkeypatch.setattr("twotier.adapters.aws.s3._TIMEOUT_SECONDS", 0.3)
    with faults.s3.failing(fault):
        assert rig.new_app().user(eve.id).call("DELETE", "/v1/me").status == 503
    assert faults.traces_of(WORD) == {"s3"}
    rig.finish_work()
    assert not faults.traces_of(WORD)
