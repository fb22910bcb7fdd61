"""A large write is stored at once, and the worker finishes its index."""

import json
from itertools import chain, repeat

import pytest

from twotier.core.extraction.job_run import JobRun
from twotier.core.recording.recorder import new_turn
from twotier.models.basics import Caller
from twotier.models.messages import NewMessage

FILLER = "今天天气很好。" * 300
LIMITS = ("adapters.postgres.database", "models.messages")


@pytest.fixture
def ada(make_app, monkeypatch):
    for module in LIMITS:
        monkeypatch.setattr(f"twotier.{module}.INDEX_AT_ONCE_BYTES", 10_000)
    return make_app().user()


def long_message(name, ending, role="user"):
    return {"id": name, "role": role, "content": f"{name} {FILLER} {ending}"}


def index_of(user):
    return user.app.sql(
        """
        SELECT p.id %% 1024, turn, start, chars, asks, mentions, terms, speaker, is_tool, redacted,
            replaced, unfinished, claim_id IS NULL, (SELECT count(*) FROM twotier.postings
                WHERE user_id = p.user_id AND passage_id = p.id)
        FROM twotier.passages p JOIN twotier.users u ON u.id = user_id WHERE key = %s ORDER BY p.id
        """,
        [user.key],
    )


def index_rest(user, has_time=lambda: True):
    user.app.services.recorder.index_rest(user.key, has_time)


def finds(user, word):
    return any(word in hit["text"] for hit in user.recall(word))


def test_the_worker_ends_with_the_index_that_small_writes_give(ada):
    result = {"type": "tool_result", "id": "c", "output": FILLER}
    messages = [
        long_message("one", "my password is hunter22") | {"name": "Ada"},
        {"role": "assistant", "content": [result, {"type": "text", "text": "熊猫 yesterday"}]},
    ]
    bo = ada.app.user()
    assert [bo.record("s", message)["degraded"] for message in messages] == [[], []]
    assert ada.record("s", *messages)["degraded"] == ["index"]
    assert len(index_of(ada)) == 2
    for user in (ada, bo):
        user.say("Said before the worker came.")
    index_rest(ada)
    assert index_of(ada) == index_of(bo)


def test_indexing_resumes_where_time_ran_out(ada):
    ada.record("s", long_message("one", "熊猫"), long_message("two", "企鹅"))
    assert (finds(ada, "two"), finds(ada, "熊猫")) == (True, False)
    index_rest(ada, chain([True], repeat(False)).__next__)
    assert (finds(ada, "熊猫"), finds(ada, "企鹅")) == (True, False)
    index_rest(ada)
    assert finds(ada, "企鹅")


@pytest.mark.parametrize("removal", ["message", "session", "forget", "withdrawal"])
def test_what_is_removed_during_a_step_is_not_indexed(ada, removal):
    ada.record("s", long_message("one", "熊猫"), long_message("two", "企鹅"))
    source = {"session_id": "s", "message_id": "one"}
    [memory] = ada.post("/v1/memories", memories=[{"text": "Zoo.", "sources": [source]}])["ids"]
    targets = {
        "message": "/v1/sessions/s/messages/one",
        "session": "/v1/sessions/s",
        "forget": "/v1/me",
        "withdrawal": f"/v1/memories/{memory}",
    }
    waiting = [targets[removal]]

    def remove_once_the_text_is_read():
        while waiting:
            ada.delete(waiting.pop())
        return True

    index_rest(ada, remove_once_the_text_is_read)
    assert not any("熊猫" in passage[6] for passage in index_of(ada))
    assert finds(ada, "企鹅") == (removal in ("message", "withdrawal"))


def test_a_memory_that_is_replaced_meanwhile_stays_out_of_recall(ada):
    memories = [{"text": f"{FILLER} {ending}"} for ending in ("熊猫", "企鹅")]
    stored = ada.post("/v1/memories", memories=memories)
    first, _ = stored["ids"]
    assert (stored["degraded"], finds(ada, "企鹅")) == (["index"], False)
    ada.ok("PATCH", f"/v1/memories/{first}", {"text": "Likes zoos."})
    index_rest(ada)
    assert (finds(ada, "熊猫"), finds(ada, "企鹅")) == (False, True)


def test_an_import_is_large_by_all_its_sessions_together(ada):
    ada.record("a", long_message("one", "熊猫"))
    ada.record("b", long_message("two", "企鹅"))
    bo = ada.app.user()
    assert bo.ok("POST", "/v1/import", ada.get("/v1/export"))["degraded"] == ["index"]
    assert not finds(bo, "企鹅")
    index_rest(bo)
    assert finds(bo, "企鹅")


def test_a_turn_from_the_queue_is_stored_before_it_is_indexed(ada):
    message = NewMessage(**long_message("one", "熊猫"))
    recorder = ada.app.services.recorder
    recorder.enqueue(new_turn(Caller(ada.key, True), "s", [message]))
    recorder.store_queued(ada.app.queue.jobs.pop().turn)
    assert (ada.transcript(), len(index_of(ada))) == ([message.content], 1)
    index_rest(ada)
    assert finds(ada, "熊猫")


def test_the_end_of_a_message_of_thousands_of_parts_is_found(app):
    ada = app.user()
    result = {"type": "tool_result", "id": "c", "output": 1}
    parts = [result, {"type": "text", "text": "ok"}] * 1500 + [{"type": "text", "text": "kayak"}]
    body = json.dumps({"messages": [{"role": "assistant", "content": parts}]})
    assert ada.ok("POST", "/v1/sessions/s/messages", body)["degraded"] == []
    assert finds(ada, "kayak")


def test_the_worker_finishes_the_index_and_pending_counts_it_until_then(ada):
    ada.record("s", long_message("one", "熊猫"), long_message("two", "企鹅"), keep="transcript")
    services, model = ada.app.services, ada.app.services.embedder.name
    services.embedding.embed_missing(ada.key, JobRun.lasting(120))
    assert ada.me()["pending"] == 2
    assert ada.key in services.backlog.users_with_work(model)
    ada.app.work()
    assert (ada.me()["pending"], finds(ada, "企鹅")) == (0, True)
