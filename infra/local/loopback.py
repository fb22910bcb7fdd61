"""The HTTP server under the gateway, the Upstash bridge and SQS.

Not uvicorn: under it a turn took a fifth more CPU time, and the stack is bound by CPU.
"""

import errno
import json
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from .errors import StartFailed

HOST = "127.0.0.1"
_MAX_BODY_BYTES = 10 * 1024 * 1024  # API Gateway's limit, and Upstash's


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    """The path and query, as sent."""
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes


StreamedResponse = Callable[[socket.socket], None]
"""In place of a Response: writes its own to the client, whose connection then closes."""


def json_response(status: int, value: object) -> Response:
    return Response(status, [("Content-Type", "application/json")], json.dumps(value).encode())


def error_response(status: int, detail: str) -> Response:
    """API Gateway's own errors have only `message`. The rest helps whoever is developing."""
    title = HTTPStatus(status).phrase
    problem = {"message": title, "title": title, "status": status, "detail": detail}
    body = json.dumps({"type": "about:blank", **problem}).encode()
    return Response(status, [("Content-Type", "application/problem+json")], body)


class LoopbackServer(ThreadingTCPServer):
    """Takes its port when it is made, and accepts connections from `start()` until it is closed."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(
        self, respond: Callable[[Request], Response | StreamedResponse], port: int = 0
    ) -> None:
        super().__init__((HOST, port), _Connection, bind_and_activate=False)
        self.respond = respond
        self.clients: set[socket.socket] = set()
        self._accepting = False
        self._claim_port(self.server_bind)
        self.port: int = self.server_address[1]
        self.url = f"http://{HOST}:{self.port}"

    def start(self) -> None:
        self._claim_port(self.server_activate)
        self._accepting = True
        threading.Thread(target=self._accept, name=f"accept-{self.port}", daemon=True).start()

    def server_close(self) -> None:
        if self._accepting:
            self._accepting = False
            # Wakes the thread that waits to accept, so that it never has to poll.
            with suppress(OSError):
                socket.create_connection((HOST, self.port), timeout=1).close()
        super().server_close()
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def _claim_port(self, step: Callable[[], None]) -> None:
        try:
            step()
        except OSError as error:
            self.socket.close()
            cause = "another program uses it" if error.errno == errno.EADDRINUSE else error.strerror
            raise StartFailed(
                f"Cannot listen on port {self.server_address[1]}: {cause}."
                " Choose another with --port."
            ) from error

    def _accept(self) -> None:
        while self._accepting:
            with suppress(OSError):
                self.process_request(*self.get_request())


class _Connection(BaseHTTPRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.clients.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.clients.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Says nothing: a URL can hold ids."""

    def _serve(self) -> None:
        try:
            body = self._read_body()
        except ValueError:
            self.close_connection = True
            return self._send(error_response(400, "The body does not match its stated length."))
        if len(body) > _MAX_BODY_BYTES:
            return self._send(error_response(413, "The body is over 10 MB. Send it in parts."))
        response = self.server.respond(Request(self.command, self.path, self.headers, body))
        if isinstance(response, Response):
            return self._send(response)
        self.close_connection = True
        return response(self.connection)

    def __getattr__(self, name: str) -> Callable[[], None]:
        """The base class looks for `do_GET` and so on. Every method is passed on, known or not."""
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def _read_body(self) -> bytes:
        body = bytearray()
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                self._read_into(body, size)
                self.rfile.readline(2)
            while self.rfile.readline(1024).strip():
                pass
        else:
            self._read_into(body, int(self.headers.get("Content-Length", 0)))
        return bytes(body)

    def _read_into(self, body: bytearray, size: int) -> None:
        """Reads on past the limit without keeping it, or the client would miss our refusal."""
        if size < 0:
            raise ValueError("negative length")
        while size:
            piece = self.rfile.read(min(size, 1 << 20))
            if not piece:
                raise ValueError("the body is shorter than announced")
            size -= len(piece)
            if len(body) <= _MAX_BODY_BYTES:
                body += piece

    def _send(self, response: Response) -> None:
        lines = [f"HTTP/1.1 {response.status} {self.responses.get(response.status, ('',))[0]}"]
        lines += [f"{name}: {value}" for name, value in response.headers]
        lines.append(f"Content-Length: {len(response.body)}")
        if self.close_connection:
            lines.append("Connection: close")
        head = ("\r\n".join(lines) + "\r\n\r\n").encode("latin-1")
        self.wfile.write(head if self.command == "HEAD" else head + response.body)
