"""One ranked search over a user's memories and transcript."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING

from twotier.errors import EmbedderUnavailable
from twotier.models.basics import Degraded, UserKey, now
from twotier.models.recall import Hit, Kind, Query
from twotier.ports import Embedder, Search

if TYPE_CHECKING:
    from twotier.adapters.postgres.transcript.snapshots import PostgresSnapshots


class Recall:
    def __init__(
        self,
        search: Search,
        snapshots: PostgresSnapshots,
        embedder: Embedder,
        timeout_seconds: float,
    ) -> None:
        self._search = search
        self._snapshots = snapshots
        self._embedder = embedder
        self._timeout_seconds = timeout_seconds

    def find(
        self,
        user: UserKey,
        text: str,
        *,
        top_k: int = 10,
        zone: tzinfo = UTC,
        kinds: Sequence[Kind] = ("memory", "message"),
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> tuple[list[Hit], list[Degraded]]:
        query, degraded = self.prepare(text, top_k, zone)
        narrowed = replace(query, kinds=kinds, since=since, until=until)
        return self._search.search(user, narrowed), degraded

    def prepare(self, text: str, top_k: int, zone: tzinfo) -> tuple[Query, list[Degraded]]:
        """Embeds the text, while the database wakes. Without the embedder, keywords will do."""
        self._snapshots.wake()
        query = Query(text, now().astimezone(zone), self._embedder.name, None, top_k)
        if not text.strip():
            return query, []
        try:
            vector = self._embedder.embed_query(text, self._timeout_seconds)
        except EmbedderUnavailable:
            return query, ["embedding"]
        return replace(query, vector=vector), []
