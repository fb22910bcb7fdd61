"""Marks the users whose work waits for their next daily allowance."""

from twotier.adapters.postgres.database import Database
from twotier.models.basics import UserKey


class PostgresPauses:
    def __init__(self, database: Database) -> None:
        self._database = database

    def is_paused(self, user: UserKey) -> bool:
        query = "SELECT FROM twotier.users WHERE key = %s AND paused"
        return self._database.run(lambda db: db.execute(query, [user]).rowcount > 0)

    def set_paused(self, user: UserKey, *, paused: bool) -> None:
        update = "UPDATE twotier.users SET paused = %s WHERE key = %s"
        self._database.run(lambda db: db.execute(update, [paused, user]))
