"""Wires the core to the adapters.

Each part is built, and its SDK imported, when it is first needed, so that a cold start pays only
for the route that it serves.
"""

from functools import cached_property
from typing import TYPE_CHECKING

from twotier.adapters.postgres.database import Database
from twotier.adapters.postgres.lifecycle.erasures import PostgresErasures
from twotier.adapters.postgres.lifecycle.exports import PostgresExports
from twotier.adapters.postgres.lifecycle.forget import PostgresForget
from twotier.adapters.postgres.lifecycle.imports import PostgresImports
from twotier.adapters.postgres.lifecycle.members import PostgresMembers
from twotier.adapters.postgres.lifecycle.retention import PostgresRetention
from twotier.adapters.postgres.lifecycle.segments import PostgresSegments
from twotier.adapters.postgres.listings import PostgresListings
from twotier.adapters.postgres.memory.backlog import PostgresBacklog
from twotier.adapters.postgres.memory.edits import PostgresEdits
from twotier.adapters.postgres.merging.merges import PostgresMerges
from twotier.adapters.postgres.migrate import migrate
from twotier.adapters.postgres.pauses import PostgresPauses
from twotier.adapters.postgres.search.queries import PostgresSearch
from twotier.adapters.postgres.search.vectors import PostgresVectors
from twotier.adapters.postgres.transcript.sessions import WindowRules
from twotier.adapters.postgres.transcript.snapshots import PostgresSnapshots
from twotier.adapters.postgres.transcript.transcripts import PostgresTranscripts
from twotier.adapters.providers.table import EmbeddingModel, LanguageModel
from twotier.core.allowance import Allowance
from twotier.core.chat.turn import Chat
from twotier.core.lifecycle.archive import Archive
from twotier.core.lifecycle.departures import Departures
from twotier.core.lifecycle.editor import Editor
from twotier.core.lifecycle.eraser import Eraser
from twotier.core.lifecycle.merger import Merger
from twotier.core.lifecycle.retention import Retention
from twotier.core.lifecycle.sweep import Sweep
from twotier.core.lifecycle.transfer import Transfer
from twotier.core.recording.mirror import Mirror
from twotier.core.recording.recorder import Recorder
from twotier.core.retrieval.context import Contexts
from twotier.core.retrieval.recall import Recall
from twotier.ports import ChatModel, Embedder, Extractor, Queue, Search
from twotier.settings import Settings

if TYPE_CHECKING:
    from upstash_redis import Redis

    from twotier.adapters.upstash.cache import UpstashCache
    from twotier.adapters.upstash.rate_limit import RateLimit
    from twotier.core.extraction.embedding import Embedding
    from twotier.core.extraction.worker import Worker
    from twotier.core.lifecycle.reindex import Reindex


class Services:
    """The keyword arguments stand in for what the settings would build."""

    def __init__(
        self,
        settings: Settings,
        *,
        embedder: Embedder | None = None,
        chat_model: ChatModel | None = None,
        extractor: Extractor | None = None,
        queue: Queue | None = None,
    ) -> None:
        self.settings = settings
        self._rules = WindowRules(settings.window_messages, settings.window_ttl_seconds)
        given = {
            "embedder": embedder,
            "chat_model": chat_model,
            "extractor": extractor,
            "queue": queue,
        }
        vars(self).update({name: part for name, part in given.items() if part is not None})

    def migrate(self) -> list[str]:
        return migrate(self.database)

    # The core

    @cached_property
    def recorder(self) -> Recorder:
        return Recorder(self.transcripts, self.mirror, self.cache, self.queue)

    @cached_property
    def recall(self) -> Recall:
        timeout_seconds = self.settings.embedding_timeout_seconds
        return Recall(self.search, self.snapshots, self.embedder, timeout_seconds)

    @cached_property
    def contexts(self) -> Contexts:
        return Contexts(self.recall, self.snapshots, self.cache)

    @cached_property
    def chat(self) -> Chat:
        return Chat(
            self.transcripts,
            self.recorder,
            self.contexts,
            self.cache,
            self.chat_model,
            self.allowance,
            self.settings,
        )

    @cached_property
    def allowance(self) -> Allowance:
        from twotier.adapters.upstash.token_counts import TokenCounts

        counts = TokenCounts(self.redis, self.settings.redis_prefix)
        daily_tokens = self.settings.jwt_daily_tokens if self.settings.jwt_issuer else 0
        return Allowance(counts, PostgresPauses(self.database), daily_tokens)

    @cached_property
    def editor(self) -> Editor:
        erasures = PostgresErasures(self.database, self._rules)
        edits = PostgresEdits(self.database)
        return Editor(edits, erasures, self.eraser, self.mirror, self.archive, self.queue)

    @cached_property
    def eraser(self) -> Eraser:
        store = PostgresForget(self.database, self._rules)
        departures = Departures(self.members, store, self.mirror, self.archive, self.queue)
        return Eraser(store, departures, self.mirror, self.archive, self.queue)

    @cached_property
    def merger(self) -> Merger:
        store = PostgresMerges(self.database)
        return Merger(store, self.eraser, self.mirror, self.archive, self.queue)

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.snapshots, self.cache)

    @cached_property
    def worker(self) -> "Worker":
        from twotier.core.extraction.batches import BatchExtraction
        from twotier.core.extraction.worker import Worker

        extraction = BatchExtraction(
            self.backlog, self.mirror, self.extractor, self.embedding, self.settings
        )
        return Worker(
            self.recorder,
            extraction,
            self.retention,
            self.mirror,
            self.embedding,
            self.queue,
            self.allowance,
            self.eraser,
            self.merger,
        )

    @cached_property
    def embedding(self) -> "Embedding":
        from twotier.core.extraction.embedding import Embedding

        return Embedding(self.vectors, self.embedder, with_tools=self.settings.recall_tool_results)

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep(
            self.backlog, self.retention, self.eraser, self.merger, self.queue, self.embedder.name
        )

    @cached_property
    def transfer(self) -> Transfer:
        exports = PostgresExports(self.database, self._rules)
        imports = PostgresImports(self.database, self._rules)
        return Transfer(exports, imports, self.members, self.archive, self.mirror, self.queue)

    @cached_property
    def reindex(self) -> "Reindex":
        from twotier.core.lifecycle.reindex import Reindex

        return Reindex(self.vectors, self.embedding, self.embedder.name)

    @cached_property
    def retention(self) -> Retention:
        store = PostgresRetention(self.database, self._rules)
        return Retention(self.archive, store, self.mirror, self.settings.retention_days)

    @cached_property
    def archive(self) -> Archive | None:
        if self.settings.archive_bucket is None:
            return None
        from twotier.adapters.aws.s3 import S3Bucket

        return Archive(PostgresSegments(self.database), S3Bucket(self.settings))

    # Postgres

    @cached_property
    def database(self) -> Database:
        return Database(self.settings.require("database_url"), self.settings.store_timeout_seconds)

    @cached_property
    def transcripts(self) -> PostgresTranscripts:
        return PostgresTranscripts(self.database, self._rules)

    @cached_property
    def listings(self) -> PostgresListings:
        return PostgresListings(self.database)

    @cached_property
    def members(self) -> PostgresMembers:
        return PostgresMembers(self.database, self._rules)

    @cached_property
    def snapshots(self) -> PostgresSnapshots:
        return PostgresSnapshots(self.database, self._rules)

    @cached_property
    def backlog(self) -> PostgresBacklog:
        return PostgresBacklog(self.database, self._rules)

    @cached_property
    def vectors(self) -> PostgresVectors:
        return PostgresVectors(self.database)

    @cached_property
    def search(self) -> Search:
        return PostgresSearch(
            self.database,
            min_similarity=self.settings.min_similarity,
            timeout_seconds=self.settings.recall_timeout_seconds,
            with_tools=self.settings.recall_tool_results,
        )

    # Redis and SQS

    @cached_property
    def redis(self) -> "Redis":
        from twotier.adapters.upstash.client import connect

        return connect(
            self.settings.require("upstash_redis_rest_url"),
            self.settings.require("upstash_redis_rest_token"),
            self.settings.redis_timeout_seconds,
        )

    @cached_property
    def cache(self) -> "UpstashCache":
        from twotier.adapters.upstash.cache import UpstashCache

        rules = self._rules
        return UpstashCache(
            self.redis, self.settings.redis_prefix, rules.messages, rules.ttl_seconds
        )

    @cached_property
    def rate_limit(self) -> "RateLimit":
        from twotier.adapters.upstash.rate_limit import RateLimit

        return RateLimit(self.redis, self.settings.redis_prefix, self.settings.requests_per_minute)

    @cached_property
    def queue(self) -> Queue:
        from twotier.adapters.aws.sqs import SqsQueue

        return SqsQueue(self.settings)

    # Models

    @cached_property
    def embedder(self) -> Embedder:
        return EmbeddingModel(self.settings)

    @cached_property
    def chat_model(self) -> ChatModel:
        return LanguageModel(self.settings, self.settings.chat_model)

    @cached_property
    def extractor(self) -> Extractor:
        from twotier.core.extraction.model_extractor import ModelExtractor

        return ModelExtractor(
            LanguageModel(self.settings, self.settings.extraction_model, "extraction_model"),
            instructions=self.settings.extraction_instructions,
            fact_keys=self.settings.fact_keys,
        )
