"""Inserts claims with their statements. A duplicate adds its statements to the stored claim."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.users import LockedUser
from twotier.models.basics import digest, new_id
from twotier.models.claims import FactClaim, MemoryClaim, Statement

_INSERT = """
    WITH given AS (
        SELECT *, decode(hex, 'hex') AS digest FROM json_to_recordset(%(given)s::json) AS g (
            n integer, hex text, name text, topic text, text text, wording_of text,
            is_instruction boolean, pinned boolean, said_at timestamptz,
            utc_offset smallint, seq bigint, ends_at timestamptz,
            session_name text, message_name text, items text[], carried text[],
            hidden_at timestamptz, hidden_seq bigint, hidden_session text, hidden_message text,
            agent text, metadata jsonb, author text
        )
    ), claim AS (
        INSERT INTO twotier.claims AS c (
            user_id, kind, name, topic, text, wording_of, digest, said_at, utc_offset, seq,
            items, carried, hidden_at, hidden_seq, hidden_session, hidden_message,
            is_instruction, pinned, decided, agent
        )
        SELECT %(user_id)s, %(kind)s,
            name, topic, text, wording_of, digest, said_at, utc_offset, seq,
            items, coalesce(carried, '{}'),
            hidden_at, hidden_seq, hidden_session, hidden_message,
            digest IN (SELECT digest FROM given WHERE is_instruction),
            digest IN (SELECT digest FROM given WHERE pinned), -1, agent
        FROM (SELECT DISTINCT ON (digest) * FROM given ORDER BY digest, n) first ORDER BY n
        ON CONFLICT (user_id, kind, digest) DO UPDATE SET
            -- An old wording that is said again is a memory in its own right.
            wording_of = CASE WHEN excluded.seq <= c.seq OR excluded.wording_of IS NOT NULL
                THEN c.wording_of END,
            is_instruction = c.is_instruction OR excluded.is_instruction,
            pinned = c.pinned OR excluded.pinned,
            -- The same text may be a list or not. The later statement says which.
            items = CASE WHEN c.kind = 'fact' AND excluded.seq > c.seq
                AND excluded.said_at >= c.said_at THEN coalesce(excluded.items, c.items)
                ELSE c.items END,
            carried = CASE WHEN excluded.items IS NULL THEN c.carried ELSE ARRAY(
                SELECT item FROM unnest(c.carried) item
                WHERE lower(item) IN (SELECT lower(unnest(excluded.carried)))
            ) END,
            (hidden_at, hidden_seq, hidden_session, hidden_message) = (
                SELECT * FROM (VALUES
                    (c.hidden_at, c.hidden_seq, c.hidden_session, c.hidden_message),
                    (excluded.hidden_at, excluded.hidden_seq,
                        excluded.hidden_session, excluded.hidden_message)
                ) request ORDER BY 1 DESC NULLS LAST, 2 DESC LIMIT 1
            )
        RETURNING id, name, digest, text, said_at, utc_offset, xmax = 0 AS is_new
    ), statement AS (
        INSERT INTO twotier.statements AS s (
            claim_id, user_id, said_at, seq, ends_at, utc_offset, session_name, message_name,
            metadata, author
        )
        SELECT DISTINCT ON (c.id, session_name, message_name) c.id, %(user_id)s,
            g.said_at, g.seq, g.ends_at, g.utc_offset, session_name, message_name, metadata, author
        FROM given g JOIN claim c USING (digest)
        ORDER BY c.id, session_name, message_name, g.said_at DESC, g.seq DESC
        ON CONFLICT (claim_id, session_name, message_name) DO UPDATE SET
            said_at = excluded.said_at, seq = excluded.seq,
            ends_at = excluded.ends_at, utc_offset = excluded.utc_offset,
            metadata = CASE WHEN NOT coalesce(s.metadata, '{}') @> excluded.metadata
                THEN excluded.metadata ELSE s.metadata END
        WHERE (excluded.said_at, excluded.seq) >= (s.said_at, s.seq)
    )
    SELECT * FROM claim
"""


def insert_claims(
    user: LockedUser, kind: str, claims: Sequence[FactClaim | MemoryClaim]
) -> list[Any]:
    """Gives the row of each. Follow with `update_current`."""
    if not claims:
        return []
    statements = [row for claim in claims for row in _statement_columns(claim)]
    found = user.db.execute(
        _INSERT,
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
            "session_name": _session_name(statement),
            "message_name": statement.source.message_id if statement.source else "",
            "metadata": statement.metadata or None,
            "author": statement.author,
        }


def _session_name(statement: Statement) -> str:
    """Direct writes that differ in metadata or author are told apart by a name no session has."""
    if statement.source:
        return statement.source.session_id
    if not (statement.metadata or statement.author):
        return ""
    metadata = json.dumps(statement.metadata or {}, sort_keys=True)
    return "/" + digest(metadata, statement.author or "").hex()


def _claim_columns(claim: FactClaim | MemoryClaim) -> dict[str, Any]:
    shared = rows.hidden_columns(claim.hidden_by)
    if isinstance(claim, FactClaim):
        items = None if claim.lacks_items else claim.items or ()
        value = {"text": claim.value, "items": items, "carried": claim.carried}
        return {"name": new_id(), "topic": claim.key, **value, **shared}
    name = claim.id or new_id()
    return {
        **shared,
        "items": None if claim.lacks_items else (),  # they are set when it is linked to its fact
        "name": name,
        "topic": claim.topic or name,
        "text": claim.text,
        "wording_of": claim.wording_of,
        "is_instruction": claim.is_instruction,
        "pinned": claim.pinned,
        "agent": claim.agent,
    }
