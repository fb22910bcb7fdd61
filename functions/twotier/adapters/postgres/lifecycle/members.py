"""Finds what a user wrote in groups, and takes it out of them when the user is forgotten.

Authorship is the user's key in `author` of messages, archived and statements, and in
`sessions.expired_authors`.
"""

from collections import defaultdict
from typing import Any

from twotier.adapters.postgres import paging
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.memory.deletes import delete_learned_from
from twotier.adapters.postgres.memory.withdrawals import (
    Named,
    erase_statements,
    withdraw_notes,
    withdraw_stored,
)
from twotier.adapters.postgres.transcript.sessions import WindowRules, find_session, move_window
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import Page, UserKey
from twotier.models.members import ListedUser

# A batch holds the group's lock, so it must end well within the deadline of a turn.
_ROWS_AT_ONCE = 200
_BYTES_AT_ONCE = 500_000
_BATCH_TIMEOUT_SECONDS = 8

# What a delete has put out of reach and not yet erased counts too.
GROUPS = """
    SELECT key, max(seq) AS last_seq FROM (
        SELECT user_id, max(seq) AS seq FROM twotier.messages WHERE author = %(author)s GROUP BY 1
        UNION ALL
        SELECT user_id, max(seq) FROM twotier.statements WHERE author = %(author)s GROUP BY 1
        UNION ALL
        SELECT s.user_id, max(seq) FROM twotier.archived a
        JOIN twotier.sessions s ON s.id = a.session_id WHERE author = %(author)s GROUP BY 1
        UNION ALL
        SELECT user_id, 0 FROM twotier.sessions WHERE expired_authors @> ARRAY[%(author)s]
    ) written, LATERAL (
        SELECT key FROM twotier.users WHERE id = written.user_id
        UNION SELECT user_key FROM twotier.detached WHERE id = written.user_id
    ) owner WHERE starts_with(key, 'g') GROUP BY key
"""

_THEIRS = "author = %(author)s AND seq < %(before)s"
_STORED = f"""
    SELECT session_name, name FROM (
        SELECT *, sum(size_bytes) OVER (ROWS UNBOUNDED PRECEDING) - size_bytes AS before FROM (
            SELECT s.name AS session_name, m.name, size_bytes
            FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
            WHERE m.user_id = %(group)s AND s.user_id = %(group)s AND {_THEIRS}
            LIMIT {_ROWS_AT_ONCE}
        ) first
    ) sized WHERE before < {_BYTES_AT_ONCE}
"""
_ARCHIVED = f"""
    SELECT s.name AS session_name, a.name
    FROM twotier.archived a JOIN twotier.sessions s ON s.id = a.session_id
    WHERE s.user_id = %(group)s AND {_THEIRS} LIMIT {_ROWS_AT_ONCE}
"""
_STATEMENTS = f"""
    SELECT claim_id, session_name, message_name FROM twotier.statements
    WHERE user_id = %(group)s AND {_THEIRS} LIMIT {_ROWS_AT_ONCE}
"""
_EXPIRED = f"""
    UPDATE twotier.sessions
    SET expired_authors = nullif(array_remove(expired_authors, %(author)s), '{{}}')
    WHERE id = ANY(ARRAY(
        SELECT id FROM twotier.sessions
        WHERE user_id = %(group)s AND expired_authors @> ARRAY[%(author)s] LIMIT {_ROWS_AT_ONCE}
    )) RETURNING name
"""
# Retention has removed these, but may have left the replies to them.
_EXPIRED_SOURCES = f"""
    SELECT DISTINCT session_name, message_name FROM twotier.statements t
    WHERE user_id = %(group)s AND {_THEIRS} AND message_name <> ''
        AND EXISTS (
            SELECT FROM twotier.sessions s
            WHERE (s.user_id, s.name) = (t.user_id, t.session_name)
                AND s.expired_authors @> ARRAY[%(author)s]
                AND NOT EXISTS (
                    SELECT FROM twotier.messages WHERE session_id = s.id AND name = t.message_name
                    UNION ALL
                    SELECT FROM twotier.archived WHERE session_id = s.id AND name = t.message_name
                )
        )
    LIMIT {_ROWS_AT_ONCE}
"""


def note_departures(user: LockedUser, before: int | None = None) -> None:
    """Lists the groups to clear of all that the user has written, or wrote `before` a version."""
    user.db.execute(
        f"""
        INSERT INTO twotier.departures AS d
        SELECT %(author)s, key, coalesce(%(before)s, greatest(%(now)s, last_seq + 1))
        FROM ({GROUPS}) groups
        ON CONFLICT (author, group_key)
            DO UPDATE SET before_seq = greatest(d.before_seq, excluded.before_seq)
        """,
        {"author": user.key, "before": before, "now": user.version},
    )


def note_expired_authors(user: LockedUser, session_row: int, message_rows: list[int]) -> None:
    """For messages that retention is about to remove."""
    user.db.execute(
        """
        UPDATE twotier.sessions s SET expired_authors = (
            SELECT array_agg(author) FROM (
                SELECT unnest(s.expired_authors)
                UNION SELECT author FROM twotier.messages WHERE id = ANY(%s) AND author IS NOT NULL
            ) known (author)
        ) WHERE id = %s
        """,
        [message_rows, session_row],
    )


class PostgresMembers:
    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def users(self, limit: int, cursor: str | None) -> Page[ListedUser]:
        query = """
            SELECT id, 0 AS place, 0 AS size_bytes, name, active_at FROM twotier.users
            WHERE name IS NOT NULL AND NOT starts_with(key, 'g') AND id > %(id)s
        """
        values = {"id": paging.position(cursor, paging.FIRST)[1], "limit": limit}
        found = self._database.run(lambda db: db.execute(paging.paged(query), values).fetchall())
        return paging.page(found, lambda row: ListedUser(id=row.name, active_at=row.active_at))

    def groups_of(self, user: UserKey) -> dict[UserKey, str]:
        """The id of each group that holds their words, but for those that are being cleared."""
        query = f"""
            SELECT key, name FROM ({GROUPS}) groups JOIN twotier.users USING (key)
            WHERE name IS NOT NULL AND NOT EXISTS (
                SELECT FROM twotier.departures
                WHERE (author, group_key) = (%(author)s, key) AND before_seq > last_seq
            ) ORDER BY key COLLATE "C"
        """
        return self._database.run(lambda db: dict(db.execute(query, {"author": user}).fetchall()))

    def departures(self, user: UserKey) -> list[tuple[UserKey, int]]:
        query = "SELECT group_key, before_seq FROM twotier.departures WHERE author = %s"
        return self._database.run(lambda db: db.execute(query, [user]).fetchall())

    def users_departing(self) -> list[UserKey]:
        query = "SELECT DISTINCT author FROM twotier.departures"
        return self._database.run(lambda db: [row.author for row in db.execute(query)])

    def remove_batch(self, user: UserKey, group: UserKey, before: int) -> bool:
        """Gives whether it found anything. Redis is left marked stale."""

        def write(db: Connection) -> bool:
            locked = lock_user(db, group)
            values = {"author": user, "group": locked.id, "before": before}
            if found := self._remove_some(locked, values):
                locked.changed(facts=True, erased=True)
            return found

        return self._database.transact(write, _BATCH_TIMEOUT_SECONDS)

    def departed(self, user: UserKey, group: UserKey, before: int) -> None:
        """A later forget has moved `before`, and keeps the row."""
        delete = (
            "DELETE FROM twotier.departures WHERE (author, group_key, before_seq) = (%s, %s, %s)"
        )
        self._database.run(lambda db: db.execute(delete, [user, group, before]))

    def _remove_some(self, group: LockedUser, values: dict[str, Any]) -> bool:
        for query in (_STORED, _ARCHIVED, _EXPIRED_SOURCES):
            if named := [(row[0], row[1]) for row in group.db.execute(query, values)]:
                self._remove_messages(group, named)
                return True
        if statements := group.db.execute(_STATEMENTS, values).fetchall():
            erase_statements(group, statements)
            return True
        sessions = withdraw_notes(group, [row.name for row in group.db.execute(_EXPIRED, values)])
        for name in sessions:
            move_window(group, find_session(group, name), self._rules)
        return bool(sessions)

    def _remove_messages(self, group: LockedUser, named: list[Named]) -> None:
        """As a delete of each would, but like any forget it leaves no tombstones."""
        erase_statements(group, withdraw_stored(group, named, set(named)).reply_statements)
        by_session = defaultdict(list)
        for session_name, name in named:
            by_session[session_name].append(name)
        for session_name, names in by_session.items():
            session = find_session(group, session_name)
            which = "session_id = %(session)s AND name = ANY(%(names)s)"
            values = {"session": session.id, "names": names}
            deleted = group.db.execute(f"DELETE FROM twotier.messages WHERE {which}", values)
            unlist_archived(group, which, values)
            move_window(group, session, self._rules, removed=deleted.rowcount)
            delete_learned_from(group, session_name, names)
            # The search after a "forget that ..." holds the words of the request.
            group.db.execute(
                "DELETE FROM twotier.checks"
                " WHERE user_id = %s AND session_name = %s AND message_name = ANY(%s)",
                [group.id, session_name, names],
            )
