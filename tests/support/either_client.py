"""Lets one plain test drive `AsyncClient` too, on a real event loop."""

import asyncio
import inspect
from collections.abc import AsyncIterator
from contextlib import ExitStack, contextmanager

from twotier import AsyncClient, AsyncUser, Client
from twotier.client import AsyncChatStream


class Awaited:
    """Runs to its end whatever a method of the thing inside gives."""

    def __init__(self, inner, loop):
        self._inner, self._loop = inner, loop

    def __getattr__(self, name):
        if name == "reply":
            return self.until_done()
        method = getattr(self._inner, name)

        async def call(*arguments, **named):
            result = method(*arguments, **named)
            return await result if inspect.isawaitable(result) else result

        return lambda *a, **named: self._wrapped(self._loop.run_until_complete(call(*a, **named)))

    def _wrapped(self, result):
        is_ours = isinstance(result, AsyncUser | AsyncChatStream | AsyncIterator)
        return Awaited(result, self._loop) if is_ours else result

    def __iter__(self):
        return self

    def __next__(self):
        try:
            return self.__anext__()
        except StopAsyncIteration:
            raise StopIteration from None

    def __enter__(self):
        return self.__aenter__() and self

    def __exit__(self, *error):
        self.__aexit__(*error)


@contextmanager
def clients(kind):
    """Gives a function that takes the arguments of `Client`. All that it makes is closed."""
    with asyncio.Runner() as runner, ExitStack() as made:

        def connect(*arguments, **named):
            client = connect.wrap(kind(*arguments, **named))
            made.callback(client.close)
            return client

        connect.wrap = lambda thing: thing if kind is Client else Awaited(thing, runner.get_loop())
        connect.is_async = kind is AsyncClient
        yield connect
