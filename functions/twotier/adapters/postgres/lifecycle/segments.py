"""The archive's table of contents."""

from collections.abc import Sequence
from typing import Any

from twotier.adapters.postgres import paging, rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.scopes import by_author, matches, of_agent, selection_values
from twotier.adapters.postgres.users import USER_ID, LockedUser, lock_user
from twotier.errors import ArchiveUnavailable
from twotier.models.basics import MAX_ITEMS, Page, UserKey, digest, new_id
from twotier.models.scopes import Selection
from twotier.models.transfer import Record, Segment, SegmentContents, SessionRecord

# Outlasts a write that its writer gave up on, or died during, and that may land all the same.
_LEASE = "now() + interval '30 seconds'"
_FREE = "(leased_until IS NULL OR leased_until < now())"
_BUSY = "The archive is being written. Try again shortly."
_SWEEP_TIMEOUT_SECONDS = 60

IS_ARCHIVED = """EXISTS (
    SELECT FROM twotier.archived a JOIN twotier.segments g ON g.id = a.segment_id
    WHERE (a.session_id, a.name, a.seq) = (m.session_id, m.name, m.seq) AND g.written
)"""


class PostgresSegments:
    """The archive's table of contents. Writing to an object takes a lease on its segment."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def users_with_work(self) -> list[UserKey]:
        query = """
            SELECT key FROM twotier.users WHERE id IN (
                SELECT user_id FROM twotier.sessions WHERE archived_version <> version
                UNION SELECT user_id FROM twotier.segments WHERE deletes > 0 OR NOT written
                UNION SELECT user_id FROM twotier.segments WHERE former_key IS NOT NULL
            )
        """
        return self._database.run(
            lambda db: [row.key for row in db.execute(query)], _SWEEP_TIMEOUT_SECONDS
        )

    def open(self, user: UserKey) -> tuple[Segment, list[Record]] | None:
        """Lists and leases a new segment for the next messages that are not archived."""

        def write(db: Connection) -> tuple[Segment, list[Record]] | None:
            locked = lock_user(db, user)
            changed = db.execute(
                "SELECT id, name, started_at, active_at, agent, metadata FROM twotier.sessions"
                " WHERE user_id = %s AND archived_version <> version",
                [locked.id],
            )
            for session in changed.fetchall():
                if opened := _open(locked, session):
                    return opened
                db.execute(
                    "UPDATE twotier.sessions SET archived_version = version WHERE id = %s",
                    [session.id],
                )
            return None

        return self._database.transact(write)

    def needing_rewrite(self, user: UserKey) -> list[Segment]:
        """Those whose objects hold too much, were never confirmed, or have left a copy behind."""
        found = self._find(user, "(deletes > 0 OR NOT written OR is_copied)")
        if any((row.deletes or row.is_copied) and not row.is_free for row in found):
            raise ArchiveUnavailable(_BUSY)
        return [_segment(row) for row in found if row.is_free]

    def next_inherited(self, user: UserKey) -> Segment | None:
        """One whose object still lies under a merged guest's prefix."""
        found = self._find(user, "former_key IS NOT NULL ORDER BY is_free DESC LIMIT 1")
        if found and not found[0].is_free:
            raise ArchiveUnavailable(_BUSY)
        return _segment(found[0]) if found else None

    def heirs(self, guest: UserKey) -> list[UserKey]:
        """The users who have objects under this one's prefix."""
        query = """
            SELECT key FROM twotier.users
            WHERE id IN (SELECT user_id FROM twotier.segments WHERE former_key = %s)
        """
        return self._database.run(lambda db: [row.key for row in db.execute(query, [guest])])

    def _find(self, user: UserKey, condition: str) -> list[Any]:
        query = f"""
            SELECT *, {_FREE} AS is_free, (
                SELECT json_agg(json_build_array(name, seq)) FROM twotier.archived
                WHERE segment_id = g.id AND g.written
            ) AS live
            FROM twotier.segments g WHERE user_id = {USER_ID} AND {condition}
        """
        return self._database.run(lambda db: db.execute(query, {"user": user}).fetchall())

    def contents(self, user: UserKey, segment: Segment) -> SegmentContents | None:
        """None if all its messages have gone since it was listed."""
        query = """
            SELECT a.name, seq, muted, author, s.name AS session, former_key, g.former_name,
                former_key IS NOT NULL AND NOT is_copied AS is_elsewhere
            FROM twotier.segments g JOIN twotier.archived a ON a.segment_id = g.id
            JOIN twotier.sessions s ON s.id = a.session_id WHERE g.id = %s AND g.name = %s
        """
        values = [segment.id, segment.name]
        if not (found := self._database.run(lambda db: db.execute(query, values).fetchall())):
            return None
        first = found[0]
        return SegmentContents(
            (first.former_key, first.former_name) if first.is_elsewhere else (user, segment.name),
            first.session,
            {
                (row.name, row.seq): {"author": row.author} | ({"muted": True} if row.muted else {})
                for row in found
            },
        )

    def lease(self, segment: Segment) -> None:
        # With another delete since it was read, `segment.live` is too much to write back.
        # A merge changes its name.
        update = f"""
            UPDATE twotier.segments SET leased_until = {_LEASE}
            WHERE id = %s AND deletes = %s AND name = %s AND {_FREE}
        """
        values = [segment.id, segment.deletes, segment.name]
        if not self._database.run(lambda db: db.execute(update, values).rowcount):
            raise ArchiveUnavailable(_BUSY)

    def mark_written(self, segment: Segment) -> None:
        """Notes that the object now holds exactly `segment.live`, and ends the lease."""
        update = """
            UPDATE twotier.segments SET written = true, leased_until = NULL,
                deletes = CASE WHEN deletes = %s THEN 0 ELSE deletes END,
                is_copied = former_key IS NOT NULL
            WHERE id = %s AND leased_until IS NOT NULL
        """
        self._database.run(lambda db: db.execute(update, [segment.deletes, segment.id]))

    def mark_moved(self, segment: Segment) -> None:
        """Notes that the guest's copy is gone."""
        update = """
            UPDATE twotier.segments SET former_key = NULL, former_name = NULL, is_copied = false
            WHERE id = %s AND name = %s
        """
        self._database.run(lambda db: db.execute(update, [segment.id, segment.name]))

    def drop(self, segments: Sequence[Segment]) -> None:
        # The messages of a segment that was never confirmed are archived again.
        delete = """
            WITH again AS (
                UPDATE twotier.sessions SET archived_version = 0 WHERE id IN (
                    SELECT session_id FROM twotier.archived WHERE segment_id = ANY(%(ids)s)
                )
            )
            DELETE FROM twotier.segments WHERE id = ANY(%(ids)s)
        """
        self._database.run(lambda db: db.execute(delete, {"ids": [s.id for s in segments]}))

    def names(self, user: UserKey) -> set[str]:
        query = f"""
            SELECT name FROM twotier.segments WHERE user_id = {USER_ID}
            UNION ALL SELECT former_name FROM twotier.segments WHERE former_key = %(user)s
        """
        return self._database.run(lambda db: {r.name for r in db.execute(query, {"user": user})})

    def only_archived(
        self, user: UserKey, selection: Selection, limit: int, cursor: str | None
    ) -> Page[Segment]:
        """At most one segment, whose `live` is narrowed to messages that retention removed."""
        after = paging.position(cursor, paging.FIRST)
        values = {"user": user, "segment": after[0], "n": after[1], "limit": limit}
        values |= selection_values(selection)
        found = self._database.run(lambda db: db.execute(_ONLY_ARCHIVED, values).fetchall())
        taken = [row for row in found[:limit] if row.id == found[0].id]
        if not taken:
            return Page([], None)
        last = taken[-1]
        segment = Segment(last.id, last.object, frozenset((row.name, row.seq) for row in taken))
        return Page([segment], f"{last.id:x}-{last.seq:x}" if len(found) > len(taken) else None)


_ONLY_ARCHIVED = f"""
    SELECT g.id, g.name AS object, a.name, a.seq
    FROM twotier.segments g JOIN twotier.archived a ON a.segment_id = g.id
    LEFT JOIN twotier.sessions s ON s.id = a.session_id
    WHERE g.user_id = {USER_ID} AND g.written AND g.id >= %(segment)s
        AND {of_agent("s")} AND {matches("s", "a")} AND {by_author("a")}
        AND (g.id, a.seq) > (%(segment)s, %(n)s)
        AND NOT EXISTS (
            SELECT FROM twotier.messages m
            WHERE (m.session_id, m.name, m.seq) = (a.session_id, a.name, a.seq)
        )
    ORDER BY g.id, a.seq LIMIT %(limit)s + 1
"""


def _segment(row: Any) -> Segment:
    former = (row.former_key, row.former_name) if row.former_key else None
    return Segment(row.id, row.name, frozenset(map(tuple, row.live or [])), row.deletes, former)


def _open(user: LockedUser, session: Any) -> tuple[Segment, list[Record]] | None:
    unarchived = """
        SELECT *, seq AS place FROM twotier.messages m WHERE session_id = %(session)s
            AND NOT incognito AND NOT EXISTS (
                SELECT FROM twotier.archived a
                WHERE (a.session_id, a.name, a.seq) = (m.session_id, m.name, m.seq)
            )
    """
    opening = _opening(session)
    values = {"session": session.id, "limit": MAX_ITEMS - len(opening)}
    found = user.db.execute(paging.paged(unarchived), values).fetchall()
    if not found:
        return None
    name = f"{digest(session.name).hex()}/{found[0].seq}-{new_id()[:8]}.jsonl.gz"
    [row, *_] = user.db.execute(
        f"""
        WITH segment AS (
            INSERT INTO twotier.segments (user_id, name, leased_until)
            VALUES (%s, %s, {_LEASE}) RETURNING id
        )
        INSERT INTO twotier.archived
            (segment_id, session_id, seq, is_system, name, muted, author, metadata)
        SELECT segment.id, session_id, seq, role = 'system', name, muted, author, metadata
        FROM segment, twotier.messages m WHERE m.id = ANY(%s)
        RETURNING segment_id
        """,
        [user.id, name, [row.id for row in found]],
    )
    segment = Segment(row.segment_id, name, frozenset((row.name, row.seq) for row in found))
    return segment, [*opening, *(rows.message_record(row, session.name) for row in found)]


def _opening(session: Any) -> list[Record]:
    """So that an object which is imported alone has its session's agent and metadata."""
    if not (session.agent or session.metadata):
        return []
    times: dict[str, Any] = {
        "started_at": rows.in_utc(session.started_at),
        "active_at": rows.in_utc(session.active_at),
    }
    return [SessionRecord(id=session.name, **times, agent=session.agent, metadata=session.metadata)]


def unlist_archived(user: LockedUser, condition: str, values: dict[str, Any]) -> list[str]:
    """Unlists the archived messages that meet an SQL condition, and gives their ids."""
    unlisted = user.db.execute(
        f"""
        WITH unlisted AS (
            DELETE FROM twotier.archived WHERE {condition} RETURNING segment_id, name
        ),
        marked AS (
            UPDATE twotier.segments SET deletes = deletes + 1
            WHERE id IN (SELECT segment_id FROM unlisted)
        )
        SELECT name FROM unlisted
        """,
        values,
    )
    return [row.name for row in unlisted]
