"""The job queue. Every method raises QueueUnavailable when SQS does not answer."""

from typing import Protocol

from twotier.models.jobs import Job


class Queue(Protocol):
    def send(self, job: Job) -> None: ...

    def retry_in(self, receipt: str, seconds: int) -> None:
        """Has a received job delivered again sooner than its visibility timeout would."""

    def redrive(self, limit: int) -> int:
        """Moves dead-lettered jobs back to the queue, and counts them."""
