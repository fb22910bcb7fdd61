"""Copies transcripts to S3, and has the copies follow deletes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from twotier.core.extraction.job_run import JobRun
from twotier.models.basics import Page, UserKey
from twotier.models.scopes import Selection
from twotier.models.transfer import MessageRecord, Record, Segment, SessionRecord

if TYPE_CHECKING:
    from twotier.adapters.aws.s3 import S3Bucket
    from twotier.adapters.postgres.lifecycle.segments import PostgresSegments


class Archive:
    def __init__(self, segments: PostgresSegments, bucket: S3Bucket) -> None:
        self._segments = segments
        self._bucket = bucket

    def users_with_work(self) -> list[UserKey]:
        return self._segments.users_with_work()

    def catch_up(self, user: UserKey, job_run: JobRun) -> None:
        """Archives the messages that are not archived yet."""
        self.take_over(user, job_run.has_time)
        while job_run.has_time() and (opened := self._segments.open(user)):
            segment, records = opened
            self._bucket.put(user, segment.name, records)
            self._segments.mark_written(segment)

    def follow_deletes(self, user: UserKey) -> None:
        """Returns only once no object holds a deleted message, or is about to."""
        self._rewrite(user, self._segments.needing_rewrite(user))

    def take_over(self, user: UserKey, has_time: Callable[[], bool]) -> bool:
        """Moves a merged guest's objects here, one at least. Gives whether none is left."""
        while segment := self._segments.next_inherited(user):
            self._rewrite(user, [segment])
            if not has_time():
                return False
        return True

    def _rewrite(self, user: UserKey, outdated: list[Segment]) -> None:
        if emptied := [segment for segment in outdated if not segment.live]:
            self._bucket.delete(user, [segment.name for segment in emptied])
            self._delete_former(emptied)
            self._segments.drop(emptied)
        for segment in outdated:
            if segment.live:
                records = self._read(user, segment)
                self._segments.lease(segment)
                self._bucket.put(user, segment.name, records)
                self._segments.mark_written(segment)
                if segment.former:
                    self._delete_former([segment])
                    self._segments.mark_moved(segment)

    def _delete_former(self, segments: list[Segment]) -> None:
        places = [segment.former for segment in segments if segment.former]
        for guest in {owner for owner, _ in places}:
            self._bucket.delete(guest, [name for owner, name in places if owner == guest])

    def forget(self, user: UserKey) -> None:
        """Also removes objects that Postgres never knew of, as after a restore from a backup."""
        self.follow_deletes(user)
        for heir in self._segments.heirs(user):
            self.take_over(heir, lambda: True)
        # Listed in this order, a segment from the user's fresh start is never taken for one.
        found = self._bucket.names(user)
        self._bucket.delete(user, sorted(set(found) - self._segments.names(user)))

    def export(
        self, user: UserKey, selection: Selection, limit: int, cursor: str | None
    ) -> Page[Record]:
        """The messages that retention has removed from Postgres."""
        page = self._segments.only_archived(user, selection, limit, cursor)
        # Retention removes only what was extracted, whatever its state when it was archived.
        records: list[Record] = [
            r if r.extraction == "skipped" else r.model_copy(update={"extraction": "done"})
            for segment in page.items
            for r in self._read(user, segment)
            if isinstance(r, MessageRecord)
        ]
        return Page(records, page.next_cursor)

    def _read(self, user: UserKey, segment: Segment) -> list[Record]:
        if (known := self._segments.contents(user, segment)) is None:
            return []
        records = self._bucket.get(*known.place)
        opening: list[Record] = [
            r.model_copy(update={"id": known.session_id})
            for r in records
            if isinstance(r, SessionRecord)
        ]
        return opening + [
            r.model_copy(update={"session_id": known.session_id, **known.messages[r.id, r.seq]})
            for r in records
            if isinstance(r, MessageRecord)
            if (r.id, r.seq) in segment.live and (r.id, r.seq) in known.messages
        ]
