"""Reads what helps the extractor to make sense of a batch."""

from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory.claims import read_lists, read_profile
from twotier.adapters.postgres.search.queries import nearest_memories, nearest_messages
from twotier.adapters.postgres.users import USER_ID
from twotier.models.basics import now
from twotier.models.batches import (
    Background,
    Batch,
    KnownMemory,
    StoredMessage,
)
from twotier.text.questions import subjects, vagueness

_PRECEDING_MESSAGES = 4
_NEAREST_MEMORIES = 30
_STANDING_MEMORIES = 30
_RELATED_MESSAGES = 3
# A longer message says what it is about.
_REFERRING_CHARS = 400

# A message that made the model fail is kept out of other messages' calls.
_SHOWABLE = """
    NOT m.muted AND (m.extraction = 'done' OR (m.extraction = 'pending' AND m.attempts = 0))
"""


# What was said just before each message, and the reply to it.
_NEIGHBOURS = f"""
    SELECT DISTINCT ON (m.id) m.*, s.name AS session_name
    FROM twotier.messages new JOIN twotier.sessions s ON s.id = new.session_id, LATERAL (
        (SELECT id FROM twotier.messages WHERE session_id = new.session_id AND seq < new.seq
         AND role <> 'tool' ORDER BY seq DESC LIMIT {_PRECEDING_MESSAGES})
        UNION ALL
        (SELECT id FROM twotier.messages WHERE session_id = new.session_id AND seq > new.seq
         ORDER BY seq LIMIT 1)
    ) near JOIN twotier.messages m USING (id)
    WHERE new.id = ANY(%(ids)s) AND m.id <> ALL(%(ids)s) AND {_SHOWABLE}
        AND (m.seq < new.seq OR m.role <> 'user')
"""

# Instructions and what holds now are shown whatever the subject, so that a message can end them.
_KNOWN_MEMORIES = f"""
    SELECT * FROM twotier.claims WHERE id = ANY(%(nearest)s::bigint[] || ARRAY(
        SELECT id FROM twotier.claims
        WHERE user_id = %(user_id)s AND kind = 'memory' AND replaced_by IS NULL
            AND (ends_at > now() OR (is_instruction AND ends_at IS NULL))
        ORDER BY is_instruction DESC, said_at DESC LIMIT {_STANDING_MEMORIES}
    )) ORDER BY said_at, seq
"""

# The last exchange that the user had elsewhere before a message.
_LAST_ELSEWHERE = """
    SELECT m.id FROM twotier.messages new, LATERAL (
        SELECT id FROM twotier.sessions
        WHERE user_id = new.user_id AND id <> new.session_id AND digest_seq IS NOT NULL
        ORDER BY last_seq DESC LIMIT 1
    ) s, LATERAL (
        SELECT id FROM twotier.messages
        WHERE session_id = s.id AND said_at <= new.said_at AND role IN ('user', 'assistant')
        ORDER BY seq DESC LIMIT 2
    ) m WHERE new.id = %s
"""


def read_background(db: Connection, batch: Batch, embedding_model: str) -> Background:
    [owner] = db.execute(f"SELECT {USER_ID} AS id", {"user": batch.user})
    ids = [stored.row for stored in batch.messages]
    found = db.execute(_NEIGHBOURS, {"ids": ids})
    neighbours = [rows.stored_message(row, row.session_name) for row in found]
    nearest = nearest_memories(db, batch.user, ids, embedding_model, _NEAREST_MEMORIES)
    memories = db.execute(_KNOWN_MEMORIES, {"nearest": nearest, "user_id": owner.id})
    profile = read_profile(db, owner.id)
    facts = profile.at(now())
    return Background(
        neighbours,
        facts,
        [_known(row) for row in memories if ids],
        frozenset(profile.ends_at),
        _related(db, batch, neighbours, embedding_model),
        {key: items for key, items in read_lists(db, owner.id).items() if key in facts},
    )


def _related(
    db: Connection, batch: Batch, neighbours: list[StoredMessage], embedding_model: str
) -> list[StoredMessage]:
    """The few earlier messages that the batch's latest short ones may refer to, oldest first."""
    short = [m for m in batch.messages if len(m.message.text) <= _REFERRING_CHARS]
    referring = [m for m in short if subjects(m.message.text)][-_RELATED_MESSAGES:]
    if not referring:
        return []
    shown = [*batch.messages, *neighbours]
    # "Make it Thursday instead" may share no word with its plan, so the search can miss that.
    latest = referring[-1]
    opens = not any(m.session_id == latest.session_id and m.seq < latest.seq for m in shown)
    recent = []
    if opens and vagueness(latest.message.text):
        recent = [row.id for row in db.execute(_LAST_ELSEWHERE, [latest.row])]
    # Many to spare, since the search also finds what may not be shown.
    ids = [stored.row for stored in referring]
    nearest = nearest_messages(db, batch.user, ids, embedding_model, 10 * _RELATED_MESSAGES)
    found = db.execute(
        f"""
        SELECT m.*, s.name AS session_name
        FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
        WHERE m.id = ANY(%(best)s) AND m.id <> ALL(%(shown)s) AND m.role <> 'tool' AND {_SHOWABLE}
        ORDER BY array_position(%(best)s::bigint[], m.id) LIMIT %(limit)s
        """,
        {
            "best": recent + nearest,
            "shown": [stored.row for stored in shown],
            "limit": len(recent) + _RELATED_MESSAGES,
        },
    )
    related = [rows.stored_message(row, row.session_name) for row in found]
    return sorted(related, key=lambda stored: (stored.message.created_at, stored.seq))


def _known(row: Any) -> KnownMemory:
    said_at, ends_at = rows.said_at(row), rows.in_utc(row.ends_at)
    return KnownMemory(row.id, row.text, said_at, ends_at, row.is_instruction, bool(row.fact_id))
