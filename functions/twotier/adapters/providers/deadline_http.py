"""An HTTP client whose calls end by a deadline.

The timeouts of httpx apply to each read, so a server that trickles can hold a call for ever. Here
every socket operation gets only what is left of the `Deadline` that it runs under.
"""

import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import httpcore2
import httpx2

from twotier.adapters.idleness import Idleness

T = TypeVar("T")

# Well under the 350 s after which AWS's NAT drops an idle connection without a word.
_KEEPALIVE_SECONDS = 120
# A reused connection that breaks later than this was not stale: the server was at work.
_STALE_WITHIN_SECONDS = 1.0
_BROKEN = (httpcore2.NetworkError, httpcore2.RemoteProtocolError)

_current: ContextVar["Deadline"] = ContextVar("deadline")


class Deadline(ExitStack):
    """One call's time. Leaving the `with` block closes the responses that are still open.

    The clock starts at the first request, so what an SDK loads on first use does not count.
    """

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.connections_opened = 0
        self._seconds = seconds
        self._ends_at: float | None = None

    def remaining_seconds(self) -> float:
        if self._ends_at is None:
            self._ends_at = time.monotonic() + self._seconds
        remaining = self._ends_at - time.monotonic()
        if remaining <= 0:
            raise httpcore2.ReadTimeout("the deadline has passed")
        return remaining

    def run(self, step: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            return step()
        finally:
            _current.reset(token)

    def iterate(self, items: Iterator[T]) -> Iterator[T]:
        """Runs each step under the deadline, on whichever thread asks for it."""
        while (item := self.run(partial(next, items, None))) is not None:
            yield item


def client_for(url: str) -> httpx2.Client:
    """A thread-safe client that keeps its connections. Use it inside `Deadline.run` only."""
    return httpx2.Client(transport=_Transport(tls_context(url)), trust_env=False)


def tls_context(url: str) -> ssl.SSLContext:
    # With no certificates loaded, which is the slow part, a context trusts nobody.
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http:") else _trusting()


@cache
def _trusting() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _Transport(httpx2.BaseTransport):
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._pool = httpcore2.ConnectionPool(
            ssl_context=tls,
            max_connections=None,
            max_keepalive_connections=32,
            keepalive_expiry=_KEEPALIVE_SECONDS,
            network_backend=_Network(),
        )
        self._idleness = Idleness()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        deadline = _current.get()
        if self._idleness.end():
            self._pool.close()
        outgoing = httpcore2.Request(
            request.method, str(request.url), headers=request.headers.raw, content=request.read()
        )
        with _as_httpx_errors():
            response = self._send(outgoing, deadline)
        deadline.callback(response.close)
        return httpx2.Response(response.status, headers=response.headers, stream=_Body(response))

    def _send(self, request: httpcore2.Request, deadline: Deadline) -> httpcore2.Response:
        opened, had_seconds = deadline.connections_opened, deadline.remaining_seconds()
        try:
            return self._pool.handle_request(request)
        except _BROKEN:
            took_seconds = had_seconds - deadline.remaining_seconds()
            if deadline.connections_opened > opened or took_seconds > _STALE_WITHIN_SECONDS:
                raise
        return self._pool.handle_request(request)

    def close(self) -> None:
        self._pool.close()


class _Body(httpx2.SyncByteStream):
    def __init__(self, response: httpcore2.Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        with _as_httpx_errors():
            yield from self._response.iter_stream()

    def close(self) -> None:
        self._response.close()


@contextmanager
def _as_httpx_errors() -> Generator[None]:
    try:
        yield
    except httpcore2.TimeoutException as error:
        raise httpx2.TimeoutException("the deadline has passed") from error
    except (*_BROKEN, httpcore2.ProtocolError, httpcore2.UnsupportedProtocol) as error:
        raise httpx2.TransportError(type(error).__name__) from error


class _Network(httpcore2.NetworkBackend):
    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.NetworkStream:
        deadline = _current.get()
        deadline.connections_opened += 1
        seconds = deadline.remaining_seconds()
        connected: Future[httpcore2.NetworkStream] = Future()

        def connect() -> None:
            try:
                connected.set_result(httpcore2.SyncBackend().connect_tcp(host, port, seconds))
            except Exception as error:  # noqa: BLE001 - raised again by result()
                connected.set_exception(error)

        # Looking up a name takes no timeout, so it runs on a thread that can be left behind.
        threading.Thread(target=connect, daemon=True).start()
        try:
            return _Socket(connected.result(seconds))
        except TimeoutError as error:
            raise httpcore2.ConnectTimeout("the deadline has passed") from error


class _Socket(httpcore2.NetworkStream):
    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _current.get().remaining_seconds())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # One TLS record at a time, or a slow reader would get the timeout anew for each part.
        for start in range(0, len(buffer), 16_384):
            self._stream.write(buffer[start : start + 16_384], _current.get().remaining_seconds())

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore2.NetworkStream:
        seconds = _current.get().remaining_seconds()
        return _Socket(self._stream.start_tls(ssl_context, server_hostname, seconds))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

    def close(self) -> None:
        self._stream.close()
