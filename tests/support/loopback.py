"""A small HTTP/1.1 server on loopback, for playing outside services."""

import json
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Request:
    path: str
    headers: Message
    body: dict | None


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner.connections.append(self.connection)
        with suppress(OSError):  # Clients hang up on purpose in these tests.
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, self.headers, json.loads(raw) if raw else None)
        self.server.owner.requests.append(request)
        self.server.owner.serve(request, self)

    do_GET = do_POST  # noqa: N815

    def send_json(self, status, document, headers=None):
        self.send_body(status, json.dumps(document).encode(), "application/json", headers)

    def send_body(self, status, body, content_type, headers=None):
        self._start(status, content_type, {"Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def send_chunks(self, content_type, chunks):
        self._start(200, content_type, {"Transfer-Encoding": "chunked"})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def hung_up_within(self, seconds):
        """While a client waits for its answer, all it can send is the end of the connection."""
        return bool(select.select([self.connection], [], [], seconds)[0])

    def _start(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class LoopbackServer:
    """A context manager with `.url`, `.requests` and `.connections`. Subclasses give `serve`."""

    tls = None
    """An SSLContext, to serve https."""

    def __init__(self):
        self.requests = []
        self.connections = []

    def serve(self, request, exchange):
        raise NotImplementedError

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), Exchange)
        self._server.owner = self
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
