"""The lock that every write starts with, and the tombstones that deletes leave."""

from collections.abc import Iterable
from dataclasses import dataclass

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.merging.tombstones import inherited
from twotier.models.basics import UserKey, digest, microseconds, now
from twotier.models.mirror import Change

USER_ID = "(SELECT id FROM twotier.users WHERE key = %(user)s)"


class Subject(bytes):
    """A hash that knows its names, so that it can also be made with a merged guest's key."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class LockedUser:
    """The sole right to write this user's rows, until the transaction ends."""

    db: Connection
    key: UserKey
    id: int
    version: int
    """Of this write."""
    erased_version: int
    forgotten_version: int
    was_stale: bool
    has_merges: bool
    merged_version: int
    """Of the last time that they were merged into another user."""
    author: UserKey | None = None
    """In a group, the member who makes this direct write."""

    def subject(self, *names: str) -> bytes:
        """Names something in a tombstone without revealing it."""
        subject = Subject(digest(self.key, *names))
        subject.names = names
        return subject

    def add_tombstones(
        self, tombstones: Iterable[tuple[bytes, bytes]], version: int | None = None
    ) -> None:
        """Records (subject, content) pairs as deleted now, or at an earlier `version`."""
        pairs, version = set(tombstones), version or self.version
        self.db.execute(
            """
            INSERT INTO twotier.tombstones AS t (user_id, version, subject, content)
            SELECT %s, %s, * FROM unnest(%s::bytea[], %s::bytea[])
            ON CONFLICT (user_id, subject, content) DO UPDATE
                SET version = greatest(t.version, excluded.version)
            """,
            [self.id, version, [pair[0] for pair in pairs], [pair[1] for pair in pairs]],
        )

    def tombstones(self, subjects: Iterable[bytes]) -> dict[tuple[bytes, bytes], int]:
        """The version at which each (subject, content) was deleted, here or by a merged guest."""
        asked = list(subjects)
        rows = self.db.execute(
            "SELECT * FROM twotier.tombstones WHERE user_id = %s AND subject = ANY(%s)",
            [self.id, asked],
        )
        found = {(row.subject, row.content): row.version for row in rows}
        if self.has_merges:
            names = {bytes(s): s.names for s in asked if isinstance(s, Subject)}
            for subject, content, version in inherited(self.db, self.key, self.id, names):
                found[subject, content] = max(version, found.get((subject, content), 0))
        return found

    def changed(
        self, session_ids: Iterable[str] = (), *, facts: bool = False, erased: bool = False
    ) -> Change:
        """Marks Redis as behind, in this transaction, so that a crash cannot leave it so unseen.

        With both `facts` and `erased` it is a delete: the trigger `restart_digests` then drops the
        title and digest of every session whose window this write has moved.
        """
        self.db.execute(
            """
            UPDATE twotier.users SET
                stale_version = version,
                facts_version = CASE WHEN %s THEN version ELSE facts_version END,
                erased_version = CASE WHEN %s THEN version ELSE erased_version END
            WHERE id = %s
            """,
            [facts, erased, self.id],
        )
        return Change(self.version, sorted(set(session_ids)), missed_earlier=self.was_stale)


def lock_user(db: Connection, key: UserKey) -> LockedUser:
    """Creates the user if need be."""
    [row] = db.execute(
        """
        INSERT INTO twotier.users AS u (key, version) VALUES (%s, %s)
        ON CONFLICT (key) DO UPDATE SET version = greatest(u.version + 1, excluded.version)
        RETURNING id, version, erased_version, forgotten_version,
            stale_version IS NOT NULL, has_merges, merged_version
        """,
        [key, microseconds(now())],
    )
    return LockedUser(db, key, *row)
