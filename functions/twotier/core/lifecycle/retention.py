"""The slow life of a transcript: archived, then removed from Postgres when its time is up."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from twotier.core.extraction.job_run import JobRun
from twotier.core.lifecycle.archive import Archive
from twotier.core.recording.mirror import Mirror
from twotier.models.basics import UserKey, now

if TYPE_CHECKING:
    from twotier.adapters.postgres.lifecycle.retention import PostgresRetention


class Retention:
    def __init__(
        self, archive: Archive | None, store: PostgresRetention, mirror: Mirror, days: int | None
    ) -> None:
        self._archive = archive
        self._store = store
        self._mirror = mirror
        self._kept_for = timedelta(days=days) if days else None

    def users_with_work(self) -> list[UserKey]:
        users = self._store.users_with_expired_incognito()
        users += self._archive.users_with_work() if self._archive else []
        if self._kept_for:
            users += self._store.users_with_expired(now() - self._kept_for)
        return users

    def follow_deletes(self, user: UserKey) -> None:
        if self._archive:
            self._archive.follow_deletes(user)

    def expire_incognito(self, job_run: JobRun) -> None:
        """Of every user, while there is time."""
        for user in self._store.users_with_expired_incognito():
            if job_run.has_time():
                self._expire_incognito(user)

    def _expire_incognito(self, user: UserKey) -> None:
        if change := self._store.expire_incognito(user):
            self._mirror.apply(user, change)

    def archive_and_expire(self, user: UserKey, job_run: JobRun) -> None:
        self._expire_incognito(user)
        if self._archive:
            self._archive.catch_up(user, job_run)
        while self._kept_for and job_run.has_time():
            before, only_archived = now() - self._kept_for, self._archive is not None
            change = self._store.expire(user, before, only_archived=only_archived)
            if change is None:
                return
            self._mirror.apply(user, change)
