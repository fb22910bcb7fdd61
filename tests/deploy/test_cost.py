"""Counts the billed calls of a turn. docs/operations.md works out its costs from them."""

import json

from tests.support.aws import mock_aws
from tests.support.functions import Functions, variables_for
from tests.support.providers import FakeAnthropic, FakeGemini
from twotier.adapters.aws.parameters import SERVER_KEYS

TURNS = 40
BUDGET_PER_TURN = {
    "Upstash commands": 10.78,
    "Jobs sent": 1.1,
    "Embedding calls": 3.3,
    "Extraction calls": 1.1,
    "Characters to extract from": 13_090,
}
HEADERS = {"authorization": "Bearer key", "x-user-id": "counted"}
SAID = (
    "On day {} I walked along the river for an hour, and then I cooked lentil soup for my sister."
)
REPLY = "That sounds like a good day. A squeeze of lemon at the end lifts lentil soup a lot. " * 4


def one_new_memory(system, user, schema):
    shown = [json.loads(line) for line in user.splitlines() if line.startswith("{")]
    [said] = [line for line in shown if line.get("new") and line["role"] == "user"]
    memory = {"text": said["text"].replace(" I ", " the user "), "sources": [said["number"]]}
    memory |= {"replaces": None, "fact": None, "ends_on": None}
    return {"reason": "An event.", "facts": [], "memories": [memory], "summary": REPLY}


def test_a_turn_stays_within_its_budget_of_billed_calls(monkeypatch, database_url, upstash):
    with mock_aws(), FakeAnthropic(structured=one_new_memory) as claude, FakeGemini() as gemini:
        functions = Functions(monkeypatch, variables_for(database_url, upstash, claude, gemini))
        functions.parameters.put(SERVER_KEYS, "key")
        commands_before = upstash.billed_commands
        for day in range(TURNS):
            said = {"role": "user", "content": SAID.format(day)}
            turn = {"messages": [said, {"role": "assistant", "content": REPLY}]}
            for path, body in [
                ("/v1/context", {"session_id": "s", "query": said["content"]}),
                ("/v1/sessions/s/messages", turn),
            ]:
                assert (
                    json.loads(functions.request("POST", path, body, HEADERS)["body"])["degraded"]
                    == []
                )
            functions.work()
        status = json.loads(functions.request("GET", "/v1/me", None, HEADERS)["body"])
        functions.close()

    assert (status["memories"], status["pending"], status["failed"]) == (TURNS, 0, 0)
    calls = [action for made in functions.calls.values() for action, _ in made]
    counted = {
        "Upstash commands": upstash.billed_commands - commands_before,
        "Jobs sent": calls.count("sqs:SendMessage"),
        "Embedding calls": len(gemini.requests),
        "Extraction calls": len(claude.requests),
        "Characters to extract from": sum(len(json.dumps(r.body)) for r in claude.requests),
    }
    per_turn = {name: round(count / TURNS, 1) for name, count in counted.items()}
    print(per_turn)
    for name, count in per_turn.items():
        assert count <= BUDGET_PER_TURN[name], name
