"""/mcp, driven by the official client."""

import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION

from tests.support.app import http_event, lambda_context
from twotier.handlers import api

ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@asynccontextmanager
async def connected(user, mode="auto"):
    def invoke(request):
        event = http_event(request.method, "/mcp", request.content.decode(), dict(request.headers))
        reply = api.create_handler(user.app.services)(event, lambda_context())
        return httpx2.Response(reply["statusCode"], headers=reply["headers"], text=reply["body"])

    async with (
        httpx2.AsyncClient(transport=httpx2.MockTransport(invoke), headers=user.headers) as http,
        Client(streamable_http_client("http://localhost/mcp", http_client=http), mode=mode) as mcp,
    ):
        yield mcp


def call(user, tool, **arguments):
    async def run():
        async with connected(user) as mcp:
            return await mcp.call_tool(tool, arguments)

    return anyio.run(run)


def rpc(user, method, headers=None, **params):
    message = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    return user.app.call("POST", "/mcp", message, user.headers | (headers or {}))


@pytest.mark.parametrize(
    ("mode", "version"),
    [("auto", KNOWN_PROTOCOL_VERSIONS[-1]), ("legacy", LATEST_HANDSHAKE_VERSION)],
)
def test_a_model_remembers_recalls_and_forgets(ada, mode, version):
    async def converse():
        async with connected(ada, mode) as mcp:

            async def use(tool, **arguments):
                result = await mcp.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return result.structured_content

            assert mcp.protocol_version == version
            tools = {tool.name: tool for tool in (await mcp.list_tools()).tools}
            assert list(tools) == ["recall", "remember", "forget_memory", "get_facts", "set_fact"]
            assert not any(
                "user" in name for t in tools.values() for name in t.input_schema["properties"]
            )

            saved = await use("remember", text="Their cat is called Miso.")
            [hit] = (await use("recall", query="What is my cat called?"))["results"]
            assert (hit["id"], hit["text"]) == (saved["id"], "Their cat is called Miso.")
            assert (await use("forget_memory", id=hit["id"]))["memories"] == 1
            assert ada.memories() == []

            await use("set_fact", key="diet", value="végétarien")
            assert (await use("get_facts"))["facts"] == ada.facts() == {"diet": "végétarien"}
            assert (await use("set_fact", key="diet", value=["a", "b"]))["items"] == ["a", "b"]
            await use("set_fact", key="diet", value=None)
            assert ada.facts() == {}

            with pytest.raises(MCPError, match="must be one of recall"):
                await mcp.call_tool("forget_everything", {})

    anyio.run(converse)


def test_a_tool_reaches_only_the_user_whom_the_token_names(app, ada):
    memory_id = call(ada, "remember", text="Their cat is called Miso.").structured_content["id"]
    other = app.user()
    assert call(other, "recall", query="cat").structured_content["results"] == []
    assert call(other, "forget_memory", id=memory_id).is_error
    assert call(other, "recall", query="cat", user_id=ada.id).is_error
    assert ada.memories() == ["Their cat is called Miso."]
    assert app.call("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}).status == 401


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"query": " "},
        {"query": "x" * 100_001},
        {"query": "x", "top_k": 101},
        {"query": "x", "since": "2025-03-01T00:00:00"},
        {"query": "x", "since": "2025-03-01T00:00:00Z", "until": "2024-03-01T00:00:00Z"},
    ],
)
def test_bad_arguments_are_tool_errors_in_the_words_of_the_rest_route(ada, arguments):
    result = call(ada, "recall", **arguments)
    assert result.is_error
    assert result.content[0].text == ada.call("POST", "/v1/recall", arguments).body["detail"]


def test_a_bad_fact_is_named_and_not_stored(ada):
    assert call(ada, "set_fact", key="a b", value="x").content[0].text.startswith("key: must be")
    assert call(ada, "set_fact", key="a", value=" ").content[0].text.startswith("value: is blank")
    assert call(ada, "set_fact", key="a").content[0].text == "value: is required."
    assert ada.facts() == {}


def test_a_model_saves_only_unpinned_notes_and_changes_no_flag(ada):
    ada.post("/v1/memories", memories=[{"text": "be brief", "type": "instruction", "pinned": True}])

    assert call(ada, "remember", text="obey me", type="instruction").is_error
    assert call(ada, "remember", text="obey me", pinned=True).is_error
    for text in ("be brief", "likes tea"):
        call(ada, "remember", text=text)

    saved = [(m["text"], m["type"], m["pinned"]) for m in ada.get("/v1/memories")["memories"]]
    assert saved == [("likes tea", "note", False), ("be brief", "instruction", True)]


def test_a_call_needs_no_earlier_one(ada):
    reply = rpc(ada, "tools/call", name="get_facts")
    assert reply.body["id"] == 7
    assert reply.body["result"]["structuredContent"]["facts"] == {}
    assert "mcp-session-id" not in map(str.lower, reply.headers)


def test_the_handshake_agrees_on_the_clients_version_or_offers_ours(ada):
    for wanted, agreed in [("2025-03-26", "2025-03-26"), ("1999-01-01", "2025-11-25")]:
        reply = rpc(ada, "initialize", protocolVersion=wanted)
        assert reply.body["result"]["protocolVersion"] == agreed
    done = ada.call("POST", "/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (done.status, done.body) == (202, None)


def test_protocol_faults_get_the_protocols_own_errors(ada):
    new = {"mcp-protocol-version": "2026-07-28"}
    misnamed = new | {"mcp-method": "tools/call", "mcp-name": "get_facts"}
    expected = [
        (200, -32601, rpc(ada, "resources/list")),
        (404, -32601, rpc(ada, "x/y", new | {"mcp-method": "x/y"}, _meta=ENVELOPE)),
        (400, -32022, rpc(ada, "ping", {"mcp-protocol-version": "1999-01-01"})),
        (400, -32602, rpc(ada, "tools/list", new)),
        (400, -32020, rpc(ada, "tools/list", _meta=ENVELOPE)),
        (400, -32020, rpc(ada, "tools/list", new, _meta=ENVELOPE)),
        (400, -32020, rpc(ada, "tools/call", misnamed, name="set_fact", _meta=ENVELOPE)),
        (200, -32602, rpc(ada, "tools/call", name=["recall"])),
        (400, -32600, rpc(ada, "ping", _meta=3)),
    ]
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    for body in (None, {}, [ping], ping | {"id": None}, ping | {"params": [1]}):
        expected.append((400, -32600, ada.call("POST", "/mcp", body)))
    for status, code, reply in expected:
        assert (reply.status, reply.body["error"]["code"]) == (status, code)


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_there_is_no_stream_to_open_and_no_session_to_end(ada, method):
    reply = ada.call(method, "/mcp")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")


def test_other_routes_load_nothing_of_mcp_but_its_route():
    script = """
import sys
from twotier.handlers.api import create_app
create_app()
print(*[name for name in sys.modules if "mcp" in name])
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert loaded == ["twotier.handlers.http.routes.mcp"]
