"""A user whose messages and memories go straight into Postgres, to test search on its own."""

import uuid
from datetime import UTC

from twotier.adapters.postgres.lifecycle.erasures import PostgresErasures
from twotier.adapters.postgres.lifecycle.forget import PostgresForget
from twotier.adapters.postgres.memory.edits import PostgresEdits
from twotier.adapters.postgres.transcript.sessions import WindowRules
from twotier.bootstrap import Services
from twotier.models.basics import now, user_key
from twotier.models.memories import NewMemory, Source
from twotier.models.messages import Message, Turn
from twotier.models.recall import Query
from twotier.settings import Settings

SMALL_TALK = [
    f"{opening} {subject}."
    for opening in ("I keep putting off", "We spent ages discussing", "Nobody understands")
    for subject in (
        "the quarterly tax forms",
        "the squeaky garage door",
        "medieval naval history",
        "the new compiler flags",
        "jazz chord voicings",
        "the parking permit rules",
    )
]


def services_on(database_url, embedder):
    """The body of a fixture. Its windows hold four messages."""
    patience = {"recall_timeout_seconds": 30, "store_timeout_seconds": 30}
    settings = Settings(database_url=database_url, window_messages=4, **patience)
    services = Services(settings, embedder=embedder)
    yield services
    services.database.close()


class Indexed:
    """Nothing has a vector until `embed` is called."""

    def __init__(self, services):
        self.services = services
        self.key = user_key(str(uuid.uuid4()))
        self.erasures = PostgresErasures(services.database, WindowRules(20, 60))
        self._forget = PostgresForget(services.database, WindowRules(20, 60))

    def say(self, *texts, session=None, at=None, role="user", name=None):
        """Gives their sources. Without a session, they get a new one."""
        session, at = session or uuid.uuid4().hex, at or now()
        messages = [
            Message(id=uuid.uuid4().hex, role=role, content=text, name=name, created_at=at)
            for text in texts
        ]
        turn = Turn(user=self.key, session_id=session, messages=messages, received_at=now())
        self.services.transcripts.record(turn)
        return [Source(session_id=session, message_id=message.id) for message in messages]

    def erase(self):
        while self._forget.erase_batch(self.key):
            pass

    def forget(self):
        self._forget.forget(self.key)
        self.erase()

    def remember(self, text, **fields):
        memory = NewMemory(text=text, **fields)
        return PostgresEdits(self.services.database).add_memories(self.key, [memory])[0]

    def embed(self, vector_of=None, model=None):
        embedder, vectors = self.services.embedder, self.services.vectors
        vector_of = vector_of or (lambda text: embedder.embed_query(text, 1))
        model = model or embedder.name
        missing = vectors.missing(self.key, model, 10_000)
        vectors.save(self.key, model, {passage.id: vector_of(passage.text) for passage in missing})

    def query(self, text, **fields):
        embedder = self.services.embedder
        usual = {"asked_at": now().astimezone(UTC), "model": embedder.name}
        vector = embedder.embed_query(text, 1) if text and "vector" not in fields else None
        return Query(text=text, **usual | {"vector": vector} | fields)

    def hits(self, text, **fields):
        return self.services.search.search(self.key, self.query(text, **fields)).hits

    def found(self, text, **fields):
        return [hit.text for hit in self.hits(text, **fields)]

    def search_for_context(self, text, session=None, **fields):
        query = self.query(text, for_context=True, session_id=session, **fields)
        return self.services.search.search(self.key, query)

    def found_for_context(self, text, session=None, **fields):
        return [hit.text for hit in self.search_for_context(text, session, **fields).hits]

    def run(self, function, *arguments):
        """Calls `function(db, user_id, *arguments)`."""

        def work(db):
            [[user_id]] = db.execute("SELECT id FROM twotier.users WHERE key = %s", [self.key])
            return function(db, user_id, *arguments)

        return self.services.database.run(work)

    def replace(self, memory_id):
        sql = "UPDATE twotier.claims SET replaced_by = 0 WHERE user_id = %s AND name = %s"
        self.run(lambda db, user_id: db.execute(sql, [user_id, memory_id]))
