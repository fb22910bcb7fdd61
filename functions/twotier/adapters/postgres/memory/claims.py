"""Writes claims, and works out from their statements which ones are current."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.search import index
from twotier.adapters.postgres.users import LockedUser
from twotier.models.basics import new_id
from twotier.models.claims import FactClaim, MemoryClaim
from twotier.models.memories import Profile


def read_profile(db: Connection, user_id: int) -> Profile:
    found = db.execute(
        """
        SELECT u.facts_version, f.* FROM twotier.users u LEFT JOIN LATERAL (
            SELECT DISTINCT ON (topic) topic, text, ends_at FROM twotier.claims
            WHERE user_id = u.id AND kind = 'fact' AND replaced_by IS NULL
            ORDER BY topic, said_at DESC, seq DESC, id DESC
        ) f ON f.text IS NOT NULL
        WHERE u.id = %s
        """,
        [user_id],
    ).fetchall()
    facts = [row for row in found if row.text is not None]
    return Profile(
        version=found[0].facts_version,
        values={row.topic: row.text for row in facts},
        ends_at={row.topic: row.ends_at for row in facts if row.ends_at},
    )


def state_facts(user: LockedUser, facts: Sequence[FactClaim]) -> list[Any]:
    """Gives each claim's row. Follow with `update_current`."""
    return _state(user, "fact", facts)


def state_memories(user: LockedUser, memories: Sequence[MemoryClaim]) -> list[Any]:
    """Gives each claim's row, an existing one for a duplicate. Follow with `update_current`."""
    stated = _state(user, "memory", memories)
    new = {row.id: row for row in stated if row.is_new}.values()
    documents = [index.Document(row.id, row.text, None, rows.said_at(row), None) for row in new]
    if documents:
        index.add_memories(user.db, user.id, documents)
    by_text = {memory.text: row.id for memory, row in zip(memories, stated, strict=True)}
    for memory, row in zip(memories, stated, strict=True):
        for rival_row in filter(None, [memory.replaces, by_text.get(memory.replaces_text or "")]):
            join_topic(user, row.id, rival_row)
        if memory.restates is not None:
            user.db.execute(
                """
                UPDATE twotier.claims m SET fact_id = f.id FROM twotier.claims f
                WHERE m.id = %s AND f.user_id = m.user_id AND f.kind = 'fact' AND f.digest = %s
                """,
                [row.id, memory.restates.digest],
            )
    return stated


def join_topic(user: LockedUser, memory_row: int, rival_row: int) -> None:
    """Has two memories, and their histories, compete from now on."""
    user.db.execute(
        """
        UPDATE twotier.claims c SET topic = rival.topic
        FROM twotier.claims own, twotier.claims rival
        WHERE own.id = %s AND rival.id = %s
            AND c.user_id = %s AND c.kind = 'memory' AND c.topic = own.topic
        """,
        [memory_row, rival_row, user.id],
    )


def _state(user: LockedUser, kind: str, claims: Sequence[FactClaim | MemoryClaim]) -> list[Any]:
    if not claims:
        return []
    statements = [row for claim in claims for row in _statement_columns(claim)]
    found = user.db.execute(
        """
        WITH given AS (
            SELECT *, decode(hex, 'hex') AS digest FROM json_to_recordset(%(given)s::json) AS g (
                n integer, hex text, name text, topic text, text text, wording_of text,
                said_at timestamptz,
                utc_offset smallint, seq bigint, ends_at timestamptz,
                session_name text, message_name text
            )
        ), claim AS (
            INSERT INTO twotier.claims AS c
                (user_id, kind, name, topic, text, wording_of, digest, said_at, utc_offset, seq)
            SELECT %(user_id)s, %(kind)s,
                name, topic, text, wording_of, digest, said_at, utc_offset, seq
            FROM (SELECT DISTINCT ON (digest) * FROM given ORDER BY digest, n) first ORDER BY n
            ON CONFLICT (user_id, kind, digest) DO UPDATE
                -- An old wording that is said again is a memory in its own right.
                SET wording_of = CASE WHEN excluded.seq <= c.seq THEN c.wording_of END
            RETURNING id, name, digest, text, said_at, utc_offset, xmax = 0 AS is_new
        ), statement AS (
            INSERT INTO twotier.statements AS s
                (claim_id, user_id, said_at, seq, ends_at, utc_offset, session_name, message_name)
            SELECT DISTINCT ON (c.id, session_name, message_name) c.id, %(user_id)s,
                g.said_at, g.seq, g.ends_at, g.utc_offset, session_name, message_name
            FROM given g JOIN claim c USING (digest)
            ORDER BY c.id, session_name, message_name, g.said_at DESC, g.seq DESC
            ON CONFLICT (claim_id, session_name, message_name) DO UPDATE SET
                said_at = excluded.said_at, seq = excluded.seq,
                ends_at = excluded.ends_at, utc_offset = excluded.utc_offset
            WHERE (excluded.said_at, excluded.seq) >= (s.said_at, s.seq)
        )
        SELECT * FROM claim
        """,
        {
            "user_id": user.id,
            "kind": kind,
            "given": json.dumps([{"n": n, **s} for n, s in enumerate(statements)], default=str),
        },
    )
    by_digest = {row.digest: row for row in found}
    return [by_digest[claim.digest] for claim in claims]


def _statement_columns(claim: FactClaim | MemoryClaim) -> Iterable[dict[str, Any]]:
    hex_digest = claim.digest.hex()
    for n, statement in enumerate(claim.statements):
        yield {
            **({} if n else _claim_columns(claim)),  # the claim is made from its first statement
            "hex": hex_digest,
            "said_at": rows.in_utc(statement.said_at),
            "utc_offset": rows.offset_minutes(statement.said_at),
            "seq": statement.seq,
            "ends_at": rows.in_utc(statement.ends_at),
            "session_name": statement.source.session_id if statement.source else "",
            "message_name": statement.source.message_id if statement.source else "",
        }


def _claim_columns(claim: FactClaim | MemoryClaim) -> dict[str, Any]:
    if isinstance(claim, FactClaim):
        return {"name": new_id(), "topic": claim.key, "text": claim.value}
    name = claim.id or new_id()
    topic = claim.topic or name
    return {"name": name, "topic": topic, "text": claim.text, "wording_of": claim.wording_of}


def update_current(user: LockedUser, touched_rows: Iterable[int]) -> None:
    """Dates the touched claims by their newest statement, and has the newest of each topic win."""
    user.db.execute(
        """
        UPDATE twotier.claims c
        SET said_at = s.said_at, utc_offset = s.utc_offset, seq = s.seq, ends_at = s.ends_at
        FROM (
            SELECT DISTINCT ON (claim_id) * FROM twotier.statements WHERE claim_id = ANY(%s)
            ORDER BY claim_id, said_at DESC, seq DESC
        ) s WHERE c.id = s.claim_id
        """,
        [list(touched_rows)],
    )
    user.db.execute(_CHOOSE_WINNERS, [user.id])


_CHOOSE_WINNERS = """
    WITH ranked AS (
        SELECT id, kind, fact_id, said_at, seq, replaced_by AS before,
            CASE WHEN fact_id IS NOT NULL THEN lower(text) END AS restated,
            CASE WHEN kind = 'fact' THEN regexp_split_to_array(lower(text), ', *') END AS items,
            first_value(id) OVER newest_first AS winner
        FROM twotier.claims WHERE user_id = %s
        WINDOW newest_first AS (PARTITION BY kind, topic ORDER BY said_at DESC, seq DESC, id DESC)
    ), facts AS MATERIALIZED (
        -- "nuts, shellfish" adds to "nuts": it is shown instead, but contradicts nothing.
        SELECT f.id, f.items, w.items AS items_now, w.said_at, w.seq,
            CASE WHEN f.id = w.id OR w.items @> f.items THEN NULL ELSE w.id END AS replaced_by
        FROM ranked f JOIN ranked w ON w.id = f.winner AND w.kind = 'fact' WHERE f.kind = 'fact'
    ), verdicts AS (
        SELECT c.id, c.before, CASE
            WHEN c.kind = 'fact' THEN f.replaced_by
            WHEN c.id <> c.winner THEN c.winner
            -- One about shellfish outlives "nuts, shellfish", for as long as shellfish is listed.
            WHEN f.replaced_by IS NOT NULL AND (
                SELECT bool_and(item = ANY(f.items_now)) FROM unnest(f.items) item
                WHERE strpos(c.restated, item) > 0
            ) THEN NULL
            -- A memory goes with the fact that it restates, unless it was said again since.
            WHEN (f.said_at, f.seq) >= (c.said_at, c.seq) THEN f.replaced_by
        END AS replaced_by
        FROM ranked c LEFT JOIN facts f ON f.id = coalesce(c.fact_id, c.id)
    )
    UPDATE twotier.claims c SET replaced_by = v.replaced_by FROM verdicts v
    WHERE c.id = v.id AND v.before IS DISTINCT FROM v.replaced_by
"""
