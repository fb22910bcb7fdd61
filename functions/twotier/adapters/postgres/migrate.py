"""Applies the packaged migrations, and installs the search functions."""

from importlib import resources

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.search import functions
from twotier.errors import Misconfigured

_TIMEOUT_SECONDS = 240
_LOCK = 0x74776F74696572  # "twotier"
_OLDEST_POSTGRES = 16


def supported_version(db: Connection) -> int:
    """Postgres's major version. Raises if our SQL needs a later one."""
    major = db.info.server_version // 10_000
    if major < _OLDEST_POSTGRES:
        raise Misconfigured(
            f"twotier needs Postgres {_OLDEST_POSTGRES} or later, and this is Postgres {major}. "
            "Upgrade it, or put a newer database in DATABASE_URL."
        )
    return major


def packaged() -> dict[str, str]:
    """Each migration's SQL by name, in order. The search functions count as the last."""
    files = sorted(resources.files("twotier.migrations").iterdir(), key=lambda file: file.name)
    numbered = {
        file.name.removesuffix(".sql"): file.read_text(encoding="utf-8")
        for file in files
        if file.name.endswith(".sql")
    }
    return numbered | functions.as_migration()


def outstanding(db: Connection) -> list[str]:
    """The migrations that this database lacks. It may also have newer ones, which is fine."""
    applied: set[str] = set()
    if db.execute("SELECT to_regclass('twotier.migrations') AS found").fetchall()[0].found:
        applied = {row.name for row in db.execute("SELECT name FROM twotier.migrations")}
    return [name for name in packaged() if name not in applied]


def migrate(database: Database) -> list[str]:
    """Brings the schema up to date, all or nothing, and returns what it applied."""

    def apply(db: Connection) -> list[str]:
        db.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        names, scripts = outstanding(db), packaged()
        if names:
            db.execute(
                """
                CREATE SCHEMA IF NOT EXISTS twotier;
                CREATE TABLE IF NOT EXISTS twotier.migrations (
                    name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now()
                )
                """
            )
        for name in names:
            db.execute(scripts[name])
            db.execute("INSERT INTO twotier.migrations (name) VALUES (%s)", [name])
        return names

    database.run(supported_version, _TIMEOUT_SECONDS)
    return database.transact(apply, _TIMEOUT_SECONDS)
