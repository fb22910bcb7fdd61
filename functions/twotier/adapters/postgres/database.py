"""Connections with deadlines, safe behind a pooler in transaction mode."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from pgvector import HalfVector
from pgvector.psycopg.halfvec import HalfVectorBinaryDumper
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row

from twotier.adapters.idleness import Idleness
from twotier.errors import Misconfigured, StoreUnavailable
from twotier.models.basics import INDEX_AT_ONCE_BYTES

T = TypeVar("T")
logger = logging.getLogger("twotier")

_SCHEMA_BEHIND = (
    psycopg.errors.InvalidSchemaName,
    psycopg.errors.UndefinedColumn,
    psycopg.errors.UndefinedFunction,
    psycopg.errors.UndefinedTable,
)
# Storing a request of several megabytes takes seconds, which must not look like an outage.
_SECONDS_A_MEGABYTE = 10
_LONGEST_WRITE_SECONDS = 24
# Even a busy connection is replaced, well before a pooler or a proxy would end it.
_LONGEST_LIFE_SECONDS = 1800
# Any of these means "not now", as opposed to a fault in our SQL.
_TRANSIENT = (
    psycopg.OperationalError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
    TimeoutError,
)

# Sent without a type, which Postgres infers. `register_vector` would take four round trips for it.
psycopg.adapters.register_dumper(HalfVector, HalfVectorBinaryDumper)


class Connection(psycopg.Connection[Any]):
    """Gives up at `deadline`. A server-side timeout cannot help when the network hangs."""

    deadline = float("inf")
    index_bytes_left = 0
    """How much more text the open transaction has time to index whole."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.idleness = Idleness()
        self._opened_at = time.time()

    def is_expired(self) -> bool:
        return self.idleness.is_too_long() or time.time() - self._opened_at > _LONGEST_LIFE_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, max(min(self.deadline - time.monotonic(), 3600), 0))
        except psycopg.OperationalError:
            if time.monotonic() < self.deadline:  # psycopg's class for a timeout is private
                raise
            self.close()
            raise TimeoutError from None


class Database:
    def __init__(self, url: str, timeout_seconds: float) -> None:
        try:
            conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # its message would quote the password
            raise Misconfigured("DATABASE_URL is not a postgresql:// URL. Copy it again.") from None
        self._url = url
        self._timeout_seconds = timeout_seconds
        self._idle: deque[Connection] = deque()
        self._opening: deque[Future[Connection]] = deque()
        self._connector = ThreadPoolExecutor(thread_name_prefix="postgres-connect")

    def wake(self) -> None:
        """Starts to connect, if no connection is at hand, while the caller does something else."""
        if kept := self._take_kept():
            self._idle.append(kept)
        elif not self._opening:
            self._opening.append(self._open())

    def time_to_store(self, texts: Iterable[str]) -> float:
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        needed = self._timeout_seconds + megabytes * _SECONDS_A_MEGABYTE
        return max(self._timeout_seconds, min(needed, _LONGEST_WRITE_SECONDS))

    def run(self, work: Callable[[Connection], T], timeout_seconds: float | None = None) -> T:
        """Runs `work` in autocommit mode: one round trip a statement, and none besides.

        `work` must be safe to repeat. Neon closes idle connections, which shows only on the next
        use, so work that fails on a kept connection is tried again on a new one.
        """
        deadline = time.monotonic() + (timeout_seconds or self._timeout_seconds)
        try:
            if woken := _take(self._opening):
                with suppress(psycopg.OperationalError):  # the attempt below will report it
                    self._idle.append(self._await(woken, deadline))
            if kept := self._take_kept():
                try:
                    return self._use(kept, work, deadline)
                except psycopg.OperationalError:
                    if not kept.closed:
                        raise
            return self._use(self._await(self._open(), deadline), work, deadline)
        except _SCHEMA_BEHIND as error:
            raise StoreUnavailable(
                "The database schema is behind. Run `twotier migrate`."
            ) from error
        except _TRANSIENT as error:
            logger.warning("postgres_unavailable", extra={"cause": type(error).__name__})
            raise StoreUnavailable("Postgres is not answering. Try again shortly.") from error

    def transact(self, work: Callable[[Connection], T], timeout_seconds: float | None = None) -> T:
        """Like `run`, in one transaction."""
        limit_ms = int(1000 * (timeout_seconds or self._timeout_seconds))
        unconfirmed: dict[str, T] = {}

        def in_transaction(db: Connection) -> T:
            # If only the answer to COMMIT was lost, a second try would find nothing left to do.
            for transaction, result in unconfirmed.items():
                if _is_committed(db, transaction):
                    return result
            transaction = _begin(db, limit_ms)
            db.index_bytes_left = INDEX_AT_ONCE_BYTES
            try:
                result = work(db)
            except BaseException:
                if not db.closed:
                    db.execute("ROLLBACK")
                raise
            unconfirmed[transaction] = result
            db.execute("COMMIT")
            return result

        return self.run(in_transaction, timeout_seconds)

    def close(self) -> None:
        while connection := _take(self._idle):
            connection.close()

    def _take_kept(self) -> Connection | None:
        while (kept := _take(self._idle)) and kept.is_expired():
            kept.close()
        return kept

    def _use(self, db: Connection, work: Callable[[Connection], T], deadline: float) -> T:
        db.deadline = deadline
        try:
            return work(db)
        finally:
            if db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                db.idleness.end()
                self._idle.append(db)
            else:
                db.close()

    def _open(self) -> Future[Connection]:
        # In a thread, because libpq's own timeout is 2 s at least, for each address of the host.
        return self._connector.submit(
            Connection.connect,
            self._url,
            autocommit=True,
            prepare_threshold=None,
            row_factory=namedtuple_row,
            connect_timeout=5,
        )

    def _await(self, attempt: Future[Connection], deadline: float) -> Connection:
        try:
            return attempt.result(deadline - time.monotonic())
        except TimeoutError:
            # A database that is waking up will answer soon. Keep that for the next request.
            attempt.add_done_callback(self._keep)
            raise

    def _keep(self, attempt: Future[Connection]) -> None:
        if attempt.exception() is None:
            self._idle.append(attempt.result())


def _begin(db: Connection, limit_ms: int) -> str:
    """Gives the transaction's id. The limits free the user's lock if this process freezes."""
    results = db.execute(
        f"BEGIN; SET LOCAL statement_timeout = {limit_ms};"
        f" SET LOCAL idle_in_transaction_session_timeout = {limit_ms};"
        " SELECT pg_current_xact_id()::text AS id"
    )
    [transaction] = results.set_result(-1)
    return str(transaction.id)


def _is_committed(db: Connection, transaction: str) -> bool:
    # After a crash, a transaction that never committed may be "in the future", which is an error.
    with suppress(psycopg.errors.InvalidParameterValue):
        [found] = db.execute("SELECT pg_xact_status(%s::xid8) AS status", [transaction])
        return bool(found.status == "committed")
    return False


def _take(pool: deque[T]) -> T | None:
    try:
        return pool.pop()
    except IndexError:
        return None
