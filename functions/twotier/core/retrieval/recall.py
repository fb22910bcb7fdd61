"""One ranked search over a user's memories and transcript."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from twotier.errors import EmbedderUnavailable
from twotier.models.basics import Degraded, UserKey
from twotier.models.recall import Query, SearchResult
from twotier.ports import Embedder, Search
from twotier.text.secrets import redact

if TYPE_CHECKING:
    from twotier.adapters.postgres.transcript.snapshots import PostgresSnapshots


@dataclass
class Notes:
    """What a reply says about how it was made."""

    degraded: set[Degraded] = field(default_factory=set)
    timings_ms: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timed(self, tier: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.timings_ms[tier] = round((time.perf_counter() - start) * 1000, 1)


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

    def search(self, user: UserKey, query: Query, notes: Notes) -> SearchResult:
        """Embeds the text, while the database wakes. Without the embedder, keywords will do."""
        self._snapshots.wake()
        vector = None
        with notes.timed("embedding"):
            try:
                if query.text.strip():
                    vector = self._embedder.embed_query(redact(query.text), self._timeout_seconds)
            except EmbedderUnavailable:
                notes.degraded.add("embedding")
        with notes.timed("postgres"):
            return self._search.search(
                user, replace(query, model=self._embedder.name, vector=vector)
            )
