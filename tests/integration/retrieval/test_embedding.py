"""What the embedder is sent, and what it never is."""

import json
from itertools import combinations

import numpy as np
import pytest

from tests.support.recording_embedder import RecordingEmbedder
from twotier.core.extraction.embedding import UNRELATED_SENTENCES
from twotier.models.jobs import Job

# Put together here, so that no scanner takes this file for a leak.
KEY = "ghp_" + "aB3dE5gH7jK9" * 3
PEM_LINE = "MIIEvQ7x" * 8
PEM = "\n".join(["-----BEGIN PRIVATE" + " KEY-----", *[PEM_LINE] * 25, "-----END PRIVATE KEY-----"])

CALL = {"type": "tool_call", "id": "1", "name": "find_order", "input": {"ref": "ZX81"}}
RESULT = {"type": "tool_result", "id": "1", "output": {"staff_note": "a known fraudster"}}
WORDS = {"type": "text", "text": "I will look for your parcel."}
AGENT_TURN = [
    {"role": "user", "content": "Where is my parcel?"},
    {"role": "assistant", "content": [CALL, WORDS]},
    {"role": "user", "content": [RESULT]},
    {"role": "tool", "content": f"Warehouse 9 has it. Sign in with {KEY}"},
]


@pytest.fixture
def model(embedder):
    return RecordingEmbedder(embedder)


@pytest.fixture
def app(make_app, model):
    return make_app(embedder=model)


def passages(ada):
    """Each one's text, `is_tool` and `redacted`."""
    query = """
        SELECT substr(coalesce(m.text, c.text), start + 1, chars), is_tool, redacted
        FROM twotier.passages p LEFT JOIN twotier.messages m ON m.id = message_id
            LEFT JOIN twotier.claims c ON c.id = claim_id
        WHERE p.user_id = (SELECT id FROM twotier.users WHERE key = %s) ORDER BY p.id
    """
    return ada.app.sql(query, [ada.key])


def vectors_and_blanks(app, model):
    return app.sql("SELECT vectors, blanks FROM twotier.spaces WHERE model = %s", [model.name])


def baselines(app, model):
    query = "SELECT mean::real[], similarity FROM twotier.baselines WHERE model = %s"
    return app.sql(query, [model.name])


def test_a_model_is_measured_once_for_all_users(app, model, embedder):
    for text in ("It rains.", "It snows."):
        app.user().say(text)
        app.work()
    as_query = [UNRELATED_SENTENCES[0]]
    assert model.calls == [list(UNRELATED_SENTENCES), as_query, ["It rains."], ["It snows."]]
    vectors = np.array(embedder.embed_documents(UNRELATED_SENTENCES, 1))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    [(mean, similarity)] = baselines(app, model)
    assert mean == pytest.approx(vectors.mean(axis=0), abs=1e-3)
    pairs = [a @ b for a, b in combinations(vectors, 2)]
    assert similarity == pytest.approx(np.mean(pairs), abs=1e-3)


def test_the_first_job_measures_the_model_though_it_has_nothing_to_embed(app, model):
    app.queue.send(Job(user=app.user().key))
    app.work()
    assert len(baselines(app, model)) == 1


def test_a_baseline_that_fails_holds_up_nothing_and_is_measured_by_the_next_job(app, model):
    ada = app.user()
    model.refuses = UNRELATED_SENTENCES[0]
    ada.say("I live in Bergen.")
    app.work()
    assert app.services.vectors.missing(ada.key, model.name, 10) == []
    assert (ada.facts(), baselines(app, model)) == ({"location": "Bergen"}, [])
    model.refuses = None
    ada.say("Hello.")
    app.work()
    assert len(baselines(app, model)) == 1


def test_a_message_s_words_and_its_tool_traffic_are_separate_passages(ada):
    ada.record("s", *AGENT_TURN, {"role": "assistant", "content": [WORDS, CALL, CALL, WORDS]})
    call = 'find_order({"ref": "ZX81"})'
    assert passages(ada) == [
        ("Where is my parcel?", False, None),
        (WORDS["text"], False, None),
        (call, True, None),
        ('{"staff_note": "a known fraudster"}', True, None),
        (AGENT_TURN[3]["content"], True, "Warehouse 9 has it. Sign in with [redacted]"),
        (WORDS["text"], False, None),
        (WORDS["text"], False, None),
        (f"{call}\n{call}", True, None),
    ]


def test_tool_traffic_is_found_by_its_words_and_never_embedded(app, ada, model):
    ada.record("s", *AGENT_TURN, keep="transcript")
    assert ada.me()["pending"] == 4
    app.work()
    assert model.calls[2:] == [["Where is my parcel?", WORDS["text"]]]
    assert ada.me()["pending"] == 0
    assert "fraudster" in ada.recall("fraudster")[0]["text"]
    assert ada.recall("delivery of a package")[0]["text"].endswith(("parcel?", "parcel."))


def test_a_blank_ranks_as_if_its_passage_had_no_vector(app, ada, model):
    ada.record(
        "s", "Where is my parcel?", *AGENT_TURN[2:], "Send me the parcel.", keep="transcript"
    )
    app.work()
    queries = ("the warehouse", "my parcel")
    with_blanks = [ada.recall(query) for query in queries]
    app.services.vectors.drop_blanks(model.name)
    assert vectors_and_blanks(app, model) == [(2, 0)]
    assert [ada.recall(query) for query in queries] == with_blanks


def test_a_user_with_only_tool_traffic_has_nothing_pending_and_can_go_on(app, ada, model):
    [result] = ada.record("s", AGENT_TURN[2], keep="transcript")["ids"]
    app.work()
    assert "fraudster" not in model.sent
    assert ada.me()["pending"] == 0
    assert len(ada.recall("fraudster")) == 1
    ada.record("s", "My hound is called Rex.", keep="transcript")
    app.work()
    assert vectors_and_blanks(app, model) == [(2, 1)]
    ada.delete(f"/v1/sessions/s/messages/{result}")
    assert vectors_and_blanks(app, model) == [(1, 0)]


def test_the_setting_has_new_tool_traffic_embedded_and_reindex_the_old(
    make_app, postgres_server, model
):
    url = postgres_server.create_database()  # reindex goes through every user
    app = make_app(database_url=url, embedder=model)
    app.services.migrate()
    ada = app.user()
    ada.record("s", *AGENT_TURN, keep="transcript")
    app.work()
    assert list(app.services.reindex.fill(1)) == []

    opted_in = make_app(database_url=url, embedder=model, recall_tool_results=True)
    opted_in.user(ada.id).record("s", {"role": "tool", "content": "Sunny."}, keep="transcript")
    opted_in.work()
    assert model.calls[-1] == ["Sunny."]
    assert [step.passages for step in opted_in.services.reindex.fill(1)] == [3]
    assert vectors_and_blanks(app, model) == [(6, 0)]
    assert "Sign in with [redacted]" in model.sent
    assert "fraudster" in ada.recall("a notorious scammer")[0]["text"]


def test_a_secret_that_spans_passages_is_gone_from_each(app, ada, model):
    text = f"My server refuses this.\n{PEM}\nWhat is wrong with it?"
    ada.say(text)
    app.work()
    expected = [
        "My server refuses this.\n[redacted]",
        "[redacted]",
        "[redacted]\nWhat is wrong with it?",
    ]
    assert list(dict.fromkeys(redacted for _, _, redacted in passages(ada))) == expected
    assert model.calls[2:] == [expected]
    assert ada.transcript() == [text]


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("/v1/recall", {"query": "SAID"}),
        ("/v1/context", {"query": "SAID"}),
        ("/v1/chat", {"session_id": "s", "message": "SAID"}),
        ("/v1/memories", {"memories": [{"text": "SAID"}]}),
        ("/v1/sessions/s/messages", {"messages": [{"role": "user", "content": "SAID"}]}),
        (
            "/v1/sessions/s/messages",
            {"messages": [{"role": "user", "name": "SAID", "content": "It rains."}]},
        ),
    ],
)
def test_no_route_sends_a_secret_to_the_embedder(app, ada, model, target, body):
    ada.ok("POST", target, json.dumps(body).replace("SAID", f"Deploy with {KEY} today"))
    app.work()
    assert "Deploy with [redacted] today" in model.sent
    assert KEY not in model.sent


def test_a_saved_memory_is_marked_like_a_message(ada):
    ada.post("/v1/memories", memories=[{"text": f"Deploys with {KEY}"}])
    assert passages(ada) == [(f"Deploys with {KEY}", False, "Deploys with [redacted]")]
