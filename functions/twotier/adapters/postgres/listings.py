"""Reads for the list routes."""

from typing import Any

from twotier.adapters.postgres import paging, rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.memory.checks import PENDING_CHECKS
from twotier.adapters.postgres.memory.claims import read_profile
from twotier.adapters.postgres.memory.digests import IS_DUE
from twotier.adapters.postgres.memory.fact_history import read_fact
from twotier.adapters.postgres.memory.failures import SET_ASIDE
from twotier.adapters.postgres.scopes import (
    is_selected_memory,
    matches,
    merged,
    of_agent,
    selection_values,
    statements_of,
)
from twotier.adapters.postgres.search.vectors import count_unembedded
from twotier.adapters.postgres.transcript.details import (
    SESSION_COLUMNS,
    listed_session,
    read_session,
)
from twotier.adapters.postgres.transcript.listing import MESSAGES, listed_message
from twotier.adapters.postgres.users import USER_ID
from twotier.errors import NotFound
from twotier.models.basics import MAX_ITEMS, PAGE_BYTES, Page, UserKey, now
from twotier.models.facts import FactHistory
from twotier.models.memories import Counts, Memory, MemoryHistory, Source, Status
from twotier.models.messages import ListedMessage, Session
from twotier.models.scopes import EVERYTHING, Selection
from twotier.text.terms import keywords

_HOLDS = "(replaced_by IS NULL AND (ends_at IS NULL OR ends_at > now()))"
# Retention may leave a session nothing but its digest.
_IS_LISTED = "(message_count > 0 OR digest IS NOT NULL OR own_title IS NOT NULL)"

_HAS_WORDS = """twotier.terms(%(words)s) <@ ARRAY(
    SELECT unnest(terms) FROM twotier.passages WHERE claim_id = c.id
)"""
_HAS_TEXT = "strpos(lower(c.text), lower(%(text)s)) > 0"


def _memories(condition: str) -> str:
    """The last added first. They are sorted first, so that only a page's sources are read."""
    return f"""
        SELECT c.*, c.id AS place, s.sources, m.metadata,
            octet_length(to_json(c.text)::text) + coalesce(octet_length(s.sources::text), 0)
                + octet_length(concat(c.agent, m.metadata)) + 600 AS size_bytes
        FROM (
            SELECT *, NOT {_HOLDS} AS outdated, twotier.is_hidden(c) AS is_hidden
            FROM twotier.claims c WHERE user_id = {USER_ID} AND kind = 'memory' AND {condition}
            ORDER BY id DESC LIMIT %(limit)s + 1
        ) c, LATERAL (
            SELECT json_agg(source) AS sources FROM (
                SELECT session_name AS session_id, message_name AS message_id
                FROM twotier.statements WHERE claim_id = c.id AND message_name <> ''
                ORDER BY said_at, seq LIMIT {MAX_ITEMS}
            ) source
        ) s, LATERAL (
            SELECT jsonb_object_agg(key, value ORDER BY said_at, seq) AS metadata FROM (
                SELECT {merged("s", "t")} AS metadata, t.said_at, t.seq {statements_of("c.id")}
                ORDER BY t.said_at DESC, t.seq DESC LIMIT {MAX_ITEMS}
            ) said, jsonb_each(metadata)
        ) m
    """


class PostgresListings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sessions(
        self, user: UserKey, limit: int, cursor: str | None, selection: Selection = EVERYTHING
    ) -> Page[Session]:
        query = f"""
            SELECT * FROM (
                SELECT {SESSION_COLUMNS}, id, last_seq AS place, 300 + octet_length(
                    concat(name, to_json(coalesce(own_title, title)), to_json(digest), metadata)
                ) AS size_bytes
                FROM twotier.sessions s WHERE user_id = {USER_ID} AND {_IS_LISTED} AND NOT incognito
                    AND {of_agent("s")} AND {matches("s")}
            ) s WHERE (place, id) < (%(place)s, %(id)s)
        """
        after = paging.position(cursor, paging.LAST)
        found = self._page(query, "DESC", user, limit, after, **selection_values(selection))
        return paging.page(found, listed_session)

    def session(self, user: UserKey, session_id: str) -> Session:
        return self._database.run(lambda db: read_session(db, user, session_id))

    def messages(
        self,
        user: UserKey,
        session_id: str,
        limit: int,
        cursor: str | None,
        *,
        with_system: bool,
        newest_first: bool = False,
        selection: Selection = EVERYTHING,
    ) -> Page[ListedMessage]:
        order, beyond = ("DESC", "<") if newest_first else ("ASC", ">")
        query = f"{MESSAGES} AND (m.seq, m.id) {beyond} (%(place)s, %(id)s)"
        after = paging.position(cursor, paging.LAST if newest_first else paging.FIRST)
        which = {"session": session_id, "system": with_system, **selection_values(selection)}
        return paging.page(self._page(query, order, user, limit, after, **which), listed_message)

    def memories(
        self,
        user: UserKey,
        limit: int,
        cursor: str | None,
        *,
        with_history: bool,
        search: str = "",
        selection: Selection = EVERYTHING,
    ) -> Page[Memory]:
        wanted = f"c.id < %(id)s AND (%(history)s OR {_HOLDS}) AND {is_selected_memory('c')}"
        text = search.strip()
        words = " ".join(keywords(text))
        if text:
            # The index has no common words or signs, and holds an unspaced script in pairs.
            is_indexed = words and (len(text) > 1 or text.isascii())
            wanted += f" AND {_HAS_WORDS if is_indexed else _HAS_TEXT}"
        after = paging.position(cursor, paging.LAST)
        which = {
            "history": with_history,
            "words": words,
            "text": text,
            **selection_values(selection),
        }
        found = self._page(_memories(wanted), "DESC", user, limit, after, **which)
        return paging.page(found, _memory)

    def memory(
        self, user: UserKey, memory_id: str, selection: Selection = EVERYTHING
    ) -> MemoryHistory:
        def read(db: Connection) -> MemoryHistory:
            row = find_memory(db, user, memory_id, selection)
            earlier = _memories(
                "(c.said_at, c.seq, c.id) < (%(said_at)s, %(seq)s, %(id)s)"
                f" AND (topic = %(topic)s OR replaced_by = %(fact_id)s) AND {of_agent('c')}"
            )
            query = paging.paged(earlier, "DESC", PAGE_BYTES - row.size_bytes)
            values = {**row._asdict(), "user": user, "limit": MAX_ITEMS}
            replaced = map(_memory, db.execute(query, values))
            newest_first = sorted(replaced, key=lambda memory: memory.said_at, reverse=True)
            return MemoryHistory(**dict(_memory(row)), replaced=newest_first)

        return self._database.run(read)

    def fact(self, user: UserKey, key: str) -> FactHistory | None:
        return self._database.run(lambda db: read_fact(db, user, key))

    def status(self, user: UserKey, embedding_model: str) -> Status:
        def read(db: Connection) -> Status:
            [found] = db.execute(f"SELECT {USER_ID} AS id", {"user": user})
            if found.id is None:
                return Status()
            # In the worker's own order, so that a 0 is never read ahead of the results.
            [work] = db.execute(_UNFINISHED, {"id": found.id})
            unembedded = count_unembedded(db, found.id, embedding_model)
            pending = max(work.unextracted, unembedded) + work.sessions + work.checks
            return Status(**dict(count_all(db, found.id)), pending=pending, failed=work.failed)

        return self._database.run(read)

    def _page(
        self, query: str, order: str, user: UserKey, limit: int, after: tuple[int, int], **more: Any
    ) -> list[Any]:
        values = {"user": user, "limit": limit, "place": after[0], "id": after[1], **more}
        return self._database.run(
            lambda db: db.execute(paging.paged(query, order), values).fetchall()
        )


_UNFINISHED = f"""
    SELECT count(*) FILTER (WHERE extraction = 'pending') AS unextracted,
        count(*) FILTER (WHERE extraction = 'failed') + {SET_ASIDE} AS failed,
        {PENDING_CHECKS} AS checks,
        (SELECT count(*) FROM twotier.sessions s
         WHERE user_id = %(id)s AND (summary_seq < summary_due_seq OR {IS_DUE})) AS sessions
    FROM twotier.messages WHERE user_id = %(id)s AND extraction IN ('pending', 'failed')
"""


def find_memory(
    db: Connection, user: UserKey, memory_id: str, selection: Selection = EVERYTHING
) -> Any:
    values = {"user": user, "name": memory_id, "limit": 1, **selection_values(selection)}
    query = _memories(f"name = %(name)s AND {is_selected_memory('c')}")
    row = db.execute(query, values).fetchone()
    if row is None:
        raise NotFound("This user has no memory with that id. GET /v1/memories lists them.")
    return row


def count_all(db: Connection, user_id: int) -> Counts:
    [row] = db.execute(
        f"""
        SELECT count(*) AS sessions, coalesce(sum(message_count), 0) AS messages, (
            SELECT count(*) FROM twotier.claims
            WHERE user_id = %(id)s AND kind = 'memory' AND {_HOLDS}
        ) AS memories
        FROM twotier.sessions WHERE user_id = %(id)s AND {_IS_LISTED}
        """,
        {"id": user_id},
    )
    return Counts(**row._asdict(), facts=len(read_profile(db, user_id).at(now())))


def _memory(row: Any) -> Memory:
    return Memory(
        id=row.name,
        text=row.text,
        type=rows.memory_type(row),
        pinned=row.pinned,
        said_at=rows.said_at(row),
        ends_at=rows.in_utc(row.ends_at),
        outdated=row.outdated,
        sources=[Source(**source) for source in row.sources or []],
        withdrawn_by=rows.hiding_message(row) if row.is_hidden else None,
        agent=row.agent,
        metadata=row.metadata or {},
    )
