"""Hands work to the worker."""

from contextvars import ContextVar
from datetime import datetime

from twotier.errors import QueueUnavailable
from twotier.models.basics import Degraded, UserKey
from twotier.models.jobs import Job
from twotier.models.messages import Turn
from twotier.ports import Queue

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""Set by the handlers, and carried by each job into the worker's logs."""


def wake_worker(
    queue: Queue,
    user: UserKey,
    *,
    flush: bool = False,
    turn: Turn | None = None,
    forget_at: datetime | None = None,
) -> list[Degraded]:
    """The work is in Postgres already. If this job is lost, the next one or the sweep finds it."""
    try:
        queue.send(
            Job(user=user, turn=turn, flush=flush, forget_at=forget_at, request_id=request_id.get())
        )
    except QueueUnavailable:
        return ["queue"]
    return []
