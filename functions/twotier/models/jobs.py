"""The body of an SQS message."""

from typing import Literal

from twotier.models.basics import FrozenModel, UserKey
from twotier.models.messages import Turn


class Job(FrozenModel):
    """Names a user who has work waiting. It holds text only while Postgres is down."""

    version: Literal[1] = 1
    user: UserKey
    turn: Turn | None = None
    flush: bool = False
    """Extract now, even if fewer turns are waiting than the operator asked for."""
    tidy: bool = False
    """Also archive messages and apply retention. The sweep asks for this."""
    request_id: str | None = None
    """Of the request that caused it, for the logs."""
