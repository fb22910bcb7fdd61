"""The calls of an adapter. They hold an agent up only briefly, and a failure is only logged."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable
from concurrent import futures
from itertools import islice
from typing import Any, Generic, TypeVar

from twotier.client import ApiError, AsyncUser, User
from twotier.client._blocking import run
from twotier.client._ids import Id, checked
from twotier.client._messages import VendorFormat
from twotier.client._scope import ContextOptions, Keep
from twotier.client.replies import FormattedContext
from twotier.models.basics import MAX_ITEMS

T = TypeVar("T")
Item = dict[str, Any]
Work = Callable[[AsyncUser], Coroutine[Any, Any, T]]

_TIMEOUT_SECONDS = 3
_MAX_TOKENS = 4_000
_TEXT_CHARS = 90_000  # leaves room in a message for what surrounds the text
_NOT_AWAITED = (
    "user: is from an AsyncClient, which needs every run to be awaited in one event loop. "
    "Use twotier.Client, which serves any kind of run."
)

_log = logging.getLogger("twotier")
# An event loop holds its tasks only weakly, and a save may outlast the wait for it.
_running: set[asyncio.Future[Any]] = set()


class Options(ContextOptions, total=False):
    timeout_seconds: float
    keep: Keep


class Conversation:
    """One user's session, in one message format."""

    def __init__(
        self, user: User | AsyncUser, session_id: Id, format: VendorFormat, options: Options
    ) -> None:
        if not isinstance(user, User | AsyncUser):
            raise TypeError(
                f"user: give a handle, such as client.user(user_id), not a {type(user).__name__}."
            )
        self.user, self.session_id = user, checked("session_id", session_id)
        self._format, self._options = format, options
        self._unsaved: dict[int, Item] = {}

    def context(self, query: str | None = None) -> "Call[FormattedContext]":
        """Without a query, only the window is wanted."""
        options: Any = {"max_tokens": _MAX_TOKENS, **self._options}
        options = {k: v for k, v in options.items() if k in ContextOptions.__optional_keys__}
        options |= {"top_k": 0} if query is None else {}

        async def fetch(user: AsyncUser) -> FormattedContext:
            return await user.context(
                self.session_id, _cut(query) or None, format=self._format, **options
            )

        return Call(self.user, fetch, "answering without memory", self._timeout_seconds)

    def save(self, messages: Iterable[Item]) -> "Call[None]":
        """Each needs an id: what an outage kept from being saved goes again with the next."""
        self._unsaved |= {id(message): message for message in map(_cut, messages)}

        async def send(user: AsyncUser) -> None:
            while batch := dict(islice(self._unsaved.copy().items(), MAX_ITEMS)):
                await self._record(user, list(batch.values()))
                for key in batch:
                    self._unsaved.pop(key, None)

        return Call(self.user, send, "the turn may not be saved", self._timeout_seconds)

    def drop_unsaved(self) -> None:
        self._unsaved.clear()

    @property
    def _timeout_seconds(self) -> float:
        return self._options.get("timeout_seconds", _TIMEOUT_SECONDS)

    async def _record(self, user: AsyncUser, messages: list[Item]) -> None:
        keep = self._options.get("keep", "all")
        try:
            await user.record(self.session_id, messages, format=self._format, keep=keep)
        except ApiError as error:
            if error.is_transient:
                raise
            if error.status not in (413, 422) or len(messages) == 1:
                _log.warning("twotier: %d message(s) not saved. %s", len(messages), error)
                return
            # One message that cannot be stored must not cost the rest of the turn.
            await self._record(user, messages[: len(messages) // 2])
            await self._record(user, messages[len(messages) // 2 :])


def check_options(options: Options) -> Options:
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        known = ", ".join(sorted(Options.__optional_keys__))
        raise TypeError(f"{unknown[0]}: is not an option. The options are {known}.")
    return options


def start(user: User | AsyncUser, work: Work[T]) -> asyncio.Future[T]:
    """Runs beside the event loop's other tasks, whichever client the handle is from."""
    if isinstance(user, User):
        return asyncio.wrap_future(_in_thread(user, work))
    task = asyncio.ensure_future(work(user))
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task


class Call(Generic[T]):
    """Waiting gives None if it fails or is late. One that is late goes on in the background."""

    def __init__(self, user: User | AsyncUser, work: Work[T], loss: str, seconds: float) -> None:
        self._user, self._work, self._loss, self._seconds = user, work, loss, seconds

    def wait(self) -> T | None:
        if not isinstance(self._user, User):
            raise TypeError(_NOT_AWAITED)
        future = _in_thread(self._user, self._attempt)
        futures.wait([future], self._seconds)
        return self._outcome(future)

    async def wait_async(self) -> T | None:
        future = self.start()
        await asyncio.wait([future], timeout=self._seconds)
        return self._outcome(future)

    def start(self) -> asyncio.Future[T | None]:
        return start(self._user, self._attempt)

    async def _attempt(self, user: AsyncUser) -> T | None:
        try:
            return await self._work(user)
        except ApiError as error:
            _log.warning("twotier: %s. %s", self._loss, error)
            return None
        except RuntimeError as error:
            # Strands makes a loop for each plain call, and the client's connections die with it.
            if "Event loop is closed" in str(error):
                raise TypeError(_NOT_AWAITED) from error
            raise

    def _outcome(self, future: asyncio.Future[T | None] | futures.Future[T | None]) -> T | None:
        if future.done():
            return future.result()
        _log.warning("twotier: %s. No answer came in %g seconds.", self._loss, self._seconds)
        return None


def _in_thread(user: User, work: Work[T]) -> futures.Future[T]:
    """A thread of its own, so that calls that hang cannot make others queue."""
    pool = futures.ThreadPoolExecutor(1, "twotier")
    future = pool.submit(lambda: run(work(user._inner)))  # noqa: SLF001
    pool.shutdown(wait=False)
    return future


def _cut(value: Any) -> Any:
    """A copy, in which a huge tool result or an inline image is short enough to be accepted."""
    match value:
        case str() if len(value) > _TEXT_CHARS:
            return f"{value[:_TEXT_CHARS]} [cut]"
        case dict():
            return {name: _cut(item) for name, item in value.items()}
        case list():
            return [_cut(item) for item in value]
    return value
