"""Reads what the worker has yet to do."""

from dataclasses import replace
from functools import partial
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.memory import checks, digests, failures, repeats, results
from twotier.adapters.postgres.memory.background import read_background
from twotier.adapters.postgres.scopes import of_agent
from twotier.adapters.postgres.search.vectors import users_with_unembedded
from twotier.adapters.postgres.transcript.sessions import WindowRules
from twotier.adapters.postgres.users import lock_user
from twotier.models.basics import UserKey, now
from twotier.models.batches import (
    Background,
    Batch,
    DueDigest,
    DueSummary,
    ExtractionResult,
    Failure,
    Hit,
    RepeatSearch,
)
from twotier.models.mirror import Append, Change
from twotier.models.recall import Vector
from twotier.models.scopes import ALL_AGENTS

_TIMEOUT_SECONDS = 15
_SWEEP_TIMEOUT_SECONDS = 60


class PostgresBacklog:
    """What the worker has yet to do."""

    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def waiting(self, user: UserKey, limit: int) -> Batch:
        """Up to `limit` pending user messages, the least tried first, and one due summary.

        All of it is one agent's.

        Digests that have fallen behind come last, since they are rewritten from the summary.
        A check that is due comes first and alone, so that no later call is shown what it finds.
        One that has failed lets the messages pass.
        """

        def read(db: Connection) -> Batch:
            # The version comes first, so that a delete during these reads is noticed too.
            owner = db.execute("SELECT * FROM twotier.users WHERE key = %s", [user]).fetchone()
            if owner is None:
                return Batch(user, 0, [], None)
            pending = _pending(db, owner.id, limit, ALL_AGENTS)
            check, has_checks = checks.due(db, owner.id)
            if check and not (pending and check.attempts):
                return Batch(user, owner.erased_version, [], None, check=check)
            batch = Batch(user, owner.erased_version, [], None, has_checks=has_checks)
            if pending:
                agent, count = pending[0].agent, len(pending)
                if any(row.agent != agent for row in pending):
                    pending = _pending(db, owner.id, limit, agent)
                messages = [rows.stored_message(row, row.session_name) for row in pending]
                batch = replace(batch, messages=messages, agent=agent, pending=count)
            summary = _due_summary(db, owner.id, limit, batch.agent if pending else ALL_AGENTS)
            if pending or summary:
                return replace(batch, summary=summary)
            return replace(batch, digests=digests.due(db, user))

        return self._database.run(read, _TIMEOUT_SECONDS)

    def waiting_removal(self, user: UserKey) -> Batch:
        """What goes on past the user's allowance: a search for repeats of something removed.

        It does not wait for the messages that came before it, as they are not being read.
        """
        query = f"""
            SELECT u.erased_version, k.id, k.attempts, k.text
            FROM twotier.users u JOIN twotier.checks k ON k.user_id = u.id
            WHERE u.key = %s AND k.kind = 'repeats' AND NOT k.failed AND NOT {checks.AWAITS_MERGE}
            ORDER BY k.attempts, k.id LIMIT 1
        """
        row = self._database.run(lambda db: db.execute(query, [user]).fetchone(), _TIMEOUT_SECONDS)
        if row is None:
            return Batch(user, 0, [], None)
        search = RepeatSearch(row.id, row.attempts, row.text)
        return Batch(user, row.erased_version, [], None, check=search)

    def digests_beside(self, batch: Batch, *, with_others: bool) -> list[DueDigest]:
        """Those that the call for these messages can update."""
        return self._database.run(
            lambda db: digests.beside(db, batch, with_others=with_others), _TIMEOUT_SECONDS
        )

    def said_before(self, ids: list[int]) -> dict[int, str]:
        """By each message's row, the text that it follows in its session."""
        query = """
            SELECT new.id, m.text FROM twotier.messages new, LATERAL (
                SELECT text FROM twotier.messages
                WHERE session_id = new.session_id AND seq < new.seq
                    AND role IN ('user', 'assistant')
                ORDER BY seq DESC LIMIT 1
            ) m WHERE new.id = ANY(%s)
        """
        return self._database.run(lambda db: dict(db.execute(query, [ids]).fetchall()))

    def background(self, batch: Batch, embedding_model: str) -> Background:
        return self._database.run(
            lambda db: read_background(db, batch, embedding_model), _TIMEOUT_SECONDS
        )

    def hits(
        self, user: UserKey, search: RepeatSearch, embedding_model: str, vector: Vector | None
    ) -> list[Hit]:
        return self._database.run(
            lambda db: repeats.next_page(db, user, search, embedding_model, vector),
            _TIMEOUT_SECONDS,
        )

    def finish(self, batch: Batch, result: ExtractionResult) -> tuple[Change | None, Append | None]:
        """Applies the result and marks the batch done, as far as deletes have left it."""
        return self._database.transact(
            lambda db: results.apply(lock_user(db, batch.user), batch, result, self._rules),
            _TIMEOUT_SECONDS,
        )

    def note_failure(self, batch: Batch, failure: Failure) -> int:
        """Gives how many things were set aside."""
        return self._database.transact(
            lambda db: failures.note(lock_user(db, batch.user), batch, failure)
        )

    def retry_failed(self) -> int:
        """Makes all that was set aside due again, and counts the messages among it."""

        def retry(user: UserKey, db: Connection) -> None:
            failures.retry_notes_and_vectors(lock_user(db, user))

        find = failures.users_with_failed_notes_or_vectors
        for user in self._database.run(find, _SWEEP_TIMEOUT_SECONDS):
            self._database.transact(partial(retry, user), _TIMEOUT_SECONDS)
        return self._database.run(failures.retry_messages_and_checks, _SWEEP_TIMEOUT_SECONDS)

    def users_with_work(self, embedding_model: str) -> list[UserKey]:
        def read(db: Connection) -> list[UserKey]:
            found = db.execute(
                f"""
                SELECT key FROM twotier.users WHERE id IN (
                    SELECT user_id FROM twotier.messages WHERE extraction = 'pending'
                    UNION SELECT user_id FROM twotier.sessions WHERE summary_seq < summary_due_seq
                    UNION SELECT user_id FROM twotier.sessions s WHERE {digests.IS_DUE}
                    UNION SELECT user_id FROM twotier.checks WHERE NOT failed
                    UNION SELECT user_id FROM twotier.passages WHERE unfinished
                    UNION SELECT id FROM twotier.users WHERE stale_version IS NOT NULL
                    UNION SELECT unnest(%s::bigint[])
                ) ORDER BY version
                """,
                [users_with_unembedded(db, embedding_model)],
            )
            return [row.key for row in found]

        return self._database.run(read, _SWEEP_TIMEOUT_SECONDS)

    def expire_checks(self) -> None:
        self._database.run(checks.expire, _SWEEP_TIMEOUT_SECONDS)

    def expire_states(self) -> None:
        update = (
            "UPDATE twotier.sessions SET state = NULL WHERE state IS NOT NULL AND active_at < %s"
        )
        self._database.run(
            lambda db: db.execute(update, [now() - self._rules.ttl]), _SWEEP_TIMEOUT_SECONDS
        )


def _pending(db: Connection, user_id: int, limit: int, agent: str | None) -> list[Any]:
    return db.execute(
        f"""
        SELECT m.*, s.name AS session_name, s.agent
        FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
        WHERE m.user_id = %(user_id)s AND m.extraction = 'pending' AND {of_agent("s")}
        ORDER BY m.attempts, m.seq LIMIT %(limit)s
        """,
        {"user_id": user_id, "limit": limit, "agent": agent},
    ).fetchall()


def _due_summary(db: Connection, user_id: int, limit: int, agent: str | None) -> DueSummary | None:
    session = db.execute(
        f"""
        SELECT * FROM twotier.sessions s
        WHERE user_id = %(user_id)s AND summary_seq < summary_due_seq AND {of_agent("s")}
        ORDER BY summary_attempts, active_at DESC LIMIT 1
        """,
        {"user_id": user_id, "agent": agent},
    ).fetchone()
    if session is None:
        return None
    found = db.execute(
        f"""
        SELECT * FROM twotier.messages
        WHERE session_id = %s AND seq > %s AND seq <= %s AND {digests.MAY_BE_NOTED}
        ORDER BY seq LIMIT %s
        """,
        [session.id, session.summary_seq, session.summary_due_seq, limit],
    )
    messages = [rows.stored_message(row, session.name) for row in found]
    through_seq = messages[-1].seq if len(messages) == limit else session.summary_due_seq
    return DueSummary(
        session.name,
        session.summary,
        session.summary_seq,
        through_seq,
        messages,
        session.summary_attempts,
    )
