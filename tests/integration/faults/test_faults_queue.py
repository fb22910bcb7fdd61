"""SQS is down, alone or with Postgres, and connections die while nobody uses them."""

import pytest

from tests.support.faults import DROP_REPLY, HANG, OUTAGES, REFUSE

SAID = {"messages": [{"id": "1", "role": "user", "content": "one"}]}
ASKED = {"session_id": "s", "message": "one", "message_id": "1"}


@pytest.mark.parametrize("fault", OUTAGES)
def test_without_sqs_the_turn_is_stored_and_the_next_job_extracts_it(rig, faults, eve, fault):
    caller = rig.impatient(eve, "queue") if fault == HANG else eve
    with faults.sqs.failing(fault):
        assert caller.record("s", "one")["degraded"] == ["queue"]
    rig.finish_work()
    assert (eve.transcript(), eve.memories()) == (["one"], [])
    eve.say("two")
    rig.finish_work()
    assert eve.memories() == ["Said: one", "Said: two"]


def test_without_sqs_the_chat_answers_and_the_sweep_extracts_it(rig, faults, eve):
    with faults.sqs.failing(REFUSE):
        assert eve.post("/v1/chat", **ASKED)["degraded"] == ["queue"]
    rig.catch_up()
    assert eve.memories() == ["Said: one"]


def test_repeating_a_chat_makes_up_for_its_lost_job(rig, faults, eve):
    with faults.sqs.failing(REFUSE):
        eve.post("/v1/chat", **ASKED)
    assert eve.post("/v1/chat", **ASKED)["degraded"] == []
    rig.finish_work()
    assert eve.memories() == ["Said: one"]


@pytest.mark.parametrize(("path", "body"), [("/v1/sessions/s/messages", SAID), ("/v1/chat", ASKED)])
def test_a_turn_that_nothing_durable_took_is_a_503_and_leaves_nothing(rig, faults, eve, path, body):
    with faults.postgres.failing(REFUSE), faults.sqs.failing(500):
        reply = eve.call("POST", path, body)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "2")
    rig.finish_work()
    assert not faults.belongings_of(eve.key)


def test_a_turn_too_large_to_ride_is_a_503(faults, eve):
    messages = [{"role": "user", "content": "word " * 20_000}] * 11
    with faults.postgres.failing(REFUSE):
        reply = eve.call("POST", "/v1/sessions/s/messages", {"messages": messages})
    assert reply.status == 503
    assert "1 MiB" in reply.body["detail"]


def test_a_riding_turn_whose_receipt_was_lost_can_be_resent(rig, faults, eve):
    with faults.postgres.failing(REFUSE):
        with faults.sqs.failing(DROP_REPLY):
            assert eve.call("POST", "/v1/sessions/s/messages", SAID).status == 503
        eve.post("/v1/sessions/s/messages", **SAID)
    assert faults.jobs_in(faults.queue_url) == 2
    rig.finish_work()
    assert (eve.transcript(), eve.memories()) == (["one"], ["Said: one"])


def test_jobs_that_are_delivered_twice_do_their_work_once(rig, faults, eve):
    with faults.postgres.failing(REFUSE):
        eve.say("one")
    while jobs := rig.receive():
        assert rig.deliver(jobs) == rig.deliver(jobs) == []
    assert (eve.transcript(), eve.memories()) == (["one"], ["Said: one"])


def use_everything(rig, eve, text):
    answer = eve.post("/v1/chat", session_id=text, message=text)
    assert (answer["reply"], answer["degraded"]) == (f"You said: {text}", [])
    rig.catch_up()
    assert eve.delete(f"/v1/sessions/{text}")["degraded"] == []


@pytest.mark.parametrize("silently", [False, True])
@pytest.mark.parametrize("name", ["postgres", "redis", "sqs", "s3", "gemini", "anthropic"])
def test_a_connection_killed_while_idle_is_replaced_unseen(rig, faults, eve, name, silently):
    use_everything(rig, eve, "one")
    assert faults.proxies[name].kill_connections(silently=silently)
    use_everything(rig, eve, "two")


@pytest.mark.unpooled("an idle client has no backend of its own to end")
def test_a_connection_that_postgres_ended_is_replaced_unseen(rig, faults, eve):
    """As Neon does when it suspends."""
    use_everything(rig, eve, "one")
    assert faults.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    use_everything(rig, eve, "two")
