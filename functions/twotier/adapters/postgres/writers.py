"""Who is writing: the author in a group, and the ids that are kept beside their hashes."""

from dataclasses import replace

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import UserKey, now
from twotier.models.jobs import serving

_KEEP_ID = """
    INSERT INTO twotier.users AS u (key, version, name, active_at) VALUES (%s, 0, %s, %s)
    ON CONFLICT (key) DO UPDATE
        SET name = excluded.name, active_at = greatest(u.active_at, excluded.active_at)
"""


def lock_to_write(db: Connection, key: UserKey) -> LockedUser:
    """For what the request in hand adds. A delete has no author, so no forget can undo it."""
    user, caller = lock_user(db, key), serving.get()
    if caller is None or caller.user != key:
        return user
    keep_id(db, key, caller.name)
    keep_id(db, caller.author, caller.author_name)
    return replace(user, author=caller.author)


def keep_id(db: Connection, key: UserKey | None, name: str | None) -> None:
    """Call it only once the write is known to stand. A group's row is locked before a member's."""
    if key and name:
        db.execute(_KEEP_ID, [key, name, now()])
