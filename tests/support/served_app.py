"""An in-process App behind real HTTP, with its stream function, for clients to call.

Each entry of `faults` serves one request in place of the App: DROP_REPLY, NO_REPLY, a Canned
reply, or None to let it through.
"""

import json
import threading
import uuid
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer

from click.testing import CliRunner

from tests.support.app import KEY
from tests.support.loopback import Exchange, Request
from tests.support.stream_server import run_stream_server
from twotier import Client
from twotier.cli.main import main

DROP_REPLY = "the work is done, and the connection closes"
NO_REPLY = "nothing is done, and the connection stays open"


@dataclass(frozen=True)
class Canned:
    status: int
    body: dict | bytes
    headers: dict = field(default_factory=dict)
    content_type: str = "application/json"


def problem(status, detail, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": retry_after}
    return Canned(status, {"status": status, "detail": detail}, headers, "application/problem+json")


class _Front(Exchange):
    def _serve(self):
        served = self.server.owner
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        served.requests.append(Request(self.path, self.headers, json.loads(text) if text else None))
        fault = served.faults.popleft() if served.faults else None
        if isinstance(fault, Canned):
            body = fault.body if isinstance(fault.body, bytes) else json.dumps(fault.body).encode()
            return self.send_body(fault.status, body, fault.content_type, fault.headers)
        if fault == NO_REPLY:
            self.hung_up_within(30)
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        with served.one_at_a_time:
            reply = served.app.call(self.command, self.path, text or None, headers)
        if fault == DROP_REPLY:
            raise ConnectionAbortedError
        return self.send_json(reply.status, served.rewrite(reply.body), reply.headers)

    do_DELETE = do_GET = do_PATCH = do_POST = do_PUT = _serve  # noqa: N815


class ServedApp:
    """`user` is a client for a new user, and `cli` runs a command as that same user."""

    def __init__(self, make_app, **changes):
        self.one_at_a_time = threading.Lock()
        front = ThreadingHTTPServer(("127.0.0.1", 0), _Front)
        front.owner = self
        self._front, self._parts = front, ExitStack()
        streams = self._parts.enter_context(run_stream_server(lambda: self.app.services))
        self.url = f"http://127.0.0.1:{front.server_port}"
        self.app = make_app(stream_url=f"http://127.0.0.1:{streams.port}", **changes)
        self.client = Client(self.url, KEY)
        self.start_afresh()

    def start_afresh(self):
        self.faults, self.requests, self.connections = deque(), [], []
        self.rewrite = lambda body: body
        self.app.queue.jobs.clear()
        self.user_id = f"user-{uuid.uuid4()}"
        self.user = self.client.user(self.user_id)

    def cli(self, *words, stdin=None, **variables):
        named = {"TWOTIER_URL": self.url, "TWOTIER_API_KEY": KEY, "TWOTIER_USER": self.user_id}
        words = [str(word) for word in words]
        # With color, click passes escapes through as it does to a terminal.
        return CliRunner().invoke(
            main, words, stdin, named | variables, catch_exceptions=False, color=True
        )

    def __enter__(self):
        threading.Thread(target=self._front.serve_forever, args=(0.002,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.client.close()
        self._front.shutdown()
        self._front.socket.close()
        self._parts.close()
