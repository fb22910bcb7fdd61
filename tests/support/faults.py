"""A proxy on loopback that makes a dependency fail in the ways that real ones do.

with HttpProxy(upstash.url) as redis:  # then give the product redis.url
    with redis.failing(HANG): ...
    redis.fail(DROP_REPLY, matching=b"EVAL", times=1)
    gate = redis.hold(b"EVAL")  # then gate.wait_until_reached(), gate.open()
"""

import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.support.fault_protocols import Http, Postgres

REFUSE = "refuse"
"""The connection is reset, and the request never arrives."""
HANG = "hang"
"""The request never arrives, and nothing is heard."""
DROP_REPLY = "drop the reply"
"""The request is carried out, then the connection is reset."""
OUTAGES = (REFUSE, HANG, 429, 500)


@dataclass(frozen=True)
class Late:
    """The request arrives after a while, even if its sender has given up."""

    seconds: float


class Gate:
    """Stops a request, or with `after` its reply, until `open()`. Its sender may die meanwhile."""

    def __init__(self, after):
        self.after = after
        self._reached, self._opened, self.answered = (threading.Event() for _ in range(3))

    def wait_until_reached(self, seconds=30):
        assert self._reached.wait(seconds), "no request reached the gate"

    def open(self):
        self._opened.set()

    def block(self):
        self._reached.set()
        self._opened.wait()


@dataclass
class _Rule:
    fault: object
    matching: bytes
    times: float


class FaultProxy:
    """A context manager. `.url` is the target's URL with the proxy's port in it."""

    protocol = None

    def __init__(self, target_url):
        target = urlsplit(target_url)
        assert target.hostname == "127.0.0.1", "only for stand-ins on loopback"
        self.target = (target.hostname, target.port)
        self.rewrite = lambda request: request
        self.faults_served = 0
        self.links = set()
        self._rules, self._gates = [], []
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        port = self._listener.getsockname()[1]
        self.url = target_url.replace(f"127.0.0.1:{target.port}", f"127.0.0.1:{port}")

    def fail(self, fault, matching=b"", times=float("inf")):
        """`fault` is one of this module's, or a status. It meets requests that hold `matching`."""
        self._rules.append(_Rule(fault, matching, times))

    def hold(self, matching=b"", *, after=False):
        self._gates.append(gate := Gate(after))
        self.fail(gate, matching, times=1)
        return gate

    def heal(self):
        self._rules = []
        while self._gates:
            self._gates.pop().open()

    @contextmanager
    def failing(self, fault, matching=b""):
        self.fail(fault, matching)
        try:
            yield
        finally:
            self.heal()

    def kill_connections(self, *, silently=False):
        """Counts them. A silent death shows only on the next use, as after Lambda thaws."""
        links = list(self.links)
        for link in links:
            link.is_doomed = True
            if not silently:
                link.hang_up()
        return len(links)

    def fault_for(self, request):
        with self._lock:
            for rule in self._rules:
                if rule.times and rule.matching in request:
                    rule.times -= 1
                    self.faults_served += 1
                    return rule.fault
        return None

    def _accept(self):
        with suppress(OSError):
            while True:
                link = _Link(self, self._listener.accept()[0])
                self.links.add(link)
                threading.Thread(target=link.relay_requests, daemon=True).start()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        self.heal()
        _shut(self._listener)
        self._listener.close()
        self.kill_connections()


class HttpProxy(FaultProxy):
    protocol = Http


class PostgresProxy(FaultProxy):
    """Here 429 stands for "too many connections", and 500 for "starting up"."""

    protocol = Postgres


class _Link:
    """One client's connection, and the connection to the target that serves it."""

    def __init__(self, proxy, client):
        self.is_doomed = False
        self._proxy, self._client, self._server = proxy, client, None
        self._fault = None
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def relay_requests(self):
        with self._client, suppress(OSError):
            for request in self._proxy.protocol.requests(self._client):
                if not self._serve(request):
                    reset = struct.pack("ii", 1, 0)
                    self._client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
                    break
        self._proxy.links.discard(self)
        # A late request is owed its answer, or the target might drop it half read.
        if self._server and self._fault is None:
            _shut(self._server)

    def hang_up(self):
        _shut(self._client)

    def _serve(self, request):
        """Whether the connection lives on."""
        fault = REFUSE if self.is_doomed else self._proxy.fault_for(request)
        if fault == REFUSE:
            return False
        if isinstance(fault, int):
            self._client.sendall(self._proxy.protocol.refusal(fault))
            self.hang_up()
        elif fault != HANG:
            if isinstance(fault, Late):
                time.sleep(fault.seconds)
            if isinstance(fault, Gate) and not fault.after:
                fault.block()
            self._fault = fault
            self._connected().sendall(self._proxy.rewrite(request))
        return True

    def _connected(self):
        if self._server is None:
            self._server = server = socket.create_connection(self._proxy.target)
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._relay_replies, args=[server], daemon=True).start()
        return self._server

    def _relay_replies(self, server):
        with server, suppress(OSError):
            while reply := server.recv(1 << 16):
                fault, self._fault = self._fault, None
                if isinstance(fault, Gate):
                    fault.answered.set()
                    if fault.after:
                        fault.block()
                if fault == DROP_REPLY or self not in self._proxy.links:
                    break
                if (kept := self._proxy.protocol.kept_alive(reply)) != reply:
                    self._server = None
                self._client.sendall(kept)
        if self._server is server:
            self.hang_up()


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
