"""The HTTP server under the gateway, the Upstash bridge and SQS: uvicorn, in a thread."""

import errno
import logging
import math
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import anyio
import uvicorn
from starlette import requests
from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from .errors import StartFailed
from .processes import HOST

logger = logging.getLogger("twotier")

_MAX_BODY_BYTES = 10 * 1024 * 1024  # API Gateway's limit, and Upstash's


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """As sent, like the query: still percent-encoded."""
    query: str
    headers: MutableHeaders
    body: bytes


def error_response(status: int, detail: str) -> Response:
    """API Gateway's own errors have only `message`. The rest helps whoever is developing."""
    title = HTTPStatus(status).phrase
    problem = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return JSONResponse(problem | {"message": title}, status, media_type="application/problem+json")


class LoopbackServer(AbstractContextManager["LoopbackServer"]):
    """Takes its port when it is made, and accepts connections from `start()` until its block ends.

    `respond` may block: each request has a thread.
    """

    def __init__(self, respond: Callable[[Request], ASGIApp], port: int = 0) -> None:
        self._respond = respond
        self._threads = anyio.CapacityLimiter(math.inf)
        # asyncio turns off Nagle's delay only if the protocol is named.
        self._socket = socket.socket(proto=socket.IPPROTO_TCP)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with self._claiming(port):
            self._socket.bind((HOST, port))
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"
        config = uvicorn.Config(
            self._app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            h11_max_incomplete_event_size=_MAX_BODY_BYTES,  # so that the gateway's 431 comes first
            log_config=None,
            log_level="critical",  # A URL can hold ids, and a request cut short is no error.
            date_header=False,  # A relayed stream brings these two along.
            server_header=False,
            timeout_keep_alive=86_400,  # Closing an idle connection could race with its next use.
            timeout_graceful_shutdown=0,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[self._socket]], daemon=True)

    def start(self) -> None:
        with self._claiming(self.port):
            self._socket.listen()
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close()

    @contextmanager
    def _claiming(self, port: int) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._socket.close()
            cause = "another program uses it" if error.errno == errno.EADDRINUSE else error.strerror
            raise StartFailed(
                f"Cannot listen on port {port}: {cause}. Choose another with --port."
            ) from error

    async def _app(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()
        # Reads on past the limit without keeping it, or the client would miss the 413.
        async for piece in requests.Request(scope, receive).stream():
            if len(body) <= _MAX_BODY_BYTES:
                body += piece
        path, query = (scope[part].decode("latin-1") for part in ("raw_path", "query_string"))
        request = Request(scope["method"], path, query, MutableHeaders(scope=scope), bytes(body))
        response = await anyio.to_thread.run_sync(self._answer, request, limiter=self._threads)
        await response(scope, receive, send)

    def _answer(self, request: Request) -> ASGIApp:
        if len(request.body) > _MAX_BODY_BYTES:
            return error_response(413, "The body is over 10 MB. Send it in parts.")
        try:
            return self._respond(request)
        except Exception:
            logger.exception("The local server on port %d failed.", self.port)
            raise
