"""Lambda Web Adapter and the function URL: passes a request on to the stream function's server."""

import json
import threading
import time
from functools import cache
from typing import TYPE_CHECKING
from uuid import uuid4

import anyio
import httpcore2
from starlette.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..loopback import Request
from ..processes import HOST
from .lambdas import Function
from .runtime import Handler

if TYPE_CHECKING:
    from twotier.bootstrap import Services

_SET_HERE = (b"connection", b"content-length", b"expect", b"transfer-encoding", b"x-amzn-")


def create_server_host(services: "Services") -> Handler:
    """Runs in the function's process. Any event gets the port of its server, started once."""
    from twotier.handlers.stream import StreamServer

    @cache
    def port() -> int:
        server = StreamServer(lambda: services)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.port

    return lambda event, context: port()


def relay(stream: Function, request: Request) -> ASGIApp:
    """Asks for the port each time, which replaces a process that has died."""
    deadline = int((time.time() + stream.timeout_seconds) * 1000)
    context = json.dumps({"request_id": str(uuid4()), "deadline": deadline})
    headers = [pair for pair in request.headers.raw if not pair[0].startswith(_SET_HERE)]
    headers.append((b"x-amzn-lambda-context", context.encode()))
    url = f"http://{HOST}:{stream.invoke({})}{request.path}"

    async def copy_response(send: Send) -> None:
        async with (
            httpcore2.AsyncConnectionPool() as pool,
            pool.stream(request.method, url, headers=headers, content=request.body) as reply,
        ):
            response = StreamingResponse(reply.aiter_stream(), reply.status)
            response.raw_headers = reply.headers
            await response.stream_response(send)

    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(copy_response, send)
            await receive()  # Returns when the response is complete, or the client hangs up.
            tasks.cancel_scope.cancel()

    return respond
