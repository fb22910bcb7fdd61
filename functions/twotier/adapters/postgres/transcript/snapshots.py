"""Reads what Redis should hold, and remembers when it may not."""

from collections.abc import Sequence
from itertools import groupby

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.memory.claims import read_profile
from twotier.adapters.postgres.transcript.sessions import WindowRules
from twotier.adapters.postgres.users import lock_user
from twotier.models.basics import UserKey, now
from twotier.models.memories import Profile
from twotier.models.mirror import Snapshot, Window

# A repair restores this many windows at once. Any other is restored when it is next read.
_LATEST_SESSIONS = 10


class PostgresSnapshots:
    """What the mirror in Redis is built from."""

    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def wake(self) -> None:
        """Starts connecting, without waiting, so that a sleeping database wakes meanwhile."""
        self._database.wake()

    def read(self, user: UserKey, session_ids: Sequence[str] | None) -> Snapshot:
        """The facts, and these sessions' windows. None asks for the latest unexpired ones."""

        def read(db: Connection) -> Snapshot:
            # The version comes first: all that follows is then at least as new.
            row = db.execute("SELECT * FROM twotier.users WHERE key = %s", [user]).fetchone()
            if row is None:
                return Snapshot(0, 0, [Window(name) for name in session_ids or []], Profile())
            found = {} if session_ids == [] else self._windows(db, row.id, session_ids)
            names = found if session_ids is None else session_ids
            windows = [found.get(name, Window(name)) for name in names]
            return Snapshot(row.version, row.erased_version, windows, read_profile(db, row.id))

        return self._database.run(read)

    def stale_version(self, user: UserKey) -> int | None:
        query = "SELECT stale_version FROM twotier.users WHERE key = %s"
        row = self._database.run(lambda db: db.execute(query, [user]).fetchone())
        return row.stale_version if row else None

    def stale_guests(self, user: UserKey) -> list[UserKey]:
        query = "SELECT key FROM twotier.users WHERE stale_version IS NOT NULL AND merged_into = %s"
        return self._database.run(lambda db: [row.key for row in db.execute(query, [user])])

    def mark_stale(self, user: UserKey) -> None:
        self._database.transact(lambda db: lock_user(db, user).changed())

    def mark_fresh(self, user: UserKey, version: int) -> None:
        """Does nothing if the user was marked stale again after `version`."""
        update = (
            "UPDATE twotier.users SET stale_version = NULL WHERE key = %s AND stale_version = %s"
        )
        self._database.run(lambda db: db.execute(update, [user, version]))

    def _windows(
        self, db: Connection, user_id: int, names: Sequence[str] | None
    ) -> dict[str, Window]:
        which = (
            f"active_at > %(expired)s ORDER BY active_at DESC LIMIT {_LATEST_SESSIONS}"
            if names is None
            else "name = ANY(%(names)s)"
        )
        found = db.execute(
            f"""
            SELECT s.name AS session_name, s.version, s.message_count, s.summary,
                CASE WHEN s.active_at > %(expired)s THEN s.state END AS state, m.*
            FROM (SELECT * FROM twotier.sessions WHERE user_id = %(user_id)s AND {which}) s
            LEFT JOIN LATERAL (
                SELECT * FROM twotier.messages WHERE session_id = s.id
                    AND (NOT incognito OR s.active_at > %(expired)s)
                ORDER BY seq DESC, id DESC LIMIT %(size)s
            ) m ON true
            ORDER BY s.id, m.seq, m.id
            """,
            {
                "user_id": user_id,
                "names": list(names or []),
                "expired": now() - self._rules.ttl,
                "size": self._rules.messages,
            },
        )
        windows = {}
        for name, group in groupby(found, key=lambda row: row.session_name):
            first, *_ = members = list(group)
            messages = [rows.message(row) for row in members if row.id is not None]
            windows[name] = Window(
                name, first.version, messages, first.message_count, first.summary, first.state
            )
        return windows
