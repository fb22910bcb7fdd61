"""Gives a session the agent and the metadata that a turn names.

A turn that waited in the queue was acknowledged, so where another is refused, it is found a place.
"""

from typing import Any

from psycopg.types.json import Jsonb

from twotier.adapters.postgres.memory.deletes import delete_statements
from twotier.adapters.postgres.transcript.late_turns import after_deletes
from twotier.adapters.postgres.transcript.messages import spare_id
from twotier.adapters.postgres.transcript.sessions import WindowRules
from twotier.adapters.postgres.users import LockedUser
from twotier.errors import Conflict, InvalidInput
from twotier.models.basics import digest, microseconds
from twotier.models.messages import Turn
from twotier.models.scopes import MAX_METADATA_BYTES, MAX_METADATA_KEYS, Metadata, within_limits


def read_scope(user: LockedUser, session_id: str) -> Any:
    return user.db.execute(
        "SELECT id, agent, first_seq, last_seq, digest_seq, incognito, incognito_seq"
        " FROM twotier.sessions WHERE user_id = %s AND name = %s",
        [user.id, session_id],
    ).fetchone()


def is_decided(session: Any) -> bool:
    """Whether its agent is fixed. A state does not fix it, and no delete of messages frees it."""
    return bool(session and (session.last_seq or session.agent or session.digest_seq))


def placed(user: LockedUser, turn: Turn, rules: WindowRules) -> Turn:
    """A queued turn: moved if its session is another agent's, and empty if its agent is deleted."""
    session = read_scope(user, turn.session_id)
    if version := _agent_deleted_at(user, turn):
        gone = [(user.subject("message", turn.session_id, m.id), m.digest) for m in turn.messages]
        if not is_decided(session) or session.agent == turn.agent:
            gone.append((user.subject("session", turn.session_id), b""))  # for the turns behind it
        user.add_tombstones(gone, version)
        return turn.model_copy(update={"messages": []})
    if not _belongs_elsewhere(user, session, turn):
        return turn
    # Deletes named the session that the app knows.
    remains, spare = after_deletes(user, turn, rules), _spare_session(turn)
    user.add_tombstones((user.subject("withdrawn", spare, name), b"") for name in remains.muted)
    moved = turn.model_copy(update={"session_id": spare, "messages": remains.messages})
    if session.incognito and session.incognito_seq <= microseconds(turn.received_at):
        moved = moved.model_copy(update={"keep": "window"})
    return placed(user, moved, rules)


def _agent_deleted_at(user: LockedUser, turn: Turn) -> int:
    """0 unless it was deleted while the turn waited."""
    deletes = user.tombstones([user.subject("agent", turn.agent)]) if turn.agent else {}
    began = microseconds(turn.began_at or turn.received_at)
    return max((version for version in deletes.values() if version >= began), default=0)


def _belongs_elsewhere(user: LockedUser, session: Any, turn: Turn) -> bool:
    if not is_decided(session) or turn.agent == session.agent:
        return False
    seq = microseconds(turn.received_at)
    came_first = seq < (session.first_seq or 0)
    if turn.agent:
        return not (came_first and session.agent is None)
    # It names no agent, so it follows the turn before it.
    spare = read_scope(user, _spare_session(turn)) if came_first else None
    return bool(spare and (spare.first_seq or 0) <= seq)


def _spare_session(turn: Turn) -> str:
    return f"conflict-{digest(turn.session_id).hex()}"


def join_scope(user: LockedUser, session: Any, turn: Turn, *, queued: bool) -> dict[str, Metadata]:
    """Gives the metadata to store with each message, by id. A queued turn must be `placed`."""
    if is_decided(session) and turn.agent not in (None, session.agent):
        if not queued:
            raise Conflict(
                "agent: is not the one that this session began with. "
                "Leave it out, or use another session."
            )
        _learn_again(user, session)
    old, seqs, seq = (
        session.metadata or {},
        session.metadata_seqs or {},
        microseconds(turn.received_at),
    )
    given = {} if turn.reply_to else turn.metadata or {}  # a chat's question has brought it
    new = {key: value for key, value in given.items() if not queued or seqs.get(key, 0) <= seq}
    if not (queued or within_limits(old | new)):
        raise InvalidInput(
            f"metadata: would give the session over {MAX_METADATA_KEYS} keys or "
            f"{MAX_METADATA_BYTES:,} bytes. Replace its metadata with PATCH, or put this on "
            "the messages. Nothing was stored."
        )
    metadata = _grown(old, new)
    left_over = {key: value for key, value in new.items() if metadata.get(key) != value}
    if new or turn.agent not in (None, session.agent):
        seqs |= dict.fromkeys(new.keys() - left_over.keys(), seq)
        set_scope(user, session, turn.agent or session.agent, metadata, seqs)
    return {
        name: _grown(own, {key: value for key, value in left_over.items() if key not in own})
        for message in turn.messages
        if (own := turn.message_metadata.get(message.id, {})) or left_over
        for name in (message.id, spare_id(message))
    }


def set_scope(
    user: LockedUser, session: Any, agent: str | None, metadata: Metadata, seqs: dict[str, int]
) -> None:
    user.db.execute(
        "UPDATE twotier.sessions SET agent = %s, metadata = %s, metadata_seqs = %s WHERE id = %s",
        [agent, *(Jsonb(found) if found else None for found in (metadata, seqs)), session.id],
    )


def _grown(metadata: Metadata, added: Metadata) -> Metadata:
    """By as much as there is room for."""
    if within_limits(metadata | added):
        return metadata | added
    for key, value in added.items():
        if within_limits(grown := metadata | {key: value}):
            metadata = grown
    return metadata


def _learn_again(user: LockedUser, session: Any) -> None:
    """Turns with no agent overtook the one that named it. What they taught is that agent's too."""
    delete_statements(
        user,
        """session_name = %s AND seq IN (SELECT seq FROM twotier.messages WHERE session_id = %s)
        AND (SELECT kind FROM twotier.claims WHERE id = claim_id) = 'memory'""",
        [session.name, session.id],
    )
    user.db.execute(
        "UPDATE twotier.messages SET extraction = 'pending'"
        " WHERE session_id = %s AND role = 'user' AND extraction = 'done' AND NOT muted",
        [session.id],
    )
