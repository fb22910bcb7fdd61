"""MCP over streamable HTTP, for a server that has tools and no state: one JSON reply a request.

The official SDK would bring an ASGI stack and an event loop, and most of a second to each cold
start, for these few methods. Its client is what tests this.
"""

from typing import Any

from twotier.handlers.http.request import header
from twotier.handlers.mcp.connection import Connection
from twotier.handlers.mcp.tools import INSTRUCTIONS, TOOLS

Json = dict[str, Any]

# Clients of these begin with `initialize`. Those of the last name it in every request instead.
_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_ENVELOPE_VERSION = "2026-07-28"
_VERSIONS = (*_HANDSHAKE_VERSIONS, _ENVELOPE_VERSION)

_META = "io.modelcontextprotocol/"
_SERVER = {"name": "twotier", "version": "1"}
_ABOUT = {"capabilities": {"tools": {}}, "instructions": INSTRUCTIONS}
_CACHEABLE = {"cacheScope": "public", "ttlMs": 300_000}

_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
_INVALID_PARAMS = -32602
_HEADER_MISMATCH = -32020
_UNSUPPORTED_VERSION = -32022


class _Refused(Exception):
    def __init__(self, status: int, code: int, message: str, **more: Json) -> None:
        self.status = status
        self.error = {"code": code, "message": message, **more}


def answer(message: Any, connection: Connection) -> tuple[int, Json | None]:
    """The HTTP status and the JSON-RPC reply. A notification gets no reply."""
    request_id = message.get("id") if isinstance(message, dict) else None
    reply = {"jsonrpc": "2.0", "id": request_id if type(request_id) in (int, str) else None}
    try:
        method, params = _read(message)
        enveloped = _version(params) == _ENVELOPE_VERSION
        if "id" not in message:
            return 202, None
        result = (_enveloped if enveloped else _after_handshake)(method, params, connection)
    except _Refused as refused:
        return refused.status, reply | {"error": refused.error}
    return 200, reply | {"result": result}


def _read(message: Any) -> tuple[str, Json]:
    match message:
        case {"jsonrpc": "2.0", "method": str(method)} if type(message.get("id", 0)) in (int, str):
            params = message.get("params") or {}
            if isinstance(params, dict) and isinstance(params.get("_meta", {}), dict):
                return method, params
    raise _Refused(
        400,
        _INVALID_REQUEST,
        'Send one JSON-RPC request, such as {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}.',
    )


def _version(params: Json) -> str | None:
    version = header("mcp-protocol-version")
    if params.get("_meta", {}).get(f"{_META}protocolVersion", version) != version:
        raise _mismatch("MCP-Protocol-Version")
    if version is not None and version not in _VERSIONS:
        choice = {"supported": _VERSIONS, "requested": version}
        raise _Refused(400, _UNSUPPORTED_VERSION, "Unsupported protocol version.", data=choice)
    return version


def _after_handshake(method: str, params: Json, connection: Connection) -> Json:
    """Nothing is kept from `initialize`, so a client may as well skip it."""
    match method:
        case "initialize":
            wanted = params.get("protocolVersion")
            agreed = wanted if wanted in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
            return {"protocolVersion": agreed, "serverInfo": _SERVER, **_ABOUT}
        case "ping":
            return {}
        case "tools/list":
            return _list_tools()
        case "tools/call":
            return _call_tool(params, connection)
    raise _no_such_method(200)  # to these clients, a 404 would mean that their session had ended


def _enveloped(method: str, params: Json, connection: Connection) -> Json:
    for key in (f"{_META}protocolVersion", f"{_META}clientCapabilities"):
        if key not in params.get("_meta", {}):
            raise _Refused(400, _INVALID_PARAMS, f"params._meta: needs `{key}`.")
    # A proxy may have let the request through on the strength of these headers.
    if header("mcp-method") != method:
        raise _mismatch("Mcp-Method")
    complete = {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
    match method:
        case "server/discover":
            return {"supportedVersions": _VERSIONS, **_ABOUT, **_CACHEABLE, **complete}
        case "tools/list":
            return _list_tools() | _CACHEABLE | complete
        case "tools/call" if header("mcp-name") != params.get("name"):
            raise _mismatch("Mcp-Name")
        case "tools/call":
            return _call_tool(params, connection) | complete
    raise _no_such_method(404)


def _list_tools() -> Json:
    return {"tools": [{"name": name, **tool.describe()} for name, tool in TOOLS.items()]}


def _call_tool(params: Json, connection: Connection) -> Json:
    name, arguments = params.get("name"), params.get("arguments")
    if not isinstance(name, str) or name not in TOOLS:
        raise _Refused(200, _INVALID_PARAMS, f"name: must be one of {', '.join(TOOLS)}.")
    return TOOLS[name].call({} if arguments is None else arguments, connection)


def _mismatch(name: str) -> _Refused:
    return _Refused(400, _HEADER_MISMATCH, f"The {name} header must agree with the body.")


def _no_such_method(status: int) -> _Refused:
    return _Refused(status, _METHOD_NOT_FOUND, "There is no such method. This server has tools.")
