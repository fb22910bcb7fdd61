"""Lambda Web Adapter and the function URL: passes a request on to the stream function's server."""

import json
import selectors
import socket
import threading
import time
from functools import cache, partial
from typing import TYPE_CHECKING
from uuid import uuid4

from ..loopback import HOST, Request, StreamedResponse
from .lambdas import Function
from .runtime import Handler

if TYPE_CHECKING:
    from twotier.bootstrap import Services

_SET_HERE = ("connection", "content-length", "expect", "transfer-encoding", "x-amzn-")


def create_server_host(services: "Services") -> Handler:
    """Runs in the function's process. Any event gets the port of its server, started once."""
    from twotier.handlers.stream import StreamServer

    @cache
    def port() -> int:
        server = StreamServer(lambda: services)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.port

    return lambda event, context: port()


def relay(stream: Function, request: Request) -> StreamedResponse:
    """Asks for the port each time, which replaces a process that has died."""
    forwarded = _forwarded(request, stream.timeout_seconds)
    return partial(_pass_on, stream.invoke({}), forwarded)


def _forwarded(request: Request, timeout_seconds: float) -> bytes:
    context = {"request_id": str(uuid4()), "deadline": int((time.time() + timeout_seconds) * 1000)}
    headers = [(n, v) for n, v in request.headers.items() if not n.lower().startswith(_SET_HERE)]
    headers += [("Content-Length", str(len(request.body)))]
    headers += [("x-amzn-lambda-context", json.dumps(context))]
    lines = [f"{request.method} {request.target} HTTP/1.1", *(f"{n}: {v}" for n, v in headers)]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + request.body


def _pass_on(port: int, request: bytes, client: socket.socket) -> None:
    """Copies the response as it comes, until either side closes, and then closes the other."""
    with socket.create_connection((HOST, port)) as server, selectors.DefaultSelector() as waiting:
        server.sendall(request)
        for side in (server, client):
            waiting.register(side, selectors.EVENT_READ)
        while True:
            side = server if waiting.select()[0][0].fileobj is server else client
            if not (data := side.recv(65_536)):
                return
            if side is server:
                client.sendall(data)
