"""Gives a session the agent and the metadata that a turn names."""

from typing import Any

from psycopg.types.json import Jsonb

from twotier.adapters.postgres.users import LockedUser
from twotier.errors import Conflict
from twotier.models.messages import Turn


def join_scope(user: LockedUser, session: Any, turn: Turn) -> None:
    """The first messages decide a session's agent."""
    if session.last_seq and turn.agent not in (None, session.agent):
        raise Conflict("agent: this session belongs to another agent. Use another session.")
    agent = session.agent if session.last_seq else turn.agent
    metadata = (session.metadata or {}) | (turn.metadata or {}) or None
    if (agent, metadata) != (session.agent, session.metadata):
        user.db.execute(
            "UPDATE twotier.sessions SET agent = %s, metadata = %s WHERE id = %s",
            [agent, metadata and Jsonb(metadata), session.id],
        )
