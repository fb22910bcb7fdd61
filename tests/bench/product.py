"""Fills and searches a database through the product's own adapters."""

import io
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import groupby

from tests.support.app import App
from twotier.adapters.postgres.memory.edits import PostgresEdits
from twotier.adapters.postgres.search.queries import PostgresSearch
from twotier.adapters.postgres.search.ranking import Ranking
from twotier.bootstrap import Services
from twotier.local.embedder import LocalEmbedder
from twotier.local.stores.upstash import run_upstash
from twotier.models.basics import MAX_ITEMS, now, user_key
from twotier.models.memories import NewMemory, Source
from twotier.models.messages import Message, Turn
from twotier.models.recall import Query
from twotier.settings import Settings

MODEL = LocalEmbedder.name


@contextmanager
def run_apps(bench, url):
    """Gives a function that builds the real handlers on this database, with their logs hidden."""
    with (
        run_upstash(bench.folder / "upstash") as upstash,
        redirect_stdout(io.StringIO()),
        ExitStack() as apps,
    ):

        def make_app(database_url=url, **changes):
            patience = {"store_timeout_seconds": 120, "recall_timeout_seconds": 120}
            app = App(database_url, upstash, bench.embed, **patience, **changes)
            apps.callback(app.close)
            app.services.migrate()
            return app

        yield make_app


def search_with(database, ranking):
    return PostgresSearch(database, min_similarity=None, timeout_seconds=120, ranking=ranking)


class Product:
    def __init__(self, url, embed, model=MODEL):
        self.url, self.embed, self._model = url, embed, model
        self._services = Services(Settings(database_url=url, store_timeout_seconds=120))
        self._services.migrate()
        self.database = self._services.database

    def add(self, user_id, rows, key_of=user_key):
        """Stores and embeds them, as posting them and running the worker would."""
        user, services = key_of(user_id), self._services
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

    def search(self, user_id, query, ranking=None):
        search = search_with(self.database, ranking or Ranking())
        return search.search(user_key(user_id), query).hits

    def close(self):
        self.database.close()


def _memory(row):
    sources = [Source(session_id=session, message_id=name) for session, name in row.sources]
    return NewMemory(text=row.text, said_at=row.said_at, sources=sources)
