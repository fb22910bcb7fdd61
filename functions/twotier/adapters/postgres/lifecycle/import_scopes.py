"""Keeps an import from putting one agent's records among another's."""

from dataclasses import replace

from twotier.adapters.postgres.memory.claim_queries import equals
from twotier.adapters.postgres.transcript.scopes import is_decided, read_scope, set_scope
from twotier.adapters.postgres.users import LockedUser
from twotier.errors import Conflict
from twotier.models.basics import digest
from twotier.models.claims import MemoryClaim
from twotier.models.transfer import SessionRecord

_TOPICS = f"""
    SELECT given, agent FROM unnest(%(topics)s::text[]) AS given, LATERAL (
        SELECT agent FROM twotier.claims WHERE {equals("topic", "given")} AND kind = 'memory'
        LIMIT 1
    ) c
"""


def join_known_session(user: LockedUser, record: SessionRecord) -> None:
    """For a session that is here already. The record's messages are about to go into it."""
    session = read_scope(user, record.id)
    if session is None or session.agent == record.agent:
        return
    if is_decided(session):
        raise Conflict(
            f"records: session {record.id} is here already, and its agent is not the same. "
            "Delete it here, or give the imported one another id. Nothing of this page was stored."
        )
    set_scope(user, session, record.agent, record.metadata or {}, {})


def on_own_topics(user: LockedUser, memories: list[MemoryClaim]) -> list[MemoryClaim]:
    """A topic that another agent's memories have, as when one's are copied, gets a new name."""
    topics = list({memory.topic for memory in memories})
    agents = dict(user.db.execute(_TOPICS, {"user_id": user.id, "topics": topics}).fetchall())
    return [
        memory
        if not memory.topic or agents.setdefault(memory.topic, memory.agent) == memory.agent
        else replace(memory, topic=digest(memory.topic, memory.agent or "").hex())
        for memory in memories
    ]
