"""How `Client` shares the code of `AsyncClient`.

All the client's logic is written once, as coroutines. The only things that they await are the
methods of a `Network`. Those of `BlockingNetwork` block instead of suspending, so over it a
coroutine runs to its end in one step, with no event loop and no thread.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
Inner = TypeVar("Inner")


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return cast("T", finished.value)
    coroutine.close()
    raise RuntimeError("A call of the blocking client waited for an event loop.")


def iterate(items: AsyncIterator[T]) -> Iterator[T]:
    async def following() -> T:
        return await anext(items)

    try:
        while True:
            yield run(following())
    except StopAsyncIteration:
        return


class Blocking(Generic[Inner]):
    """Holds an asynchronous object that was given a `BlockingNetwork`."""

    def __init__(self, inner: Inner) -> None:
        self._inner = inner


def blocking(
    method: Callable[Concatenate[Inner, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Blocking[Inner], P], T]:
    """The same method, with the same parameters and docstring, as a plain call."""

    @wraps(method)
    def call(self: Blocking[Inner], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run(method(self._inner, *args, **kwargs))

    return call


def iterating(
    method: Callable[Concatenate[Inner, P], AsyncIterator[T]],
) -> Callable[Concatenate[Blocking[Inner], P], Iterator[T]]:
    """The same method, giving a plain iterator."""

    @wraps(method)
    def call(self: Blocking[Inner], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        return iterate(method(self._inner, *args, **kwargs))

    return call
