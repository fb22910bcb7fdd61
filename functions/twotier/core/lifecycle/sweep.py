"""The one scheduled task. It is rare, so that an idle deployment lets Postgres sleep."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from twotier.core.extraction.job_run import JobRun
from twotier.core.lifecycle.eraser import Eraser
from twotier.core.lifecycle.merger import Merger
from twotier.core.lifecycle.retention import Retention
from twotier.core.recording.jobs import request_id
from twotier.models.jobs import Job
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.memory.backlog import PostgresBacklog


_MAX_REDRIVEN = 5_000


@dataclass(frozen=True)
class Swept:
    redriven: int
    queued: int


class Sweep:
    def __init__(
        self,
        backlog: PostgresBacklog,
        retention: Retention,
        eraser: Eraser,
        merger: Merger,
        queue: Queue,
        embedding_model: str,
    ) -> None:
        self._backlog = backlog
        self._retention = retention
        self._eraser = eraser
        self._merger = merger
        self._queue = queue
        self._embedding_model = embedding_model

    def run(self, job_run: JobRun) -> Swept:
        # Dead letters first: after a long Postgres outage they hold the only copy of some turns.
        redriven = self._queue.redrive(_MAX_REDRIVEN)
        self._backlog.expire_checks()
        queued = self.resume(job_run)
        self._backlog.expire_states()
        # The jobs do this too, but a job can wait behind one that fails.
        self._retention.expire_incognito(job_run)
        return Swept(redriven, queued)

    def resume(self, job_run: JobRun) -> int:
        """Queues a job for each user with work left over, or messages to archive or remove."""
        unfinished = self._eraser.users_with_work() + self._merger.users_with_work()
        unfinished += self._backlog.users_with_work(self._embedding_model)
        queued = 0
        for user in dict.fromkeys(unfinished + self._retention.users_with_work()):
            if not job_run.has_time():
                break
            self._queue.send(Job(user=user, flush=True, tidy=True, request_id=request_id.get()))
            queued += 1
        return queued

    def retry_failed(self, job_run: JobRun) -> int:
        """Gives every message that the worker gave up on a new start, and counts them."""
        count = self._backlog.retry_failed()
        self.resume(job_run)
        return count
