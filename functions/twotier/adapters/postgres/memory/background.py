"""Reads what helps the extractor to make sense of a batch."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory.claims import read_lists, read_profile
from twotier.adapters.postgres.scopes import seen_by
from twotier.adapters.postgres.search.queries import nearest_memories, nearest_messages
from twotier.adapters.postgres.users import USER_ID
from twotier.core.memory.background import (
    NEAREST_MEMORIES,
    PRECEDING_MESSAGES,
    REFERRING_CHARS,
    likely_meant,
    preceding,
    refers_back,
    worth_showing,
)
from twotier.models.basics import is_group, now
from twotier.models.batches import (
    Background,
    Batch,
    KnownMemory,
    StoredMessage,
)
from twotier.text.questions import subjects, vagueness

_STANDING_MEMORIES = 30
_REFERRED_MEMORIES = 4
_RELATED_MESSAGES = 3

# A message that made the model fail is kept out of other messages' calls.
_SHOWABLE = """
    NOT m.muted AND (m.extraction = 'done' OR (m.extraction <> 'skipped' AND m.attempts = 0))
"""


# What was said just before each message, and the reply to it.
_NEIGHBOURS = f"""
    SELECT DISTINCT ON (m.id) m.*, s.name AS session_name
    FROM twotier.messages new JOIN twotier.sessions s ON s.id = new.session_id, LATERAL (
        (SELECT id FROM twotier.messages WHERE session_id = new.session_id AND seq < new.seq
         AND role <> 'tool' ORDER BY seq DESC LIMIT {PRECEDING_MESSAGES})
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
        SELECT id FROM twotier.claims c
        WHERE user_id = %(user_id)s AND kind = 'memory' AND replaced_by IS NULL AND {seen_by("c")}
            AND (ends_at > now() OR (is_instruction AND ends_at IS NULL))
        ORDER BY is_instruction DESC, said_at DESC LIMIT {_STANDING_MEMORIES}
    )) ORDER BY said_at, seq
"""

_SOURCES = """
    SELECT session_name, message_name FROM twotier.statements
    WHERE claim_id = ANY(%s::bigint[]) AND message_name = ANY(%s::text[])
"""

# The ends of the user's latest other sessions before a message.
_LAST_ELSEWHERE = f"""
    SELECT m.*, s.name AS session_name FROM twotier.messages new, LATERAL (
        SELECT id, name, last_seq FROM twotier.sessions s
        WHERE user_id = new.user_id AND id <> new.session_id AND digest_seq IS NOT NULL
            AND {seen_by("s")}
        ORDER BY last_seq DESC LIMIT 5
    ) s, LATERAL (
        SELECT * FROM twotier.messages
        WHERE session_id = s.id AND said_at <= new.said_at AND role IN ('user', 'assistant')
        ORDER BY seq DESC LIMIT 8
    ) m WHERE new.id = %(row)s AND {_SHOWABLE} ORDER BY s.last_seq DESC, m.seq DESC
"""


def read_background(db: Connection, batch: Batch, embedding_model: str) -> Background:
    [owner] = db.execute(f"SELECT {USER_ID} AS id", {"user": batch.user})
    neighbours = _neighbours(db, batch)
    nearest = _nearest(db, batch, neighbours, embedding_model)
    values = {"nearest": nearest, "user_id": owner.id, "agent": batch.agent}
    found = db.execute(_KNOWN_MEMORIES, values)
    memories = [_known(row) for row in found if batch.messages]
    if is_group(batch.user):
        memories = _with_authors(db, memories)
    profile = read_profile(db, owner.id)
    facts = profile.at(now())
    return Background(
        neighbours,
        facts,
        memories,
        frozenset(profile.ends_at),
        _related(db, batch, neighbours, memories, embedding_model),
        {key: items for key, items in read_lists(db, owner.id).items() if key in facts},
    )


def _with_authors(db: Connection, memories: list[KnownMemory]) -> list[KnownMemory]:
    found = db.execute(
        """
        SELECT id, pinned, ARRAY(
            SELECT DISTINCT author FROM twotier.statements
            WHERE claim_id = c.id AND author IS NOT NULL
        ) AS authors FROM twotier.claims c WHERE id = ANY(%s::bigint[])
        """,
        [[memory.row for memory in memories]],
    )
    by_row = {row.id: row for row in found}
    return [
        replace(memory, pinned=row.pinned, authors=frozenset(row.authors))
        for memory in memories
        if (row := by_row.get(memory.row))
    ]


def _neighbours(db: Connection, batch: Batch) -> list[StoredMessage]:
    found = db.execute(_NEIGHBOURS, {"ids": [stored.row for stored in batch.messages]})
    near = [rows.stored_message(row, row.session_name) for row in found]
    together = sorted([*batch.messages, *near], key=lambda m: (m.session_id, m.seq))
    new = {stored.row for stored in batch.messages}
    wanted = {m.row for stored in batch.messages for m in preceding(stored, together)}
    wanted |= {
        reply.row
        for asked, reply in pairwise(together)
        if asked.row in new and asked.session_id == reply.session_id
    }
    return [stored for stored in near if stored.row in wanted]


def _nearest(
    db: Connection, batch: Batch, neighbours: list[StoredMessage], embedding_model: str
) -> list[int]:
    """The rows of the memories that the batch's messages may repeat or replace."""
    ids = [stored.row for stored in batch.messages]
    ranked = nearest_memories(db, batch.user, ids, embedding_model, NEAREST_MEMORIES, batch.agent)
    found = db.execute(
        "SELECT * FROM twotier.claims WHERE id = ANY(%(ids)s::bigint[])"
        " ORDER BY array_position(%(ids)s::bigint[], id)",
        {"ids": ranked},
    )
    texts = [stored.message.text for stored in batch.messages]
    chosen = [memory.row for memory in worth_showing(texts, [_known(row) for row in found])]
    # In "I sold it", the exchange before names the thing.
    referring = [m for m in batch.messages if refers_back(m.message.text)][-_RELATED_MESSAGES:]
    before = list({m.row for stored in referring for m in preceding(stored, neighbours)[-2:]})
    if before:
        chosen += nearest_memories(
            db, batch.user, before, embedding_model, _REFERRED_MEMORIES, batch.agent
        )
    return chosen


def _related(
    db: Connection,
    batch: Batch,
    neighbours: list[StoredMessage],
    memories: list[KnownMemory],
    embedding_model: str,
) -> list[StoredMessage]:
    """The few earlier messages that the batch's latest short ones may refer to, oldest first."""
    short = [m for m in batch.messages if len(m.message.text) <= REFERRING_CHARS]
    referring = [m for m in short if subjects(m.message.text)][-_RELATED_MESSAGES:]
    if not referring:
        return []
    shown = [*batch.messages, *neighbours]
    latest = referring[-1]
    opens = not any(m.session_id == latest.session_id and m.seq < latest.seq for m in shown)
    recent = []
    if opens and vagueness(latest.message.text):
        found = db.execute(_LAST_ELSEWHERE, {"row": latest.row, "agent": batch.agent})
        elsewhere = [rows.stored_message(row, row.session_name) for row in found]
        recent = [stored.row for stored in likely_meant(latest, elsewhere)]
    # Many to spare, since the search also finds what may not be shown.
    ids = [stored.row for stored in referring]
    nearest = nearest_messages(
        db, batch.user, ids, embedding_model, 10 * _RELATED_MESSAGES, batch.agent
    )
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
    if not any(refers_back(stored.message.text) for stored in referring):
        # A memory that is shown speaks for the message that it came from.
        sources = db.execute(_SOURCES, [[m.row for m in memories], [m.message.id for m in related]])
        told = {tuple(source) for source in sources}
        related = [m for m in related if (m.session_id, m.message.id) not in told]
    return sorted(related, key=lambda stored: (stored.message.created_at, stored.seq))


def _known(row: Any) -> KnownMemory:
    said_at, ends_at = rows.said_at(row), rows.in_utc(row.ends_at)
    return KnownMemory(row.id, row.text, said_at, ends_at, row.is_instruction, bool(row.fact_id))
