"""API Gateway's HTTP API: requests become payload-2.0 events on the $default stage."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, unquote
from uuid import uuid4

from starlette.responses import Response
from starlette.types import ASGIApp

from ..loopback import Request, error_response
from ..processes import HOST
from .lambdas import EventTooLarge, Function, InvocationFailed, TimedOut
from .web_adapter import relay

_MAX_HEAD_BYTES = 10_240
# A web page can point a name that it owns at 127.0.0.1. It cannot own these.
_OWN_HOST = re.compile(
    r"(127\.0\.0\.1|\[::1\]|([\w-]+\.)*localhost|host\.docker\.internal)(:\d+)?", re.IGNORECASE
)
_TEXT_TYPE = re.compile(r"text/|application/(json|xml|javascript)", re.IGNORECASE)
_FRAMING_HEADERS = ("connection", "content-length", "transfer-encoding")


def proxy(api: Function, request: Request, stream: Function | None = None) -> ASGIApp:
    """Deployed, `stream` has a URL of its own. Here it shares the API's port."""
    if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
        return error_response(403, f"The local stack answers only as {HOST} or localhost.")
    header_bytes = sum(len(name) + len(value) for name, value in request.headers.items())
    if len(request.path) + len(request.query) + header_bytes > _MAX_HEAD_BYTES:
        return error_response(
            431, "The URL and headers are over API Gateway's limit of 10,240 bytes."
        )
    try:
        if stream and request.path == "/v1/chat/stream":
            return relay(stream, request)
        return _response(api.invoke(http_event(request)))
    except EventTooLarge as error:
        return error_response(413, str(error))
    except InvocationFailed as error:
        status = 503 if isinstance(error, TimedOut) else 500
        return error_response(status, f"{error} See handlers.log in the data folder.")


def http_event(request: Request) -> dict[str, Any]:
    path, query = request.path, request.query
    headers = _joined(request.headers.items())
    headers = {name: value for name, value in headers.items() if name not in _FRAMING_HEADERS}
    headers["content-length"] = str(len(request.body))
    headers |= {"x-forwarded-for": HOST, "x-forwarded-proto": "http"}
    event = {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "headers": headers,
        "requestContext": _request_context(request.method, path, headers),
        **_body(request.body, headers.get("content-type", "")),
    }
    if cookies := headers.pop("cookie", None):
        event["cookies"] = [cookie.strip() for cookie in cookies.split(";")]
    if query:
        event["queryStringParameters"] = _joined(parse_qsl(query, keep_blank_values=True))
    return event


def _request_context(method: str, path: str, headers: dict[str, str]) -> dict[str, Any]:
    now = datetime.now(UTC)
    return {
        "accountId": "123456789012",
        "apiId": "local",
        "domainName": headers["host"],
        "domainPrefix": "local",
        "http": {
            "method": method,
            "path": unquote(path),
            "protocol": "HTTP/1.1",
            "sourceIp": HOST,
            "userAgent": headers.get("user-agent", ""),
        },
        "requestId": str(uuid4()),
        "routeKey": "$default",
        "stage": "$default",
        "time": now.strftime("%d/%b/%Y:%H:%M:%S +0000"),
        "timeEpoch": int(now.timestamp() * 1000),
    }


def _body(body: bytes, content_type: str) -> dict[str, Any]:
    if not body:
        return {"isBase64Encoded": False}
    if _TEXT_TYPE.match(content_type):
        with suppress(UnicodeDecodeError):
            return {"body": body.decode(), "isBase64Encoded": False}
    return {"body": b64encode(body).decode(), "isBase64Encoded": True}


def _joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in pairs:
        joined[name] = f"{joined[name]},{value}" if name in joined else value
    return joined


def _response(result: dict[str, Any]) -> Response:
    given = result.get("headers") or {}
    headers = [(name, str(given[name])) for name in given if name.lower() not in _FRAMING_HEADERS]
    headers += [("Set-Cookie", cookie) for cookie in result.get("cookies") or []]
    if any("\r" in value or "\n" in value for _, value in headers):
        raise InvocationFailed("The reply has a line break in a header.")
    body = result.get("body") or ""
    content = b64decode(body) if result.get("isBase64Encoded") else body.encode()
    response = Response(content, int(result["statusCode"]))
    for name, value in headers:
        response.headers.append(name, value.strip())
    return response
