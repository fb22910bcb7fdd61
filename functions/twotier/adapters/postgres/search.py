"""Recall, in one statement. docs/recall.md explains the ranking."""

from datetime import datetime, timedelta, timezone
from typing import Any

from twotier.adapters.postgres.database import Database
from twotier.models.basics import UserKey
from twotier.models.recall import Hit, Query, Survey
from twotier.text.terms import words

_SEARCH = """
WITH u AS (SELECT * FROM twotier.users WHERE key = %(user)s),
s AS (SELECT s.* FROM twotier.sessions s, u WHERE user_id = u.id AND name = %(session)s),
q AS MATERIALIZED (SELECT twotier.terms(%(words)s) AS terms, %(vector)s::halfvec AS embedding),
scored AS (
    SELECT DISTINCT ON (p.message_id, p.claim_id) coalesce(m.name, c.name) AS id,
        CASE WHEN m.id IS NULL THEN 'memory' ELSE 'message' END AS kind, m.role, m.speaker AS name,
        substr(coalesce(m.text, c.text), p.start + 1, p.chars) AS text,
        coalesce(1 - (v.embedding <=> q.embedding), 0.2)
            + 0.1 * (SELECT count(*) FROM unnest(q.terms) t WHERE t = ANY (p.terms)) AS score,
        extract(epoch FROM coalesce(m.said_at, c.said_at)) AS said_at,
        coalesce(m.utc_offset, c.utc_offset) AS utc_offset,
        coalesce(c.ends_at <= now(), false) OR EXISTS (
            SELECT FROM twotier.statements st JOIN twotier.claims k ON k.id = st.claim_id
            WHERE (st.user_id, session_name, message_name) = (u.id, ms.name, m.name)
              AND k.text IS NOT NULL AND (k.replaced_by IS NOT NULL OR k.ends_at <= now())
        ) AS outdated,
        CASE WHEN m.id IS NULL THEN ARRAY(
            SELECT json_build_object('session_id', session_name, 'message_id', message_name)
            FROM twotier.statements WHERE claim_id = c.id AND message_name <> '' ORDER BY seq)
        ELSE ARRAY[json_build_object('session_id', ms.name, 'message_id', m.name)] END AS sources
    FROM q, u JOIN twotier.passages p ON p.user_id = u.id
    LEFT JOIN twotier.messages m ON m.id = p.message_id
    LEFT JOIN twotier.sessions ms ON ms.id = m.session_id
    LEFT JOIN twotier.claims c ON c.id = p.claim_id
    LEFT JOIN twotier.vectors v ON v.passage_id = p.id AND v.model = %(model)s
    WHERE c.replaced_by IS NULL
      AND CASE WHEN m.id IS NULL THEN 'memory' ELSE 'message' END = ANY (%(kinds)s::text[])
      AND coalesce(m.said_at, c.said_at) BETWEEN coalesce(%(since)s::timestamptz, '-infinity')
                                             AND coalesce(%(until)s::timestamptz, 'infinity')
      AND NOT EXISTS (SELECT FROM s WHERE s.id = m.session_id AND m.seq >= s.window_seq)
    ORDER BY p.message_id, p.claim_id, score DESC
)
SELECT to_json(ARRAY(SELECT h FROM scored h ORDER BY score DESC LIMIT %(top_k)s)) AS hits,
    to_json(ARRAY(SELECT h FROM (
        SELECT m.name AS id, 'message' AS kind, role, speaker AS name, left(text, 600) AS text,
            0 AS score, extract(epoch FROM said_at) AS said_at, utc_offset, false AS outdated,
            ARRAY[json_build_object('session_id', ms.name, 'message_id', m.name)] AS sources
        FROM u JOIN twotier.messages m ON m.user_id = u.id
        JOIN twotier.sessions ms ON ms.id = m.session_id
        WHERE extraction IN ('pending', 'failed') AND role = 'user'
          AND ms.name IS DISTINCT FROM %(session)s ORDER BY seq DESC LIMIT 10) h)) AS unextracted,
    coalesce((SELECT facts_version FROM u), 0) AS facts_version,
    coalesce((SELECT version FROM s), 0) AS window_version
"""


class PostgresSearch:
    def __init__(
        self,
        database: Database,
        *,
        window_ttl_seconds: int,
        min_similarity: float | None,
        timeout_seconds: float,
    ) -> None:
        self._database = database
        self._timeout_seconds = timeout_seconds

    def search(self, user: UserKey, query: Query) -> list[Hit]:
        return self.survey(user, query, None).hits

    def survey(self, user: UserKey, query: Query, session_id: str | None) -> Survey:
        arguments = {
            "user": user,
            "session": session_id,
            "words": " ".join(words(query.text[:2000])),
            "vector": None if query.vector is None else str([*map(float, query.vector)]),
            "model": query.model,
            "kinds": list(query.kinds),
            "since": query.since,
            "until": query.until,
            "top_k": query.top_k,
        }
        [row] = self._database.run(
            lambda db: db.execute(_SEARCH, arguments).fetchall(), self._timeout_seconds
        )
        return Survey(
            [*map(_hit, row.hits)],
            [*map(_hit, row.unextracted)],
            row.facts_version,
            row.window_version,
        )


def _hit(found: dict[str, Any]) -> Hit:
    zone = timezone(timedelta(minutes=found["utc_offset"]))
    return Hit.model_validate(found | {"said_at": datetime.fromtimestamp(found["said_at"], zone)})
