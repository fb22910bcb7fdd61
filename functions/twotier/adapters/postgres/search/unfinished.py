"""The worker's part of indexing: the later passages of texts that a large write left unfinished."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import TypeAdapter

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.search import index
from twotier.adapters.postgres.users import USER_ID
from twotier.models.basics import UserKey
from twotier.models.messages import Parts

_TIMEOUT_SECONDS = 15
_PARTS = TypeAdapter(Parts, config={"defer_build": True})

_NEXT = f"""
    SELECT p.id, p.user_id, p.said_at, p.utc_offset, whole.*
    FROM twotier.passages p, LATERAL (
        SELECT role, speaker, text, parts FROM twotier.messages WHERE id = p.message_id
        UNION ALL SELECT 'user', NULL, text, NULL FROM twotier.claims WHERE id = p.claim_id
        OFFSET 0
    ) whole
    WHERE p.user_id = {USER_ID} AND p.unfinished ORDER BY p.id LIMIT 1
"""

# The first passage has followed every change since the write. If it has gone, nothing is added.
_FINISH = f"""
    WITH document AS (
        UPDATE twotier.passages SET unfinished = false WHERE id = %(id)s AND unfinished
        RETURNING id AS first_id, user_id, message_id, claim_id, said_at, utc_offset, replaced,
            session_id, turn, speaker, %(passages)s::json AS passages
    ) {index.INSERT_PASSAGES}
"""


def index_rest(database: Database, user: UserKey, has_time: Callable[[], bool]) -> None:
    """A text to a transaction, so that the user's own writes wait little and no work is lost."""

    def read(db: Connection) -> Any:
        return db.execute(_NEXT, {"user": user}).fetchone()

    while (row := database.run(read, _TIMEOUT_SECONDS)) and has_time():
        content = row.text if row.parts is None else _PARTS.validate_python(row.parts)
        document = index.Document(row.id, content, row.speaker, rows.said_at(row), None, row.role)
        later = json.dumps(list(index.passages_of(document))[1:], ensure_ascii=False)
        database.transact(partial(_finish, first=row, passages=later), _TIMEOUT_SECONDS)


def _finish(db: Connection, first: Any, passages: str) -> None:
    db.execute("SELECT FROM twotier.users WHERE id = %s FOR NO KEY UPDATE", [first.user_id])
    db.execute(_FINISH, {"id": first.id, "passages": passages, "salt": index.new_salt()})
