"""One ranked search over a user's memories and transcript."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

from twotier.errors import EmbedderUnavailable
from twotier.models.basics import Degraded, UserKey, now
from twotier.models.recall import Hit, Kind, Query
from twotier.ports.providers import Embedder
from twotier.ports.search import Search
from twotier.ports.store import Snapshots


class Recall:
    def __init__(
        self, search: Search, snapshots: Snapshots, embedder: Embedder, timeout_seconds: float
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
