"""A session as the API shows it, and the parts of it that an app may set."""

from typing import Any

from psycopg.types.json import Jsonb

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.users import USER_ID, LockedUser
from twotier.errors import NotFound
from twotier.models.basics import UserKey
from twotier.models.messages import Session, SessionEdit

SESSION_COLUMNS = """
    name, message_count, started_at, active_at, coalesce(own_title, title) AS title, digest,
    agent, metadata, incognito
"""


def listed_session(row: Any) -> Session:
    return Session(
        id=row.name,
        title=row.title,
        digest=row.digest,
        messages=row.message_count,
        started_at=row.started_at,
        active_at=row.active_at,
        agent=row.agent,
        metadata=row.metadata or {},
        incognito=row.incognito,
    )


def read_session(db: Connection, user: UserKey, name: str) -> Session:
    row = db.execute(
        f"SELECT {SESSION_COLUMNS} FROM twotier.sessions"
        f" WHERE user_id = {USER_ID} AND name = %(name)s",
        {"user": user, "name": name},
    ).fetchone()
    if row is None:
        raise NotFound("There is no session with that id. Recording a message starts one.")
    return listed_session(row)


def edit_session(user: LockedUser, name: str, edit: SessionEdit) -> Session:
    """This is not activity: the session keeps its place in the list, and its window's expiry."""
    seqs = dict.fromkeys(edit.metadata or {}, user.version)
    user.db.execute(
        """
        UPDATE twotier.sessions SET
            own_title = CASE WHEN 'title' = ANY(%(given)s) THEN %(title)s ELSE own_title END,
            metadata = CASE WHEN 'metadata' = ANY(%(given)s) THEN %(metadata)s ELSE metadata END,
            metadata_seqs = coalesce(%(seqs)s, metadata_seqs)
        WHERE user_id = %(user_id)s AND name = %(name)s
        """,
        {
            "user_id": user.id,
            "name": name,
            "given": list(edit.model_fields_set),
            "title": edit.title,
            "metadata": Jsonb(edit.metadata) if edit.metadata else None,
            "seqs": Jsonb(seqs) if "metadata" in edit.model_fields_set else None,
        },
    )
    return read_session(user.db, user.key, name)
