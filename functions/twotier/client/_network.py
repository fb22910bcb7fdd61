"""The few operations that wait, once for each client. _blocking.py says why both are `async`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

import httpx
from httpx_sse import EventSource, ServerSentEvent

NextEvent = Callable[[], Awaitable[ServerSentEvent | None]]
"""Gives None at the end of the stream."""

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Network(Protocol):
    @property
    def http(self) -> httpx.Client | httpx.AsyncClient: ...

    async def send(self, request: httpx.Request) -> httpx.Response: ...

    async def read(self, response: httpx.Response) -> bytes: ...

    def events(self, response: httpx.Response) -> NextEvent: ...

    async def release(self, response: httpx.Response) -> None: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class BlockingNetwork:
    def __init__(self, url: str, http: httpx.Client | None) -> None:
        if isinstance(http, httpx.AsyncClient):
            raise TypeError("http_client: give an httpx.Client, or use twotier.AsyncClient.")
        self._owns_pool = http is None
        self.http = http or httpx.Client(trust_env=_may_use_proxy(url))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request, stream=True, follow_redirects=False)

    async def read(self, response: httpx.Response) -> bytes:
        return response.read()

    def events(self, response: httpx.Response) -> NextEvent:
        events = EventSource(response).iter_sse()

        async def next_event() -> ServerSentEvent | None:
            return next(events, None)

        return next_event

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        if self._owns_pool:
            self.http.close()


class AsyncNetwork:
    def __init__(self, url: str, http: httpx.AsyncClient | None) -> None:
        if isinstance(http, httpx.Client):
            raise TypeError("http_client: give an httpx.AsyncClient, or use twotier.Client.")
        self._owns_pool = http is None
        self.http = http or httpx.AsyncClient(trust_env=_may_use_proxy(url))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.http.send(request, stream=True, follow_redirects=False)

    async def read(self, response: httpx.Response) -> bytes:
        return await response.aread()

    def events(self, response: httpx.Response) -> NextEvent:
        events = EventSource(response).aiter_sse()
        return lambda: anext(events, None)

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        if self._owns_pool:
            await self.http.aclose()


def _may_use_proxy(url: str) -> bool:
    """A proxy cannot reach this machine's loopback, and should not see its key."""
    return httpx.URL(url).host not in _LOOPBACK
