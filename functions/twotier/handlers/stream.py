"""The stream function: `python -m twotier.handlers.stream`, behind Lambda Web Adapter.

A Python handler cannot stream its response, so this function is a web server on loopback. Its one
client is the adapter, which sends whole requests, one at a time.
"""

import os
import socket
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from twotier.bootstrap import Services
from twotier.handlers.http.bodies import MAX_BODY_BYTES
from twotier.handlers.http.problems import ErrorResponse, error_response
from twotier.handlers.http.server_events import CONTENT_TYPE, PATH, server_event
from twotier.handlers.http.stream_chat import HungUp, stream_chat
from twotier.handlers.http.stream_invocation import Invocation
from twotier.handlers.runtime import deployed_services
from twotier.handlers.telemetry import traced
from twotier.models.basics import FrozenModel

_METHODS = {"/health": "GET", PATH: "POST"}
_EVENT_STREAM = {
    "Content-Type": CONTENT_TYPE,
    "Transfer-Encoding": "chunked",
    "X-Accel-Buffering": "no",
}


class StreamServer(ThreadingTCPServer):
    """Asks for its services on each request, so that rotated secrets are picked up."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, services: Callable[[], Services], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Exchange)
        self.services = services
        self.port: int = self.server_address[1]


class _Exchange(BaseHTTPRequestHandler):
    """One request on one connection: a kept one could go stale while Lambda has us frozen."""

    server: StreamServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 30
    _streaming = False

    def _serve(self) -> None:
        names = {name.lower() for name in self.headers}
        headers = {n: ",".join(map(str.strip, self.headers.get_all(n, []))) for n in names}
        self._invocation = Invocation.of(headers)
        self.close_connection = True
        with suppress(HungUp, ConnectionError):
            self._route(headers)

    do_DELETE = do_GET = do_OPTIONS = do_PATCH = do_POST = do_PUT = _serve  # noqa: N815

    def _route(self, headers: Mapping[str, str]) -> None:
        path, length = self.path.partition("?")[0], headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            return self._refuse(ErrorResponse.of(411, "Send the body with a Content-Length."))
        body = self._read_body(int(length))
        if not (method := _METHODS.get(path)):
            return self._refuse(ErrorResponse.of(404, f"This host serves only POST {PATH}."))
        if self.command != method:
            return self._refuse(ErrorResponse.of(405, f"This route takes {method}.", Allow=method))
        if path == "/health":
            return self._send(200, {"Content-Type": "application/json"}, '{"status":"ok"}')
        return self._chat(headers, body)

    def _chat(self, headers: Mapping[str, str], body: bytes) -> None:
        with traced(self._invocation.request_id):
            try:
                services = self.server.services()
            except Exception as error:  # noqa: BLE001 - every failure is answered as a problem
                return self._refuse(error_response(error))
        ending = stream_chat(services, self._invocation, headers, body, self)
        if not isinstance(ending, ErrorResponse):
            self.send_event("done", ending)
        elif self._streaming:
            self.send_event("error", ending.problem)
        else:
            return self._refuse(ending)
        self.wfile.write(b"0\r\n\r\n")
        return None

    def send_event(self, name: str, data: FrozenModel) -> None:
        event = server_event(name, data).encode()
        try:
            if not self._streaming:
                self._streaming = True
                self._start(200, _EVENT_STREAM)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        except OSError as error:
            raise HungUp from error

    def has_hung_up(self) -> bool:
        """Asked before each write, because the first write to a closed connection succeeds."""
        self.connection.setblocking(False)
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        finally:
            self.connection.settimeout(self.timeout)

    def _read_body(self, length: int) -> bytes:
        """Reads on past the limit without keeping it, or the client would miss the refusal."""
        body = self.rfile.read(min(length, MAX_BODY_BYTES + 1))
        length -= len(body)
        while length and (skipped := self.rfile.read(min(length, 1 << 20))):
            length -= len(skipped)
        return body

    def _refuse(self, refused: ErrorResponse) -> None:
        self._send(refused.problem.status, refused.headers, refused.problem.model_dump_json())

    def _send(self, status: int, headers: Mapping[str, str], text: str) -> None:
        body = text.encode()
        self._start(status, {**headers, "Content-Length": str(len(body))})
        self.wfile.write(body)

    def _start(self, status: int, headers: Mapping[str, str]) -> None:
        always = {"Cache-Control": "no-store", "Connection": "close"}
        self.send_response_only(status)
        for name, value in {**headers, **always}.items():
            self.send_header(name, value)
        self.send_header("X-Request-Id", self._invocation.request_id)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Says nothing: each request writes its own line."""


def main() -> None:
    # Lambda freezes the process between requests, so a log line must not wait in a buffer.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    with StreamServer(deployed_services, int(os.environ.get("AWS_LWA_PORT", 8080))) as server:
        server.serve_forever()


if __name__ == "__main__":
    main()
