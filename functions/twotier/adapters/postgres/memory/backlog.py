"""Reads what the worker has yet to do."""

from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.memory import results
from twotier.adapters.postgres.memory.claims import read_profile
from twotier.adapters.postgres.search.queries import nearest_memories
from twotier.adapters.postgres.search.vectors import users_with_unembedded
from twotier.adapters.postgres.transcript.sessions import WindowRules
from twotier.adapters.postgres.users import USER_ID, lock_user
from twotier.models.basics import UserKey, now
from twotier.models.batches import (
    Background,
    Batch,
    DueSummary,
    ExtractionResult,
    KnownMemory,
    StoredMessage,
)
from twotier.models.mirror import Append, Change

_PRECEDING_MESSAGES = 4
_NEAREST_MEMORIES = 30
_TIMEOUT_SECONDS = 15
_SWEEP_TIMEOUT_SECONDS = 60

# A message that made the model fail is kept out of other messages' calls.
_SHOWABLE = """
    NOT m.muted AND (m.extraction = 'done' OR (m.extraction = 'pending' AND m.attempts = 0))
"""


class PostgresBacklog:
    """What the worker has yet to do."""

    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def waiting(self, user: UserKey, limit: int) -> Batch:
        """Up to `limit` pending user messages, the least tried first, and one due summary."""

        def read(db: Connection) -> Batch:
            # The version comes first, so that a delete during these reads is noticed too.
            owner = db.execute("SELECT * FROM twotier.users WHERE key = %s", [user]).fetchone()
            if owner is None:
                return Batch(user, 0, [], None)
            pending = db.execute(
                """
                SELECT m.*, s.name AS session_name
                FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
                WHERE m.user_id = %s AND m.extraction = 'pending'
                ORDER BY m.attempts, m.seq LIMIT %s
                """,
                [owner.id, limit],
            )
            messages = [_stored(row, row.session_name) for row in pending]
            return Batch(user, owner.erased_version, messages, _due_summary(db, owner.id, limit))

        return self._database.run(read, _TIMEOUT_SECONDS)

    def background(self, batch: Batch, embedding_model: str) -> Background:
        def read(db: Connection) -> Background:
            [owner] = db.execute(f"SELECT {USER_ID} AS id", {"user": batch.user})
            ids = [stored.row for stored in batch.messages]
            neighbours = db.execute(_NEIGHBOURS, {"ids": ids}).fetchall()
            nearest = nearest_memories(db, batch.user, ids, embedding_model, _NEAREST_MEMORIES)
            memories = db.execute(
                "SELECT * FROM twotier.claims WHERE id = ANY(%s) ORDER BY said_at, seq", [nearest]
            ).fetchall()
            return Background(
                [_stored(row, row.session_name) for row in neighbours],
                read_profile(db, owner.id).at(now()),
                [KnownMemory(row.id, row.text, rows.said_at(row)) for row in memories],
            )

        return self._database.run(read, _TIMEOUT_SECONDS)

    def finish(self, batch: Batch, result: ExtractionResult) -> tuple[Change | None, Append | None]:
        """Applies the result and marks the batch done, unless the batch is out of date."""
        return self._database.transact(
            lambda db: results.apply(lock_user(db, batch.user), batch, result, self._rules),
            _TIMEOUT_SECONDS,
        )

    def note_failure(self, batch: Batch, *, max_attempts: int, give_up: bool) -> int:
        """Counts an attempt, up to `max_attempts`. Gives the number of messages given up on."""
        return self._database.transact(
            lambda db: results.fail(lock_user(db, batch.user), batch, max_attempts, give_up)
        )

    def retry_failed(self) -> int:
        update = """
            UPDATE twotier.messages SET extraction = 'pending', attempts = 0
            WHERE extraction = 'failed'
        """
        return self._database.run(lambda db: db.execute(update).rowcount, _SWEEP_TIMEOUT_SECONDS)

    def users_with_work(self, embedding_model: str) -> list[UserKey]:
        def read(db: Connection) -> list[UserKey]:
            found = db.execute(
                """
                SELECT key FROM twotier.users WHERE id IN (
                    SELECT user_id FROM twotier.messages WHERE extraction = 'pending'
                    UNION SELECT user_id FROM twotier.sessions WHERE summary_seq < summary_due_seq
                    UNION SELECT id FROM twotier.users WHERE stale_version IS NOT NULL
                    UNION SELECT unnest(%s::bigint[])
                ) ORDER BY version
                """,
                [users_with_unembedded(db, embedding_model)],
            )
            return [row.key for row in found]

        return self._database.run(read, _SWEEP_TIMEOUT_SECONDS)

    def expire_states(self) -> None:
        update = (
            "UPDATE twotier.sessions SET state = NULL WHERE state IS NOT NULL AND active_at < %s"
        )
        self._database.run(
            lambda db: db.execute(update, [now() - self._rules.ttl]), _SWEEP_TIMEOUT_SECONDS
        )


# What was said just before each message, and the reply to it.
_NEIGHBOURS = f"""
    SELECT DISTINCT ON (m.id) m.*, s.name AS session_name
    FROM twotier.messages new JOIN twotier.sessions s ON s.id = new.session_id, LATERAL (
        (SELECT id FROM twotier.messages WHERE session_id = new.session_id AND seq < new.seq
         ORDER BY seq DESC LIMIT {_PRECEDING_MESSAGES})
        UNION ALL
        (SELECT id FROM twotier.messages WHERE session_id = new.session_id AND seq > new.seq
         ORDER BY seq LIMIT 1)
    ) near JOIN twotier.messages m USING (id)
    WHERE new.id = ANY(%(ids)s) AND m.id <> ALL(%(ids)s) AND {_SHOWABLE}
        AND (m.seq < new.seq OR m.role <> 'user')
"""


def _due_summary(db: Connection, user_id: int, limit: int) -> DueSummary | None:
    session = db.execute(
        """
        SELECT * FROM twotier.sessions WHERE user_id = %s AND summary_seq < summary_due_seq
        ORDER BY summary_attempts, active_at DESC LIMIT 1
        """,
        [user_id],
    ).fetchone()
    if session is None:
        return None
    found = db.execute(
        """
        SELECT * FROM twotier.messages
        WHERE session_id = %s AND seq > %s AND seq <= %s
            AND NOT muted AND extraction IN ('done', 'pending')
        ORDER BY seq LIMIT %s
        """,
        [session.id, session.summary_seq, session.summary_due_seq, limit],
    )
    messages = [_stored(row, session.name) for row in found]
    through_seq = messages[-1].seq if len(messages) == limit else session.summary_due_seq
    return DueSummary(
        session.name,
        session.summary,
        session.summary_seq,
        through_seq,
        messages,
        session.summary_attempts,
    )


def _stored(row: Any, session_name: str) -> StoredMessage:
    return StoredMessage(row.id, row.seq, session_name, rows.message(row), row.attempts)
