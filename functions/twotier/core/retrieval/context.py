"""Gathers a context: Redis and the embed-then-search run side by side, and either may fail."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING

from twotier.core.retrieval.budget import Material, fit, hits_wanted, sure_window_bytes
from twotier.core.retrieval.groups import permitted
from twotier.core.retrieval.recall import Notes, Recall
from twotier.errors import CacheUnavailable, StoreUnavailable
from twotier.models.basics import Caller, UserKey, group_key, is_group, now
from twotier.models.memories import Profile
from twotier.models.mirror import Mirrored, Window
from twotier.models.recall import KINDS, Context, Kind, Query, SearchResult
from twotier.models.scopes import SearchScope
from twotier.text.intents import is_pleasantry

if TYPE_CHECKING:
    from twotier.adapters.postgres.transcript.snapshots import PostgresSnapshots
    from twotier.adapters.upstash.cache import UpstashCache


@dataclass(frozen=True)
class ContextRequest:
    session_id: str | None = None
    query: str = ""
    max_tokens: int = 2000
    top_k: int | None = None
    """The most that is recalled. Without it, relevance and the budget decide."""
    zone: tzinfo = UTC
    before: str | None = None
    """A message id at which the window stops: the question that is being answered."""
    kinds: Sequence[Kind] = KINDS
    scope: SearchScope = field(default_factory=SearchScope)


class Contexts:
    def __init__(self, recall: Recall, snapshots: PostgresSnapshots, cache: UpstashCache) -> None:
        self._recall = recall
        self._snapshots = snapshots
        self._cache = cache
        self._threads = ThreadPoolExecutor(thread_name_prefix="redis-read")

    def build(self, caller: Caller, request: ContextRequest) -> Context:
        request = replace(request, scope=permitted(caller, request.scope))
        notes = Notes()
        reading = self._threads.submit(self._read_cache, caller.user, request, notes)
        found = self._search(caller.user, request, notes)
        held = reading.result()
        window, profile = self._verified(caller.user, request.session_id, held, found, notes)
        profiles: dict[str | None, Profile] = {None: profile}
        for group in request.scope.groups:
            owner = group_key(group)
            of_group = held and Mirrored(None, held.groups[owner])
            _, profiles[group] = self._verified(owner, None, of_group, found, notes)
        messages = [m for m in window.messages if caller.trusted or m.role != "system"]
        ids = [message.id for message in messages]
        material = Material(
            today=now().astimezone(request.zone).date(),
            facts=profile.at(now()),
            group_facts={group: profiles[group].at(now()) for group in request.scope.groups},
            fact_ends={
                (group, key): end.astimezone(request.zone)
                for group, known in profiles.items()
                for key, end in known.ends_at.items()
            },
            messages=messages[: ids.index(request.before)] if request.before in ids else messages,
            starts_session=window.total <= len(window.messages),
            summary=window.summary,
            found=found or SearchResult(),
            query=request.query,
            top_k=request.top_k,
            session_id=request.session_id,
            owner="group" if is_group(caller.user) else "user",
        )
        return Context(
            **vars(fit(material, request.max_tokens)),
            state=window.state,
            timings_ms=notes.timings_ms,
            degraded=sorted(notes.degraded),
        )

    def _read_cache(self, user: UserKey, request: ContextRequest, notes: Notes) -> Mirrored | None:
        groups = [group_key(group) for group in request.scope.groups]
        try:
            with notes.timed("redis"):
                return self._cache.read(user, request.session_id, groups)
        except CacheUnavailable:
            notes.degraded.update(["window", "facts"] if request.session_id else ["facts"])
            return None

    def _search(self, user: UserKey, request: ContextRequest, notes: Notes) -> SearchResult | None:
        # Postgres is asked even so, for the standing memories and to check Redis.
        is_needless = request.top_k == 0 or is_pleasantry(request.query)
        query = Query(
            "" if is_needless else request.query,
            now().astimezone(request.zone),
            top_k=0 if is_needless else max(hits_wanted(request.max_tokens), request.top_k or 0),
            kinds=request.kinds,
            for_context=True,
            session_id=request.session_id,
            window_bytes=sure_window_bytes(request.max_tokens),
            before=request.before,
            scope=request.scope,
        )
        try:
            return self._recall.search(user, query, notes)
        except StoreUnavailable:
            notes.degraded.add("recall")
            return None

    def _verified(
        self,
        user: UserKey,
        session_id: str | None,
        held: Mirrored | None,
        found: SearchResult | None,
        notes: Notes,
    ) -> tuple[Window, Profile]:
        """What Redis holds if Postgres agrees with it, or cannot be asked. Else Postgres's own."""
        window = (held and held.window) or Window(session_id or "")
        profile = (held and held.profile) or Profile()
        if found is None:
            # Nothing in Redis may mean nothing to know, but there is no telling.
            notes.degraded.update([] if profile.version else ["facts"])
            is_known = window.version and window.is_whole
            notes.degraded.update([] if is_known or not session_id else ["window"])
            return window, profile
        is_current = session_id is None or window.version == found.window_version
        window_agrees = is_current and window.is_whole
        facts_agree = profile.version == found.facts_versions.get(user, 0)
        if window_agrees and facts_agree:
            return window, profile
        try:
            truth = self._snapshots.read(
                user, [session_id] if not window_agrees and session_id else []
            )
        except StoreUnavailable:
            # What is known to be out of date may hold deleted text.
            notes.degraded.update(
                [] if window_agrees else ["window"], [] if facts_agree else ["facts"]
            )
            return window if window_agrees else Window(""), profile if facts_agree else Profile()
        if held is not None and not (is_current and facts_agree):
            with suppress(CacheUnavailable):  # the next read will try again
                self._cache.write(user, truth)
        return truth.windows[0] if truth.windows else window, truth.profile or profile
