"""Fills and searches a database through the product's own adapters."""

from itertools import groupby

import numpy as np

from twotier.adapters.postgres.memory.edits import PostgresEdits
from twotier.adapters.postgres.search.queries import PostgresSearch
from twotier.adapters.postgres.search.ranking import Ranking
from twotier.bootstrap import Services
from twotier.local.embedder import LocalEmbedder
from twotier.models.basics import MAX_ITEMS, now, user_key
from twotier.models.memories import NewMemory, Source
from twotier.models.messages import Message, Turn
from twotier.models.recall import Query
from twotier.settings import Settings

MODEL = LocalEmbedder.name


class Embeddings:
    """Embeds each text once. Every system is given these same vectors."""

    def __init__(self):
        self._embedder = LocalEmbedder()
        self.known = {}

    def __call__(self, text):
        if text not in self.known:
            self.known[text] = np.array(self._embedder.embed_query(text, 1), dtype=np.float32)
        return self.known[text]


class Product:
    def __init__(self, url, embed, model=MODEL):
        self.url, self.embed, self._model = url, embed, model
        self._services = Services(Settings(database_url=url, store_timeout_seconds=120))
        self._services.migrate()
        self.database = self._services.database

    def add(self, user_id, rows):
        """Stores and embeds them, as posting them and running the worker would."""
        user, services = user_key(user_id), self._services
        for session, same in groupby((r for r in rows if r.speaker), key=lambda r: r.session):
            messages = [
                Message(id=r.id, role="user", content=r.text, name=r.speaker, created_at=r.said_at)
                for r in same
            ]
            services.transcripts.record(
                Turn(
                    user=user,
                    session_id=session,
                    messages=messages,
                    keep="transcript",
                    received_at=now(),
                )
            )
        if memories := [_memory(row) for row in rows if not row.speaker]:
            PostgresEdits(self.database).add_memories(user, memories)
        while missing := services.vectors.missing(user, self._model, MAX_ITEMS):
            vectors = {passage.id: self.embed(passage.text).tolist() for passage in missing}
            services.vectors.save(user, self._model, vectors)

    def query(self, text):
        return Query(text, now(), self._model, self.embed(text).tolist())

    def search(self, user_id, query, **weights):
        search = PostgresSearch(
            self.database, min_similarity=None, timeout_seconds=120, ranking=Ranking(**weights)
        )
        return search.search(user_key(user_id), query).hits

    def close(self):
        self.database.close()


def _memory(row):
    sources = [Source(session_id=session, message_id=name) for session, name in row.sources]
    return NewMemory(text=row.text, said_at=row.said_at, sources=sources)
