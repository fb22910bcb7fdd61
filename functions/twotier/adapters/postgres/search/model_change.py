"""Which users still lack a model's vectors, and which still hold another's."""

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.search.vectors import (
    count_unembedded,
    prune_vectors,
    users_with_unembedded,
)
from twotier.adapters.postgres.users import lock_user
from twotier.models.basics import UserKey

_TIMEOUT_SECONDS = 60


class PostgresModelChange:
    def __init__(self, database: Database) -> None:
        self._database = database

    def users_lacking(self, model: str) -> list[UserKey]:
        def read(db: Connection) -> list[UserKey]:
            query = (
                "SELECT key FROM twotier.users WHERE id = ANY(%s::bigint[]) ORDER BY version DESC"
            )
            return [row.key for row in db.execute(query, [users_with_unembedded(db, model)])]

        return self._database.run(read, _TIMEOUT_SECONDS)

    def users_with_others(self, model: str) -> list[UserKey]:
        query = """
            SELECT key FROM twotier.users
            WHERE id IN (SELECT user_id FROM twotier.spaces WHERE model <> %s)
        """
        return self._database.run(
            lambda db: [row.key for row in db.execute(query, [model])], _TIMEOUT_SECONDS
        )

    def prune(self, user: UserKey, model: str) -> int:
        def write(db: Connection) -> int:
            user_id = lock_user(db, user).id
            return 0 if count_unembedded(db, user_id, model) else prune_vectors(db, user_id, model)

        return self._database.transact(write, _TIMEOUT_SECONDS)
