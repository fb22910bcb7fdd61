"""An MCP connection's scope comes from its URL and headers, and no tool call gets round it."""

import json
from urllib.parse import urlencode

import pytest

APOLLO, GEMINI = {"project": "apollo"}, {"project": "gemini"}


def call(owner, query, tool, /, **arguments):
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return owner.ok("POST", f"/mcp?{query}", message)["result"]


def saved(owner, text, metadata, agent=None):
    memories = [{"text": text, "metadata": metadata}]
    return owner.post("/v1/memories", memories=memories, agent=agent)["ids"][0]


def test_a_model_reads_writes_and_deletes_only_within_the_connections_scope(app, ada):
    team, other = app.group(), app.group()
    outside = [
        saved(ada, "Runs a bakery.", APOLLO, "chef"),
        saved(ada, "Runs uphill.", GEMINI, "coach"),
        saved(team, "The team runs a relay.", APOLLO),
    ]
    saved(other, "They run a secret.", APOLLO)
    team.ok("PUT", "/v1/facts/plan", {"value": "gold"})
    labels = json.dumps(APOLLO)
    url = urlencode({"agent": "coach", "groups": team.id, "filter": labels, "metadata": labels})

    own = call(ada, url, "remember", text="Runs on Mondays.")["structuredContent"]["id"]
    memory = ada.get(f"/v1/memories/{own}")
    assert (memory["agent"], memory["metadata"]) == ("coach", APOLLO)
    hits = call(ada, url, "recall", query="runs")["structuredContent"]["results"]
    assert {h["text"]: h["group"] for h in hits} == {
        "Runs on Mondays.": None,
        "The team runs a relay.": team.id,
    }
    facts = call(ada, url, "get_facts")["structuredContent"]
    assert (facts["facts"], facts["group_facts"]) == ({}, {team.id: {"plan": "gold"}})

    takes = {"recall": {"query": "runs"}, "remember": {"text": "Hi."}, "forget_memory": {"id": own}}
    for tool, arguments in takes.items():
        for wider in ({"agent": "*"}, {"groups": [other.id]}, {"filter": {}}, {"metadata": GEMINI}):
            assert call(ada, url, tool, **arguments | wider)["isError"]
    unknown = call(ada, url, "forget_memory", id="0" * 32)
    assert unknown["isError"]
    assert [call(ada, url, "forget_memory", id=id_) for id_ in outside] == [unknown] * 3
    assert call(ada, "", "forget_memory", id=outside[0]) == unknown
    assert not call(ada, url, "forget_memory", id=own)["isError"]
    assert ada.memories() == ["Runs a bakery.", "Runs uphill."]
    assert team.memories() == ["The team runs a relay."]

    assert not call(ada, "agent=*", "forget_memory", id=outside[0])["isError"]
    assert not call(ada, "agent=*&transport=http", "remember", text="Likes tea.")["isError"]
    assert not call(team, "", "forget_memory", id=outside[2])["isError"]


@pytest.mark.parametrize(
    "query", ["agent=", "agent=a&agent=b", "groups=a,", "filter=", "filter=null", "metadata={a}"]
)
def test_a_bad_scope_fails_the_connection_and_never_passes_for_none(ada, query):
    reply = ada.call("POST", f"/mcp?{query}", {"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert reply.status == 422
    assert reply.body["detail"].startswith(query.partition("=")[0])
