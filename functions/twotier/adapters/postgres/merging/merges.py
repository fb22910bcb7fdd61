"""The transactions of a merge. Each is safe to repeat, and to run beside any other."""

from dataclasses import replace

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.members import GROUPS
from twotier.adapters.postgres.merging import authors, reindexing
from twotier.adapters.postgres.merging.handover import hand_over
from twotier.adapters.postgres.users import USER_ID, LockedUser, lock_user
from twotier.adapters.postgres.writers import lock_to_write
from twotier.models.basics import UserKey
from twotier.models.memories import Counts
from twotier.models.merges import Merged

_HANDOVER_TIMEOUT_SECONDS = 24
_BATCH_TIMEOUT_SECONDS = 8

_UNFINISHED = "(ended_version IS NULL OR NOT is_indexed)"
# Finishing these first keeps unfinished merges from forming a chain or a ring.
_IN_THE_WAY = f"""
    SELECT DISTINCT guest_key, user_key FROM twotier.merges WHERE {_UNFINISHED} AND (
        user_key = %(guest)s OR guest_key = %(user)s
        OR guest_key = %(guest)s AND user_key <> %(user)s
    )
"""
_LATEST = """
    SELECT first_id, ended_version IS NULL AS is_open FROM twotier.merges
    WHERE guest_key = %(guest)s AND user_key = %(user)s ORDER BY version DESC LIMIT 1
"""
_GUEST = f"""
    SELECT EXISTS (SELECT FROM twotier.detached WHERE user_key = %(guest)s) AS is_erasing,
        EXISTS ({GROUPS}) AS is_author,
        EXISTS (
            SELECT FROM twotier.sessions WHERE user_id = %(id)s
            UNION ALL SELECT FROM twotier.claims WHERE user_id = %(id)s
            UNION ALL SELECT FROM twotier.checks WHERE user_id = %(id)s
            UNION ALL SELECT FROM twotier.tombstones WHERE user_id = %(id)s
            UNION ALL SELECT FROM twotier.segments WHERE user_id = %(id)s
            UNION ALL SELECT FROM twotier.merges WHERE heir_key = %(guest)s
        ) AS has_rows
"""
_COUNTS = f"""
    SELECT counts FROM twotier.merges
    WHERE guest_key = %(guest)s AND first_id = (SELECT first_id FROM ({_LATEST}) latest)
"""
_RENAMED = f"""
    SELECT * FROM (
        SELECT DISTINCT ON (former_name) former_name, name
        FROM twotier.merges m JOIN twotier.sessions s ON s.merge_id = m.id
        WHERE guest_key = %(guest)s AND s.user_id = {USER_ID} ORDER BY former_name, m.version DESC
    ) latest WHERE former_name <> name
"""
_END = """
    WITH ended AS (
        UPDATE twotier.merges SET ended_version = %(version)s WHERE first_id = %(first)s
    )
    UPDATE twotier.users SET merged_version = version, erased_version = version,
        name = NULL, active_at = NULL,
        merged_into = CASE WHEN stale_version IS NOT NULL THEN merged_into END
    WHERE key = %(guest)s
"""


class PostgresMerges:
    def __init__(self, database: Database) -> None:
        self._database = database

    def in_the_way(self, guest: UserKey, user: UserKey) -> list[tuple[UserKey, UserKey]]:
        """The guest and the user of each merge that must be finished before this one."""
        values = {"guest": guest, "user": user}
        return self._database.run(lambda db: db.execute(_IN_THE_WAY, values).fetchall())

    def unfinished(self, user: UserKey | None = None) -> list[tuple[UserKey, UserKey]]:
        """Likewise of each merge into this user, or into any."""
        query = f"""
            SELECT DISTINCT guest_key, user_key FROM twotier.merges
            WHERE {_UNFINISHED} {"AND user_key = %(user)s" if user else ""}
        """
        return self._database.run(lambda db: db.execute(query, {"user": user}).fetchall())

    def is_open(self, guest: UserKey, user: UserKey) -> bool:
        values = {"guest": guest, "user": user}
        latest = self._database.run(lambda db: db.execute(_LATEST, values).fetchone())
        return bool(latest and latest.is_open)

    def move_authorship(self, guest: UserKey, user: UserKey, group: UserKey) -> bool:
        """A batch. Gives whether it found anything."""

        def write(db: Connection) -> bool:
            return authors.move_some(lock_user(db, group), *_lock_both(db, guest, user))

        return self._database.transact(write, _BATCH_TIMEOUT_SECONDS)

    def groups_of(self, guest: UserKey) -> list[UserKey]:
        return self._database.run(
            lambda db: [row.key for row in db.execute(GROUPS, {"author": guest})]
        )

    def advance(self, guest: UserKey, user: UserKey, *, may_start: bool) -> str:
        """Hands over what the guest has, or with nothing left, ends the merge.

        Gives "handed_over", "ended", or "not_yet" if other work has to come first.
        """

        def write(db: Connection) -> str:
            old, new = _lock_both(db, guest, user)
            values = {"guest": guest, "user": user, "author": guest, "id": old.id}
            latest = db.execute(_LATEST, values).fetchone()
            is_open = bool(latest and latest.is_open)
            if not (may_start or is_open):  # another request has ended it, or a forget has
                return "ended"
            [found] = db.execute(_GUEST, values)
            if found.is_erasing or found.is_author or db.execute(_IN_THE_WAY, values).rowcount:
                return "not_yet"
            if found.has_rows or not latest:
                hand_over(old, new, latest.first_id if latest and is_open else old.id)
                return "handed_over"
            db.execute(_END, values | {"version": old.version, "first": latest.first_id})
            return "ended"

        return self._database.transact(write, _HANDOVER_TIMEOUT_SECONDS)

    def index_batch(self, user: UserKey) -> bool:
        """Gives whether it found anything to do."""
        return self._database.transact(
            lambda db: reindexing.move_some(lock_user(db, user)), _BATCH_TIMEOUT_SECONDS
        )

    def outcome(self, guest: UserKey, user: UserKey) -> Merged:
        """The counts are those of the latest merge of these two."""

        def read(db: Connection) -> Merged:
            values = {"guest": guest, "user": user}
            rounds = db.execute(_COUNTS, values).fetchall()
            counts = {name: sum(row.counts[name] for row in rounds) for name in Counts.model_fields}
            return Merged(
                **counts, renamed=dict(db.execute(_RENAMED, values).fetchall()), degraded=[]
            )

        return self._database.run(read)


def _lock_both(db: Connection, guest: UserKey, user: UserKey) -> tuple[LockedUser, LockedUser]:
    """Always in one order, against deadlocks. They get one version, which neither has had."""
    locked = {key: lock_to_write(db, key) for key in sorted([guest, user])}
    version = max(each.version for each in locked.values())
    db.execute("UPDATE twotier.users SET version = %s WHERE key = ANY(%s)", [version, list(locked)])
    return replace(locked[guest], version=version), replace(locked[user], version=version)
