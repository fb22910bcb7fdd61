"""Export, import, retention and the archive."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol

from twotier.models.basics import Page, UserKey
from twotier.models.mirror import Change
from twotier.models.transfer import MessageRecord, Record, Segment

Section = Literal["sessions", "messages", "facts", "memories"]


class Exports(Protocol):
    def section(
        self, user: UserKey, section: Section, limit: int, cursor: str | None
    ) -> Page[Record]: ...


class Imports(Protocol):
    def add(self, user: UserKey, records: Sequence[Record]) -> tuple[int, Change]:
        """All or nothing. Counts the records that were neither here already nor deleted."""


class PostgresRetention(Protocol):
    def users_with_expired(self, before: datetime) -> list[UserKey]: ...

    def expire(self, user: UserKey, before: datetime, *, only_archived: bool) -> Change | None:
        """Removes some of the finished messages said before then. None once there are no more."""


class Bucket(Protocol):
    """Every method raises ArchiveUnavailable when S3 does not answer."""

    def put(self, user: UserKey, name: str, records: Sequence[MessageRecord]) -> None: ...

    def get(self, user: UserKey, name: str) -> list[MessageRecord]: ...

    def delete(self, user: UserKey, names: Sequence[str]) -> None: ...

    def names(self, user: UserKey) -> list[str]: ...


class Segments(Protocol):
    """The archive's table of contents. Writing to an object takes a lease on its segment."""

    def users_with_work(self) -> list[UserKey]: ...

    def open(self, user: UserKey) -> tuple[Segment, list[MessageRecord]] | None:
        """Lists and leases a new segment for the next messages that are not archived."""

    def needing_rewrite(self, user: UserKey) -> list[Segment]:
        """Those whose objects hold too much, or were never confirmed."""

    def lease(self, segment: Segment) -> None: ...

    def mark_written(self, segment: Segment) -> None:
        """Notes that the object now holds exactly `segment.live`, and ends the lease."""

    def drop(self, segments: Sequence[Segment]) -> None: ...

    def names(self, user: UserKey) -> set[str]: ...

    def only_archived(self, user: UserKey, limit: int, cursor: str | None) -> Page[Segment]:
        """At most one segment, whose `live` is narrowed to messages that retention removed."""
