"""Counts the billed calls of a turn. docs/operations.md works out its costs from them."""

import json

import pytest

from tests.support.aws import mock_aws
from tests.support.functions import Functions, variables_for
from tests.support.prompts import new_user_messages
from tests.support.providers import FakeAnthropic, FakeGemini
from twotier.adapters.aws.parameters import SERVER_KEYS

TURNS = 40
SAID = (
    "On day {} I walked along the river for an hour, and then I cooked lentil soup for my sister."
)
REPLY = "That sounds like a good day. A squeeze of lemon at the end lifts lentil soup a lot. " * 4
LONG_REPLY = "\n\n".join(f"{step}. {REPLY}" for step in range(1, 10))
CALLS_PER_TURN = {
    "Upstash commands": 10.78,
    "Jobs sent": 1.1,
    "Embedding calls": 3.3,
    "Extraction calls": 1.1,
    "Fixed characters": 9_500,
}
CHATS = {
    # Half of the 5,941 that the first release sent.
    "short": (REPLY, {"Changing characters": 2_970, "Characters embedded": 800}),
    "long replies": (LONG_REPLY, {"Changing characters": 8_000, "Characters embedded": 4_250}),
}


def one_new_memory(prompt):
    [(number, said)] = new_user_messages(prompt).items()
    memory = {"text": said.replace(" I ", " the user "), "sources": [number]}
    memory |= {"replaces": None, "fact": None, "ends_on": None}
    return {"reason": "An event.", "facts": [], "memories": [memory], "summary": REPLY}


@pytest.mark.parametrize("chat", CHATS)
def test_a_turn_stays_within_its_budget_of_billed_calls(monkeypatch, database_url, upstash, chat):
    reply, characters = CHATS[chat]
    headers = {"authorization": "Bearer key", "x-user-id": f"counted-{chat.split()[0]}"}
    fixed, changing = set(), []

    def extract(system, user, schema):
        fixed.add(system + json.dumps(schema))
        changing.append(user)
        return one_new_memory(user)

    with mock_aws(), FakeAnthropic(structured=extract) as claude, FakeGemini() as gemini:
        functions = Functions(monkeypatch, variables_for(database_url, upstash, claude, gemini))
        functions.parameters.put(SERVER_KEYS, "key")
        commands_before = upstash.billed_commands
        for day in range(TURNS):
            said = {"role": "user", "content": SAID.format(day)}
            turn = {"messages": [said, {"role": "assistant", "content": reply}]}
            for path, body in [
                ("/v1/context", {"session_id": "s", "query": said["content"]}),
                ("/v1/sessions/s/messages", turn),
            ]:
                answer = functions.request("POST", path, body, headers)
                assert json.loads(answer["body"])["degraded"] == []
            functions.work()
        status = json.loads(functions.request("GET", "/v1/me", None, headers)["body"])
        functions.close()

    assert (status["memories"], status["pending"], status["failed"]) == (TURNS, 0, 0)
    assert len(fixed) == 1, "a provider caches only a start that is the same in every call"
    assert all("cache_control" in r.body["system"][-1] for r in claude.requests)
    calls = [action for made in functions.calls.values() for action, _ in made]
    embedded = [text["content"]["parts"][0] for r in gemini.requests for text in r.body["requests"]]
    counted = {
        "Upstash commands": upstash.billed_commands - commands_before,
        "Jobs sent": calls.count("sqs:SendMessage"),
        "Embedding calls": len(gemini.requests),
        "Characters embedded": sum(len(part["text"]) for part in embedded),
        "Extraction calls": len(claude.requests),
        "Fixed characters": len(fixed.pop()) * len(changing),
        "Changing characters": sum(map(len, changing)),
    }
    per_turn = {name: round(count / TURNS, 1) for name, count in counted.items()}
    print(chat, per_turn)
    budget = CALLS_PER_TURN | characters
    assert {name: count for name, count in per_turn.items() if count > budget[name]} == {}
