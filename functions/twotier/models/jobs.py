"""The body of an SQS message."""

from contextvars import ContextVar
from datetime import datetime
from typing import Literal

from pydantic import Field

from twotier.models.basics import Caller, FrozenModel, UserKey
from twotier.models.messages import Turn

serving: ContextVar[Caller | None] = ContextVar("serving", default=None)
"""Set by the handlers, so that no route can leave out a job's `limited`, or who is writing."""


def _is_serving_jwt() -> bool:
    caller = serving.get()
    return caller is not None and not caller.trusted


class Job(FrozenModel):
    """Names a user who has work waiting. It holds text only while Postgres is down."""

    version: Literal[1] = 1
    user: UserKey
    turn: Turn | None = None
    forget_at: datetime | None = None
    """When the user asked to be forgotten, if Postgres did not take that down."""
    flush: bool = False
    """Extract now, even if fewer turns are waiting than the operator asked for."""
    tidy: bool = False
    """Also archive messages and apply retention. The sweep asks for this."""
    limited: bool = Field(default_factory=_is_serving_jwt)
    """A JWT user's request caused it, so it counts towards their daily allowance."""
    request_id: str | None = None
    """Of the request that caused it, for the logs."""
