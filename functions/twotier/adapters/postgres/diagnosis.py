"""Finds out what is wrong with a database, for an operator. Requests get plainer errors."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import psycopg
from psycopg.conninfo import conninfo_to_dict

from twotier.adapters.postgres.database import Database
from twotier.adapters.postgres.migrate import migrate, outstanding, supported_version
from twotier.errors import Misconfigured, StoreUnavailable

_TIMEOUT_SECONDS = 20  # long enough for Neon to wake
_OLDEST_PGVECTOR = (0, 7)  # the first with halfvec
# libpq gives a failed connection no SQLSTATE, so its words are all there is to go by.
_CONNECTION_FIXES = {
    "authentication failed": "Postgres refused the password. Copy DATABASE_URL again.",
    "no password": "DATABASE_URL has no password. Copy the whole connection string.",
    "does not exist": "Postgres has no such database or role. Check DATABASE_URL.",
    "resolve host": "The host in DATABASE_URL was not found. Check its spelling.",
    "translate host": "The host in DATABASE_URL was not found. Check its spelling.",
    "ssl": "TLS to Postgres failed. Check `sslmode` in DATABASE_URL.",
    "quota": "The database is over its plan's quota. Check the plan.",
}
_UNREACHABLE = "Postgres did not answer in time. Check the host and port in DATABASE_URL."
_MALFORMED = "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE."


@dataclass(frozen=True)
class BacklogCounts:
    failed: int
    """Messages that the worker gave up on."""
    pending: int
    retried: int
    """Pending messages on which the worker has failed at least once."""


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure to connect or to migrate into its cause and fix, without quoting the URL."""
    try:
        yield
    except (StoreUnavailable, psycopg.DatabaseError) as error:
        cause = error.__cause__ if isinstance(error, StoreUnavailable) else error
        raise Misconfigured(_explanation(cause)) from None


def _explanation(error: BaseException | None) -> str:
    if isinstance(error, psycopg.Error) and error.sqlstate:
        said = error.diag.message_primary or ""
        if '"vector"' in said:
            return f"pgvector cannot be used: {said}. Have the owner run `CREATE EXTENSION vector`."
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return f"Postgres said: {said}. Put the database's owner in DATABASE_URL."
        return f"Postgres said: {said} (SQLSTATE {error.sqlstate}). Nothing was changed."
    if isinstance(error, psycopg.ProgrammingError):
        return _MALFORMED
    words = str(error).lower()
    return next((fix for sign, fix in _CONNECTION_FIXES.items() if sign in words), _UNREACHABLE)


def migrate_and_report(database: Database) -> str:
    """Migrates, leaves no connection open, and says what was applied."""
    with closing(database), explained():
        applied = migrate(database)
    return f"Applied {', '.join(applied)}." if applied else "The schema is up to date."


def is_unpooled_neon(url: str) -> bool:
    with explained():
        host = str(conninfo_to_dict(url).get("host", ""))
    return host.endswith(".neon.tech") and "-pooler." not in host


def postgres_version(database: Database) -> int:
    with explained():
        return database.run(supported_version, _TIMEOUT_SECONDS)


def pgvector_version(database: Database) -> str:
    """The version that is installed, or else the one that migrating would install."""
    query = """
        SELECT coalesce(installed_version, default_version) AS version
        FROM pg_available_extensions WHERE name = 'vector'
    """
    with explained():
        found = database.run(lambda db: db.execute(query).fetchone(), _TIMEOUT_SECONDS)
    if found is None:
        raise Misconfigured("This Postgres has no pgvector. Install it, or use Neon, which has it.")
    version: str = found.version
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise Misconfigured(f"pgvector {version} is too old. Run `ALTER EXTENSION vector UPDATE`.")
    return version


def missing_migrations(database: Database) -> list[str]:
    with explained():
        return database.run(outstanding, _TIMEOUT_SECONDS)


def count_backlog(database: Database) -> BacklogCounts:
    query = """
        SELECT count(*) FILTER (WHERE extraction = 'failed') AS failed,
            count(*) FILTER (WHERE extraction = 'pending') AS pending,
            count(*) FILTER (WHERE extraction = 'pending' AND attempts > 0) AS retried
        FROM twotier.messages WHERE extraction IN ('failed', 'pending')
    """
    with explained():
        [counts] = database.run(lambda db: db.execute(query).fetchall(), _TIMEOUT_SECONDS)
    return BacklogCounts(*counts)
