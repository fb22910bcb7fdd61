"""Reads a user out as records."""

from collections.abc import Callable
from typing import Any, Literal

from twotier.adapters.postgres import paging, rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.waiting_checks import CHECKS, check_record
from twotier.adapters.postgres.scopes import (
    by_author,
    is_selected_memory,
    matches,
    of_agent,
    selection_values,
)
from twotier.adapters.postgres.transcript.sessions import WindowRules
from twotier.adapters.postgres.users import USER_ID
from twotier.models.basics import PAGE_BYTES, Page, UserKey, now
from twotier.models.scopes import Selection
from twotier.models.transfer import FactRecord, MemoryRecord, Record, SessionRecord

Section = Literal["sessions", "messages", "facts", "memories", "checks"]

_TIMEOUT_SECONDS = 15
# With the longest text, a record whose statements are within both of these still fits a page.
RECORD_STATEMENTS = 1_000
_STATEMENTS_BYTES = PAGE_BYTES // 3

_SESSIONS = f"""
    SELECT id, 0 AS place, name, started_at, active_at, summary, summary_seq,
        coalesce(own_title, title) AS title, own_title IS NOT NULL AS title_is_set,
        digest, digest_seq, agent, metadata,
        CASE WHEN active_at > %(expired)s THEN state END AS state,
        400 + octet_length(concat(to_json(summary), state, to_json(title), to_json(digest)))
            + octet_length(concat(name, to_json(own_title), agent, metadata)) AS size_bytes
    FROM twotier.sessions s
    WHERE user_id = {USER_ID} AND id > %(id)s AND NOT incognito AND {of_agent("s")} AND (
        {matches("s")}
        OR EXISTS (SELECT FROM twotier.messages m WHERE session_id = s.id AND {matches("s", "m")})
        OR EXISTS (SELECT FROM twotier.archived a WHERE session_id = s.id AND {matches("s", "a")})
    ) AND (%(author)s::text IS NULL
        OR EXISTS (SELECT FROM twotier.messages WHERE session_id = s.id AND author = %(author)s)
        OR EXISTS (SELECT FROM twotier.archived WHERE session_id = s.id AND author = %(author)s)
    )
"""
_MESSAGES = f"""
    SELECT m.id, m.session_id AS place, s.name AS session_name,
        m.size_bytes + 300 + octet_length(concat(m.metadata, m.author)) AS size_bytes,
        m.name, role, speaker, text, parts, said_at, utc_offset, seq, extraction, muted,
        m.metadata, m.author
    FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
    WHERE s.user_id = {USER_ID} AND s.id >= %(place)s AND (s.id, m.id) > (%(place)s, %(id)s)
        AND NOT m.incognito AND {of_agent("s")} AND {matches("s", "m")} AND {by_author("m")}
"""
_STATEMENT = "said_at, utc_offset, seq, ends_at, session_name, message_name, metadata, author"
_AS_JSON = "json_agg(s ORDER BY said_at, seq, session_name, message_name)"
_BYTES = "200 + octet_length(concat(to_json(session_name), to_json(message_name), metadata))"
# A claim with more statements than a record takes counts as a full page, so it stands alone.
_CLAIMS = f"""
    SELECT c.id, 0 AS place, c.name, c.topic, c.text, c.wording_of, c.is_instruction, c.pinned,
        c.items, c.carried, c.hidden_at, c.hidden_seq, c.hidden_session, c.hidden_message,
        c.agent, t.*, f.topic AS fact_key, f.text AS fact_value,
        600 + 2 * octet_length(t.statements::text) + 400 * (c.hidden_at IS NOT NULL)::integer
            + octet_length(concat(to_json(c.text), to_json(f.text), to_json(c.items || c.carried)))
            + {PAGE_BYTES} * t.is_split::integer AS size_bytes
    FROM twotier.claims c LEFT JOIN twotier.claims f ON f.id = c.fact_id, LATERAL (
        SELECT {_AS_JSON} AS statements,
            count(*) > {RECORD_STATEMENTS} OR sum({_BYTES}) > {_STATEMENTS_BYTES} AS is_split
        FROM (
            SELECT {_STATEMENT} FROM twotier.statements
            WHERE claim_id = c.id AND {by_author("statements")} LIMIT {RECORD_STATEMENTS + 1}
        ) s
    ) t
    WHERE c.user_id = {USER_ID} AND t.statements IS NOT NULL
"""
# In the order of a hash of their names. That fits a cursor, and no write moves a statement in it.
_PART = f"""
    SELECT {_AS_JSON} FILTER (WHERE fits) AS statements, min(place) FILTER (WHERE NOT fits) AS rest
    FROM (
        SELECT {_STATEMENT}, place, count(*) OVER so_far <= {RECORD_STATEMENTS}
            AND sum({_BYTES}) OVER so_far <= {_STATEMENTS_BYTES} AS fits
        FROM twotier.statements,
            abs(hashtextextended(session_name || '/' || message_name, 0) / 16) AS place
        WHERE claim_id = %(id)s AND place >= %(place)s AND {by_author("statements")}
        WINDOW so_far AS (ORDER BY place)
        ORDER BY place LIMIT {RECORD_STATEMENTS + 1}
    ) s
"""


def _session(row: Any) -> Record:
    times = {"started_at": rows.in_utc(row.started_at), "active_at": rows.in_utc(row.active_at)}
    notes = {"summary": row.summary, "summary_seq": row.summary_seq, "state": row.state}
    notes |= {"title": row.title, "title_is_set": row.title_is_set}
    digest = {"digest": row.digest, "digest_seq": row.digest_seq}
    scope = {"agent": row.agent, "metadata": row.metadata}
    return SessionRecord.model_validate({"id": row.name, **times, **notes, **digest, **scope})


def _claim(row: Any) -> dict[str, Any]:
    """What facts and memories have in common."""
    asked = rows.hidden_by(row)
    return {
        "items": row.items,
        "hidden_by": asked and {"said_at": asked.said_at, "seq": asked.seq, "source": asked.source},
        "statements": [rows.statement_record(found) for found in row.statements],
    }


def _fact(row: Any) -> Record:
    return FactRecord(key=row.topic, value=row.text, carried=row.carried or None, **_claim(row))


def _memory(row: Any) -> Record:
    return MemoryRecord(
        id=row.name,
        text=row.text,
        memory_type=rows.memory_type(row),
        pinned=row.pinned,
        topic=row.topic,
        restates=row.fact_key and {"key": row.fact_key, "value": row.fact_value},
        wording_of=row.wording_of,
        agent=row.agent,
        **_claim(row),
    )


_SECTIONS: dict[Section, tuple[str, str, Callable[[Any], Record]]] = {
    "sessions": (_SESSIONS, "ASC", _session),
    "messages": (_MESSAGES, "ASC", lambda row: rows.message_record(row, row.session_name)),
    # Newest first, so that half an import never holds more facts than the whole.
    "facts": (f"{_CLAIMS} AND c.kind = 'fact' AND c.id < %(id)s", "DESC", _fact),
    "memories": (
        f"{_CLAIMS} AND c.kind = 'memory' AND c.id > %(id)s AND {is_selected_memory('c')}",
        "ASC",
        _memory,
    ),
    "checks": (f"{CHECKS} AND {of_agent('k')}", "ASC", check_record),
}


class PostgresExports:
    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def section(
        self, user: UserKey, selection: Selection, section: Section, limit: int, cursor: str | None
    ) -> Page[Record]:
        query, direction, to_record = _SECTIONS[section]
        start = paging.FIRST if direction == "ASC" else paging.LAST
        place, row = paging.position(cursor, start)
        # Among claims, a cursor with a place points into the claim that it names.
        is_claims = section in ("facts", "memories")
        unfinished = row if is_claims and cursor and place else None
        if unfinished:
            row += -1 if direction == "ASC" else 1
        expired = now() - self._rules.ttl
        values = {"user": user, "limit": limit, "place": place, "id": row, "expired": expired}
        values |= selection_values(selection)

        def read(db: Connection) -> Page[Record]:
            found = db.execute(paging.paged(query, direction), values).fetchall()
            if is_claims and found and found[0].is_split:
                rest = {"place": place if found[0].id == unfinished else 0}
                return _part(db, found[0], values | rest, to_record)
            return paging.page(found, to_record)

        return self._database.run(read, _TIMEOUT_SECONDS)


def _part(
    db: Connection, claim: Any, values: dict[str, Any], to_record: Callable[[Any], Record]
) -> Page[Record]:
    """The claim with some of its statements. An import adds up the records of one claim."""
    [part] = db.execute(_PART, values | {"id": claim.id})
    records = [to_record(claim._replace(statements=part.statements))] if part.statements else []
    has_next = part.rest or claim.has_next
    return Page(records, paging.cursor_at(part.rest or 0, claim.id) if has_next else None)
