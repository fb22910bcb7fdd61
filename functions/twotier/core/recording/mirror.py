"""Keeps Redis in step with Postgres.

Redis is outside the transaction, so each write to it may be lost or late. A lost one leaves the
user marked stale in Postgres until the worker repairs it. A late one is refused by its version.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from twotier.errors import CacheUnavailable, StoreUnavailable, Unavailable
from twotier.models.basics import Degraded, UserKey, now
from twotier.models.memories import Profile
from twotier.models.mirror import Append, Change, Snapshot

if TYPE_CHECKING:
    from twotier.adapters.postgres.transcript.snapshots import PostgresSnapshots
    from twotier.adapters.upstash.cache import UpstashCache


class Mirror:
    """The methods that give a bool say whether Redis is now up to date."""

    def __init__(self, snapshots: PostgresSnapshots, cache: UpstashCache) -> None:
        self._snapshots = snapshots
        self._cache = cache

    def facts(self, user: UserKey) -> tuple[dict[str, str], list[Degraded]]:
        """From Postgres, or failing that from Redis."""
        try:
            profile = self._snapshots.read(user, []).profile or Profile()
        except StoreUnavailable:
            if (mirrored := self._cache.read(user, None).profile) is None:
                raise
            return mirrored.at(now()), ["store"]
        return profile.at(now()), []

    def append(self, user: UserKey, append: Append) -> bool:
        window = append.window
        try:
            if append.previous_version == 0:
                self._cache.write(user, Snapshot(window.version, 0, [window]))
                return True
            return self._cache.append(user, append) or self._refresh(user, window.session_id)
        except CacheUnavailable:
            return self._missed(user)

    def restore(self, user: UserKey, session_id: str) -> None:
        """Rewrites a window, or marks the user stale. Raises if it can do neither."""
        try:
            self._rebuild(user, [session_id])
        except CacheUnavailable:
            self._snapshots.mark_stale(user)

    def confirm(self, user: UserKey, change: Change) -> None:
        """For a change that has reached Redis as an append."""
        if not change.missed_earlier:
            self._snapshots.mark_fresh(user, change.version)

    def apply(self, user: UserKey, change: Change) -> bool:
        try:
            if change.missed_earlier:
                self.repair(user)
            else:
                fence = change.version if change.raises_fence else 0
                self._rebuild(user, change.session_ids, fence)
                self._snapshots.mark_fresh(user, change.version)
        except Unavailable:
            return False
        return True

    def repair(self, user: UserKey) -> None:
        """If the user is marked stale, drops all that Redis holds and starts again."""
        if (version := self._snapshots.stale_version(user)) is not None:
            self._cache.purge(user, version)
            self._rebuild(user, None)
            self._snapshots.mark_fresh(user, version)

    def repair_guests(self, user: UserKey) -> None:
        """After a merge that was cut off, Redis may hold the user's words under a guest's key."""
        for guest in self._snapshots.stale_guests(user):
            self.repair(guest)

    def drop_unstored_by(self, author: UserKey) -> None:
        """A turn that rides in the queue is in its group's window, and Postgres cannot tell."""
        if groups := self._cache.groups_with_unstored(author):
            for group in groups:
                self._snapshots.mark_stale(group)
                self.repair(group)
            self._cache.clear_unstored(author, groups)

    def _refresh(self, user: UserKey, session_id: str) -> bool:
        try:
            self._rebuild(user, [session_id])
        except Unavailable:
            return self._missed(user)
        return True

    def _rebuild(self, user: UserKey, session_ids: Sequence[str] | None, fence: int = 0) -> None:
        read = self._snapshots.read(user, session_ids)
        self._cache.write(user, replace(read, erased_version=max(read.erased_version, fence)))

    def _missed(self, user: UserKey) -> bool:
        with suppress(StoreUnavailable):  # the next read compares versions anyway
            self._snapshots.mark_stale(user)
        return False
