"""Removes old messages, and keeps what they taught."""

from datetime import datetime

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.members import note_expired_authors
from twotier.adapters.postgres.lifecycle.segments import IS_ARCHIVED
from twotier.adapters.postgres.memory import digests
from twotier.adapters.postgres.transcript import incognito
from twotier.adapters.postgres.transcript.messages import delete_messages
from twotier.adapters.postgres.transcript.sessions import WindowRules, move_window
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import UserKey, is_group, now
from twotier.models.mirror import Change

_MESSAGES_AT_ONCE = 1_000
_TIMEOUT_SECONDS = 15
_SWEEP_TIMEOUT_SECONDS = 60

# A search for repeats cannot reach the archive, so retention waits for it too.
_EXPIRED = f"""
    FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
    WHERE m.said_at < %(before)s AND NOT m.incognito AND m.extraction IN ('done', 'skipped')
        AND s.summary_seq >= s.summary_due_seq AND {digests.IS_DUE} IS NOT TRUE
        AND s.user_id NOT IN (SELECT user_id FROM twotier.checks WHERE text IS NOT NULL)
"""


class PostgresRetention:
    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def users_with_expired(self, before: datetime) -> list[UserKey]:
        query = f"SELECT key FROM twotier.users WHERE id IN (SELECT s.user_id {_EXPIRED})"
        return self._database.run(
            lambda db: [row.key for row in db.execute(query, {"before": before})],
            _SWEEP_TIMEOUT_SECONDS,
        )

    def users_with_expired_incognito(self) -> list[UserKey]:
        query = f"""
            SELECT key FROM twotier.users
            WHERE id IN (SELECT user_id FROM twotier.sessions WHERE {incognito.EXPIRED})
        """
        values = {"expired": now() - self._rules.ttl}
        return self._database.run(
            lambda db: [row.key for row in db.execute(query, values)], _SWEEP_TIMEOUT_SECONDS
        )

    def expire_incognito(self, user: UserKey) -> Change | None:
        def write(db: Connection) -> Change | None:
            locked = lock_user(db, user)
            ended = incognito.end_expired(locked, self._rules)
            return locked.changed(ended, erased=True) if ended else None

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def expire(self, user: UserKey, before: datetime, *, only_archived: bool) -> Change | None:
        """Removes some of the finished messages said before then. None once there are no more."""

        def write(db: Connection) -> Change | None:
            locked = lock_user(db, user)
            sessions = db.execute(
                f"""
                SELECT id, name, version, array_agg(message_row) AS message_rows FROM (
                    SELECT s.id, s.name, s.version, m.id AS message_row {_EXPIRED}
                        AND s.user_id = %(user_id)s AND (NOT %(only_archived)s OR {IS_ARCHIVED})
                    LIMIT {_MESSAGES_AT_ONCE}
                ) expired GROUP BY id, name, version
                """,
                {"before": before, "user_id": locked.id, "only_archived": only_archived},
            ).fetchall()
            for session in sessions:
                if is_group(user):
                    note_expired_authors(locked, session.id, session.message_rows)
                which = {"rows": session.message_rows}
                removed = delete_messages(locked, session, "id = ANY(%(rows)s)", which)
                move_window(locked, session, self._rules, removed=len(removed))
            _clear_emptied(locked, [session.id for session in sessions])
            return locked.changed([s.name for s in sessions], erased=True) if sessions else None

        return self._database.transact(write, _TIMEOUT_SECONDS)


def _clear_emptied(user: LockedUser, session_rows: list[int]) -> None:
    """A summary goes with the last of its session's messages. The title and digest stay."""
    user.db.execute(
        "UPDATE twotier.sessions SET summary = NULL WHERE id = ANY(%s) AND message_count = 0",
        [session_rows],
    )
