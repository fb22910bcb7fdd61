"""The stream function: `python -m twotier.handlers.stream`, behind Lambda Web Adapter.

A Python handler cannot stream its response, so this function is a web server on loopback. It
answers /v1/chat/stream with one chat turn as server-sent events.
"""

import asyncio
import os
import socket
import sys
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Annotated, Any

import uvicorn
from pydantic import Field, ValidationError

from twotier.bootstrap import Services
from twotier.core.chat.turn import Question
from twotier.handlers.auth.authenticator import authorize
from twotier.handlers.http.bodies import MAX_BODY_BYTES, read_json
from twotier.handlers.http.problems import ErrorResponse, error_response, invalid
from twotier.handlers.http.request import Request, handling
from twotier.handlers.http.routes.chat import ChatRequest, measured
from twotier.handlers.http.server_events import CONTENT_TYPE, PATH, Delta, server_event
from twotier.handlers.runtime import deployed_services
from twotier.handlers.telemetry import log_crash, traced
from twotier.models.basics import FrozenModel
from twotier.models.chat import ChatReply

_METHODS = {"/health": "GET", PATH: "POST"}
_EVENT_STREAM = {"Content-Type": CONTENT_TYPE, "X-Accel-Buffering": "no"}
# A kept connection could go stale while Lambda has us frozen.
_EVERY_RESPONSE = {"Cache-Control": "no-store", "Connection": "close"}
_DISCONNECTED = 499  # for the log only, as in nginx
_WRITE_TIMEOUT_SECONDS = 30
_LAMBDA_MAX_SECONDS = 900

# The types of ASGI, the interface between uvicorn and an app.
_Message = dict[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Any]


class _Disconnected(Exception):
    """The client is no longer listening."""


class _Response:
    """Made on the event loop, and written from the thread that runs the turn."""

    def __init__(self, request_id: str, receive: _Receive, send: _Send) -> None:
        self.request_id = request_id
        # Once the body is read, the only message left to receive is the disconnect.
        self.disconnect = asyncio.ensure_future(receive())
        self._send = send
        self._started = False

    def event(self, name: str, data: FrozenModel) -> None:
        self.write(200, _EVENT_STREAM, server_event(name, data), more=name == "delta")

    def fail(self, error: ErrorResponse) -> None:
        if self._started:
            self.event("error", error.problem)
        else:
            self.write(error.problem.status, error.headers, error.problem.model_dump_json())

    def write(self, status: int, headers: Mapping[str, str], text: str, more: bool = False) -> None:
        if not self._started:
            self._started = True
            headers = {**headers, **_EVERY_RESPONSE, "X-Request-Id": self.request_id}
            encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
            self._pass_on({"type": "http.response.start", "status": status, "headers": encoded})
        self._pass_on({"type": "http.response.body", "body": text.encode(), "more_body": more})

    def _pass_on(self, message: _Message) -> None:
        sending = asyncio.run_coroutine_threadsafe(self._send(message), self.disconnect.get_loop())
        try:
            sending.result(_WRITE_TIMEOUT_SECONDS)
        except TimeoutError:
            raise _Disconnected from None


class StreamServer:
    """Asks for its services on each request, so that rotated secrets are picked up."""

    def __init__(self, services: Callable[[], Services], port: int = 0) -> None:
        self._services = services
        self._threads = ThreadPoolExecutor(max_workers=128)
        self._socket = socket.create_server(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.port: int = self._socket.getsockname()[1]
        config = uvicorn.Config(
            self._app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            h11_max_incomplete_event_size=65_536,  # a JWT alone may fill the default
            log_config=None,
            log_level="critical",  # its lines quote URLs and errors; each request writes its own
        )
        self.uvicorn = uvicorn.Server(config)

    def serve_forever(self) -> None:
        self.uvicorn.run([self._socket])

    async def _app(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        try:
            body = await _read_body(receive)
            headers: dict[str, str] = {}
            for name, value in ((n.decode(), v.decode("latin-1")) for n, v in scope["headers"]):
                headers[name] = f"{headers[name]},{value}" if name in headers else value
            response = _Response(_request_id(headers), receive, send)
            await asyncio.wrap_future(
                self._threads.submit(self._route, scope, headers, body, response)
            )
        except _Disconnected:
            pass
        except Exception as error:
            log_crash(error)
            raise

    def _route(
        self, scope: _Message, headers: Mapping[str, str], body: bytes, response: _Response
    ) -> None:
        if not (method := _METHODS.get(scope["path"])):
            return response.fail(ErrorResponse.of(404, f"This host serves only POST {PATH}."))
        if scope["method"] != method:
            return response.fail(ErrorResponse.of(405, f"This route takes {method}.", Allow=method))
        if scope["path"] == "/health":
            return response.write(200, {"Content-Type": "application/json"}, '{"status":"ok"}')
        with traced(response.request_id):
            try:
                services = self._services()
            except Exception as error:  # noqa: BLE001 - every failure is answered as a problem
                return response.fail(error_response(error))
        with handling(services, headers, response.request_id) as request:
            request.route = f"POST {PATH}"
            ending: ChatReply | ErrorResponse
            try:
                ending, request.status = _send_deltas(request, body, response), 200
            except _Disconnected:
                request.status = _DISCONNECTED
                raise
            except Exception as error:  # noqa: BLE001 - as above
                ending = error_response(error)
                request.status = ending.problem.status
        # After the log line, because Lambda may freeze the process as soon as the response ends.
        if isinstance(ending, ErrorResponse):
            return response.fail(ending)
        return response.event("done", ending)


def _send_deltas(request: Request, body: bytes, response: _Response) -> ChatReply:
    """Runs the turn, and gives its reply once that is stored."""
    started = time.perf_counter()
    request.caller = authorize(request.services, request.headers)
    question, seconds = _question(body), _remaining_seconds(request.headers)
    with closing(request.services.chat.stream(request.caller, question, seconds)) as turn:
        while isinstance(piece := next(turn), str):
            if response.disconnect.done():
                raise _Disconnected
            if piece:
                response.event("delta", Delta(text=piece))
                elapsed_ms = round((time.perf_counter() - started) * 1000, 1)
                request.metrics.setdefault("FirstDeltaLatency", elapsed_ms)
    return measured(piece)


async def _read_body(receive: _Receive) -> bytes:
    """Reads on past the limit without keeping it, or the client would miss the 413."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message["body"][: MAX_BODY_BYTES + 1 - len(body)]
        if not message["more_body"]:
            return bytes(body)
    raise _Disconnected


def _question(body: bytes) -> Question:
    if (fields := read_json(body)) is None:
        raise invalid([{"type": "missing", "loc": ["body"]}])
    try:
        return ChatRequest.model_validate(fields).question()
    except ValidationError as error:
        raise invalid([{**e, "loc": ["body", *e["loc"]]} for e in error.errors()]) from None


_RequestId = Annotated[str, Field(pattern=r"^[!-~]{1,128}$")]


class _AdapterContext(FrozenModel):
    """What Lambda Web Adapter says about an invocation, in each of the two headers that it sets."""

    function_url_id: _RequestId | None = Field(None, alias="requestId")
    request_id: _RequestId | None = None
    deadline: int | None = Field(None, description="In milliseconds since 1970.")


def _context(headers: Mapping[str, str], of: str) -> _AdapterContext:
    try:
        return _AdapterContext.model_validate_json(headers.get(f"x-amzn-{of}-context", ""))
    except ValidationError:  # the server also runs with no adapter in front of it
        return _AdapterContext.model_validate({})


def _request_id(headers: Mapping[str, str]) -> str:
    given = _context(headers, "request").function_url_id or _context(headers, "lambda").request_id
    return given or str(uuid.uuid4())


def _remaining_seconds(headers: Mapping[str, str]) -> float | None:
    """Until Lambda ends the function. None outside Lambda."""
    if (deadline_ms := _context(headers, "lambda").deadline) is None:
        return None
    return min(max(deadline_ms / 1000 - time.time(), 1), _LAMBDA_MAX_SECONDS)


def main() -> None:
    # Lambda freezes the process between requests, so a log line must not wait in a buffer.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    StreamServer(deployed_services, int(os.environ.get("AWS_LWA_PORT", 8080))).serve_forever()


if __name__ == "__main__":
    main()
