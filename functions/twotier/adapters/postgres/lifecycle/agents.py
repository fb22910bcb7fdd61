"""Deletes one agent's share: its sessions, its memories, and what only those taught."""

from twotier.adapters.postgres.lifecycle.detached import detach_memories, detach_sessions
from twotier.adapters.postgres.lifecycle.previews import Deleted
from twotier.adapters.postgres.memory.deletes import delete_statements
from twotier.adapters.postgres.users import LockedUser
from twotier.models.memories import Counts

_SHARE = "user_id + 0 = %(user_id)s AND agent = %(agent)s"

_SESSIONS = f"""
    SELECT id, name, (
        SELECT count(*) FROM (
            SELECT name FROM twotier.messages WHERE session_id = s.id
            UNION SELECT name FROM twotier.archived WHERE session_id = s.id
        ) m
    ) AS messages FROM twotier.sessions s WHERE {_SHARE}
"""
# A fact that follows from a memory's new wording is stated with the `seq` of that edit.
_EDITS = f"""
    SELECT DISTINCT t.seq FROM twotier.statements t WHERE message_name = '' AND claim_id IN (
        SELECT id FROM twotier.claims WHERE {_SHARE}
    )
"""
# The statements of the detached memories go with those, in batches.
_LEARNED = """
    CASE WHEN session_name = ANY(%s) OR message_name = '' AND seq = ANY(%s) THEN (
        SELECT c.user_id = statements.user_id AND (kind = 'fact' OR message_name <> '')
        FROM twotier.claims c WHERE id = claim_id
    ) END
"""


def delete_agent(agent: str, user: LockedUser) -> Deleted:
    values = {"user_id": user.id, "agent": agent}
    sessions = user.db.execute(_SESSIONS, values).fetchall()
    names = [session.name for session in sessions]
    # The agent's own turns away what is still in the queue, and an import of its memories.
    subjects = [user.subject("agent", agent), *(user.subject("session", name) for name in names)]
    user.add_tombstones((subject, b"") for subject in subjects)
    user.db.execute(
        "DELETE FROM twotier.checks WHERE user_id = %(user_id)s AND agent = %(agent)s", values
    )
    edits = [row.seq for row in user.db.execute(_EDITS, values)]
    holder = detach_sessions(user, [session.id for session in sessions], user.version)
    memories = detach_memories(user, agent, holder)
    learned = delete_statements(user, _LEARNED, [names, edits])
    counts = Counts(
        sessions=len(sessions),
        messages=sum(session.messages for session in sessions),
        memories=memories + learned.memories,
        facts=learned.facts,
    )
    # Redis may also show turns that ride in the queue, in sessions that are unknown here.
    return Deleted(counts, (), found=bool(sessions or memories), in_any_window=True)
