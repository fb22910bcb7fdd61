"""What happens after a turn, while nobody waits."""

from collections.abc import Callable

from twotier.core.allowance import Allowance
from twotier.core.extraction.batches import BatchExtraction
from twotier.core.extraction.embedding import Embedding
from twotier.core.extraction.job_run import JobRun
from twotier.core.lifecycle.eraser import Eraser
from twotier.core.lifecycle.merger import Merger
from twotier.core.lifecycle.retention import Retention
from twotier.core.recording.mirror import Mirror
from twotier.core.recording.recorder import Recorder
from twotier.errors import TwotierError
from twotier.models.jobs import Job
from twotier.ports import Queue


class Worker:
    def __init__(
        self,
        recorder: Recorder,
        extraction: BatchExtraction,
        retention: Retention,
        mirror: Mirror,
        embedding: Embedding,
        queue: Queue,
        allowance: Allowance,
        eraser: Eraser,
        merger: Merger,
    ) -> None:
        self._recorder = recorder
        self._extraction = extraction
        self._retention = retention
        self._mirror = mirror
        self._embedding = embedding
        self._queue = queue
        self._allowance = allowance
        self._eraser = eraser
        self._merger = merger

    def work(self, job: Job, job_run: JobRun) -> None:
        """Does all that the user has waiting. Raises if the job should be delivered again."""
        if job.turn:
            self._recorder.store_queued(job.turn)
            # The rest is another job, so that no failure of a model keeps text in the queue.
            self._queue.send(job.model_copy(update={"turn": None}))
            return
        if job.forget_at:
            self._eraser.forget_late(job.user, job.forget_at)
            self._queue.send(job.model_copy(update={"forget_at": None}))
            return
        job_run.meter = self._allowance.for_job(job)
        failures: list[TwotierError] = []

        # One dependency being down does not hold up the steps that can do without it.
        def attempt(step: Callable[[], object]) -> None:
            try:
                step()
            except TwotierError as error:
                failures.append(error)

        def embed() -> None:
            self._embedding.embed_missing(job.user, job_run)

        attempt(lambda: self._eraser.finish(job.user, job_run.has_time))
        attempt(lambda: self._merger.finish(job.user, job_run.has_time))
        attempt(lambda: self._recorder.index_rest(job.user, job_run.has_time))
        self._embedding.ensure_baseline(job_run)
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
        else:
            job_run.meter.finish()
