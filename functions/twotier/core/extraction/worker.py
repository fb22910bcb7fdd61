"""What happens after a turn, while nobody waits."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from twotier.core.extraction.batches import BatchExtraction
from twotier.core.extraction.job_run import JobRun
from twotier.core.lifecycle.retention import Retention
from twotier.core.recording.mirror import Mirror
from twotier.core.recording.recorder import Recorder
from twotier.errors import TwotierError
from twotier.models.basics import UserKey
from twotier.models.jobs import Job
from twotier.ports import Embedder, Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.search.vectors import PostgresVectors


_EMBEDDING_BATCH = 100
_EMBEDDING_TIMEOUT_SECONDS = 15


def embed_missing(
    user: UserKey, vectors: PostgresVectors, embedder: Embedder, job_run: JobRun
) -> None:
    while (
        missing := vectors.missing(user, embedder.name, _EMBEDDING_BATCH)
    ) and job_run.has_time():
        texts = [passage.text for passage in missing]
        embedded = embedder.embed_documents(texts, job_run.allow(_EMBEDDING_TIMEOUT_SECONDS))
        vectors.save(user, embedder.name, {p.id: v for p, v in zip(missing, embedded, strict=True)})
        job_run.embedded += len(missing)


class Worker:
    def __init__(
        self,
        recorder: Recorder,
        extraction: BatchExtraction,
        retention: Retention,
        mirror: Mirror,
        vectors: PostgresVectors,
        embedder: Embedder,
        queue: Queue,
    ) -> None:
        self._recorder = recorder
        self._extraction = extraction
        self._retention = retention
        self._mirror = mirror
        self._vectors = vectors
        self._embedder = embedder
        self._queue = queue

    def work(self, job: Job, job_run: JobRun) -> None:
        """Does all that the user has waiting. Raises if the job should be delivered again."""
        if job.turn:
            self._recorder.store_queued(job.turn)
            # The rest is another job, so that no failure of a model keeps text in the queue.
            self._queue.send(job.model_copy(update={"turn": None}))
            return
        failures: list[TwotierError] = []

        # One dependency being down does not hold up the steps that can do without it.
        def attempt(step: Callable[[], None]) -> None:
            try:
                step()
            except TwotierError as error:
                failures.append(error)

        def embed() -> None:
            embed_missing(job.user, self._vectors, self._embedder, job_run)

        attempt(embed)
        embedder_is_up = not failures
        attempt(lambda: self._extraction.run(job.user, job_run, flush=job.flush))
        if embedder_is_up and job_run.extracted:
            attempt(embed)  # the new memories
        attempt(lambda: self._retention.follow_deletes(job.user))
        if job.tidy:
            attempt(lambda: self._retention.archive_and_expire(job.user, job_run))
        attempt(lambda: self._mirror.repair(job.user))
        if failures:
            raise failures[0]
        if job_run.out_of_time:
            flush = job.flush or job_run.extracted > 0
            self._queue.send(job.model_copy(update={"flush": flush}))
