"""Completes the generated OpenAPI document with what Powertools cannot see: auth and problems."""

import copy
import json
from typing import Any, get_args

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver
from aws_lambda_powertools.event_handler.openapi.models import HTTPBearer

from twotier.handlers.auth.authenticator import NOT_FOR_GROUPS, OWNERLESS_ROUTES
from twotier.handlers.auth.named_ids import GROUP
from twotier.handlers.http.problems import CONTENT_TYPE, Problem
from twotier.handlers.http.server_events import PATH as STREAM_PATH
from twotier.handlers.http.server_events import Delta
from twotier.models.formats import VendorFormat

_PROBLEMS = {
    "400": "The request cannot be read.",
    "401": "The token is missing or not accepted.",
    "403": "This needs the server key, or a JWT named a user or group that it may not.",
    "404": "This user has no such thing.",
    "409": "The request contradicts what is stored.",
    "413": "The request is over a limit.",
    "422": "A field is wrong.",
    "429": "Too many requests. See Retry-After.",
    "502": "The chat model failed.",
    "503": "A store is not answering. See Retry-After.",
}
_HEADERS = {
    "X-User-Id": "The user to act for, or beside X-Group-Id the author. The server key needs one "
    "of the two, and a JWT may send neither.",
    "X-User-Id-Encoded": "In place of X-User-Id: any id, as percent-encoded UTF-8.",
    "X-Group-Id": "The group whose memory to act on. Server key only.",
    "X-Group-Id-Encoded": "In place of X-Group-Id: any id, as percent-encoded UTF-8.",
}

_EVENTS = (
    "Server-sent events, each with one line of JSON: any number of `delta` (a Delta), then "
    "`done` (a ChatReply) or `error` (a Problem)."
)
_EVENT = {
    "type": "object",
    "properties": {"event": {"enum": ["delta", "done", "error"]}, "data": {"type": "string"}},
    "required": ["event", "data"],
}


def describe(app: APIGatewayHttpResolver) -> dict[str, Any]:
    generated = app.get_openapi_json_schema(
        title="twotier",
        version="1",
        description="Memory for chat apps and agents.",
        security_schemes={"token": HTTPBearer()},
    )
    document: dict[str, Any] = json.loads(generated)
    components = document["components"]
    for unused in ("HTTPValidationError", "ResponseValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["schemas"]["Problem"] = Problem.model_json_schema(mode="serialization")
    problem = {CONTENT_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    components["responses"] = {
        status: {"description": text, "content": problem} for status, text in _PROBLEMS.items()
    }
    components["schemas"]["Delta"] = Delta.model_json_schema(mode="serialization")
    _add_vendor_record(document)
    for schema in components["schemas"].values():
        _require(schema)
    document["paths"][STREAM_PATH] = {"post": _streamed(document["paths"]["/v1/chat"]["post"])}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["responses"].pop("422", None)
            if path != "/health":
                _protect(operation, f"{method.upper()} {path}")
    return document


def _add_vendor_record(document: dict[str, Any]) -> None:
    """One model reads both requests. As two schemas, our own messages keep their exact types."""
    schemas = document["components"]["schemas"]
    ours, theirs = schemas["RecordRequest"], copy.deepcopy(schemas["RecordRequest"])
    schemas["VendorRecordRequest"] = theirs | {
        "title": "VendorRecordRequest",
        "required": ["messages", "format"],
    }
    ours["properties"]["format"]["enum"] = ["twotier"]
    theirs["properties"]["format"] = {"type": "string", "enum": list(get_args(VendorFormat))}
    theirs["properties"]["messages"]["items"] = {
        "type": "object",
        "additionalProperties": True,
        "description": "The vendor's own, with any of `id`, `name`, `created_at` and `metadata`.",
    }
    body = document["paths"]["/v1/sessions/{session_id}/messages"]["post"]["requestBody"]
    either = [{"$ref": f"#/components/schemas/{name}RecordRequest"} for name in ("", "Vendor")]
    body["content"]["application/json"]["schema"] = {"anyOf": either}


def _require(schema: dict[str, Any]) -> None:
    """A default does not make these optional: any field of a reply, and the tag of a union."""
    is_reply = "additionalProperties" not in schema
    listed = schema.get("required", [])
    fields = schema["properties"].items()
    if required := [n for n, field in fields if is_reply or n in listed or "const" in field]:
        schema["required"] = required


def _streamed(chat: dict[str, Any]) -> dict[str, Any]:
    """Written out here, because Powertools cannot describe a stream of events."""
    events = {"text/event-stream": {"schema": _EVENT}}
    return {
        "operationId": "chatStream",
        "summary": "Answer a message, with memory, as the model writes",
        "description": "Deployed, this has its own host: use the `stream_url` of GET /health.",
        "requestBody": chat["requestBody"],
        "responses": {"200": {"description": _EVENTS, "content": events}},
    }


def _protect(operation: dict[str, Any], route: str) -> None:
    operation["security"] = [{"token": []}]
    for name, text in _HEADERS.items() if route not in OWNERLESS_ROUTES else ():
        if not (name.startswith(GROUP) and route in NOT_FOR_GROUPS):
            pattern = "^[!-~]+$" if name.endswith("Encoded") else "^[ -~]{1,255}$"
            schema = {"type": "string", "pattern": pattern}
            header = {"name": name, "in": "header", "description": text, "schema": schema}
            operation.setdefault("parameters", []).append(header)
    for status in _PROBLEMS:
        operation["responses"][status] = {"$ref": f"#/components/responses/{status}"}
