"""Reads and writes claims. `core.memory` decides which ones are current."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.search import index
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import said_since_deleted
from twotier.core.memory.current import current_values, decide_current
from twotier.core.memory.first_release import with_items
from twotier.core.memory.keys import stored_key
from twotier.models.basics import new_id, now
from twotier.models.claims import AnyClaim, FactClaim, Items, MemoryClaim, StoredClaim
from twotier.models.memories import Profile

# Where the first release left no items, they are worked out from how a claim was stated.
_COLUMNS = """c.*, CASE WHEN c.items IS NULL AND (c.kind = 'fact' OR c.fact_id IS NOT NULL) THEN (
    SELECT ARRAY[min(seq), count(*) FILTER (WHERE message_name = '')]
    FROM twotier.statements WHERE claim_id = c.id
) END AS origin"""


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


def read_values(db: Connection, user_id: int, key: str | None = None) -> list[StoredClaim]:
    """Every value that a key has had, or that any has, newest first."""
    query = f"""
        SELECT {_COLUMNS} FROM twotier.claims c
        WHERE user_id = %s AND kind = 'fact' AND topic = coalesce(%s, topic)
        ORDER BY said_at DESC, seq DESC, id DESC
    """
    return with_items(map(_claim, db.execute(query, [user_id, key])))


def key_in_use(db: Connection, user_id: int, key: str) -> str:
    """The key that a request for `key` reads or deletes."""
    values = read_values(db, user_id)
    return stored_key(key, read_profile(db, user_id).at(now()), {value.topic for value in values})


def read_lists(db: Connection, user_id: int) -> dict[str, Items]:
    """The items of each current fact that is a list."""
    current = current_values(read_values(db, user_id))
    return {key: value.items for key, value in current.items() if value.items}


def read_claims(user: LockedUser, condition: str, values: Sequence[Any]) -> list[StoredClaim]:
    query = f"SELECT {_COLUMNS} FROM twotier.claims c WHERE user_id = %s AND {condition}"
    return [_claim(row) for row in user.db.execute(query, [user.id, *values])]


def read_topics(user: LockedUser, topics: Iterable[str]) -> list[StoredClaim]:
    """Also those of the memories that restate their facts, and of the facts that these restate."""
    # OFFSET 0 keeps each step an index lookup, whatever the planner believes of this user's size.
    claims_in_t = """LATERAL (
        SELECT * FROM twotier.claims WHERE user_id = %(user_id)s AND topic = t.topic OFFSET 0
    ) c"""
    query = f"""
        WITH given AS (SELECT unnest(%(topics)s::text[]) AS topic), with_memories AS (
            TABLE given UNION
            SELECT unnest(ARRAY(SELECT topic FROM twotier.claims WHERE fact_id = c.id))
            FROM given t, {claims_in_t} WHERE c.kind = 'fact'
        ), with_facts AS (
            TABLE with_memories UNION
            SELECT (SELECT topic FROM twotier.claims WHERE id = c.fact_id)
            FROM with_memories t, {claims_in_t} WHERE c.fact_id IS NOT NULL
        )
        SELECT {_COLUMNS} FROM with_facts t, {claims_in_t}
    """
    values: dict[str, Any] = {"user_id": user.id, "topics": list(set(topics))}
    return with_items(map(_claim, user.db.execute(query, values))) if values["topics"] else []


def read_topics_of(user: LockedUser, claim_rows: Iterable[int], *keys: str) -> list[StoredClaim]:
    """With every memory of the facts that they are linked to, which a removal must see."""
    claims = read_claims(user, "id = ANY(%s)", [list(claim_rows)])
    linked = read_topics(user, [claim.topic for claim in claims if claim.kind == "memory"])
    return read_topics(user, [*keys, *(claim.topic for claim in (*claims, *linked))])


def _claim(row: Any) -> StoredClaim:
    said = (row.kind, row.topic, row.text, row.digest, (rows.said_at(row), row.seq), row.ends_at)
    links = (row.name, row.wording_of, row.fact_id, row.replaced_by)
    flags = (row.is_instruction, row.pinned)
    items = (tuple(row.items) if row.items else None, tuple(row.carried))
    origin = (True, row.origin[0], bool(row.origin[1])) if row.origin else (False, None, False)
    return StoredClaim(row.id, *said, *links, *flags, *items, rows.hidden_by(row), *origin)


def store_items(user: LockedUser, claims: Collection[StoredClaim]) -> None:
    """The first release's items are worked out from earlier values. This keeps them as they are."""
    found = [
        {"id": claim.row, "items": claim.items or (), "carried": claim.carried}
        for claim in claims
        if claim.lacks_items
    ]
    if found:
        user.db.execute(
            """
            UPDATE twotier.claims c SET items = n.items, carried = n.carried
            FROM json_to_recordset(%s::json) AS n (id bigint, items text[], carried text[])
            WHERE c.id = n.id
            """,
            [json.dumps(found)],
        )


def still_wanted(user: LockedUser, claims: list[AnyClaim]) -> list[AnyClaim]:
    digests = {user.subject("claim", claim.digest.hex()): claim.digest for claim in claims}
    deleted = user.tombstones(digests) if claims else {}
    return said_since_deleted(claims, {digests[subject]: v for (subject, _), v in deleted.items()})


def store_claims(
    user: LockedUser, facts: Sequence[FactClaim] = (), memories: Sequence[MemoryClaim] = ()
) -> list[Any]:
    """Gives the row of each fact and then of each memory, an existing one for a duplicate."""
    if digests := [fact.digest for fact in facts if not fact.lacks_items]:
        known = read_claims(user, "kind = 'fact' AND digest = ANY(%s)", [digests])
        store_items(user, read_topics(user, [claim.topic for claim in known if claim.lacks_items]))
    stored = insert_claims(user, "fact", facts) + insert_claims(user, "memory", memories)
    new = {row.id: row for row in stored[len(facts) :] if row.is_new}.values()
    documents = [index.Document(row.id, row.text, None, rows.said_at(row), None) for row in new]
    index.add_memories(user.db, user.id, documents)
    update_current(user, [row.id for row in stored], new_memories=memories)
    return stored


def insert_claims(
    user: LockedUser, kind: str, claims: Sequence[FactClaim | MemoryClaim]
) -> list[Any]:
    if not claims:
        return []
    statements = [row for claim in claims for row in _statement_columns(claim)]
    found = user.db.execute(
        """
        WITH given AS (
            SELECT *, decode(hex, 'hex') AS digest FROM json_to_recordset(%(given)s::json) AS g (
                n integer, hex text, name text, topic text, text text, wording_of text,
                is_instruction boolean, pinned boolean, said_at timestamptz,
                utc_offset smallint, seq bigint, ends_at timestamptz,
                session_name text, message_name text, items text[], carried text[],
                hidden_at timestamptz, hidden_seq bigint, hidden_session text, hidden_message text
            )
        ), claim AS (
            INSERT INTO twotier.claims AS c (
                user_id, kind, name, topic, text, wording_of, digest, said_at, utc_offset, seq,
                items, carried, hidden_at, hidden_seq, hidden_session, hidden_message,
                is_instruction, pinned, decided
            )
            SELECT %(user_id)s, %(kind)s,
                name, topic, text, wording_of, digest, said_at, utc_offset, seq,
                items, coalesce(carried, '{}'),
                hidden_at, hidden_seq, hidden_session, hidden_message,
                digest IN (SELECT digest FROM given WHERE is_instruction),
                digest IN (SELECT digest FROM given WHERE pinned), -1
            FROM (SELECT DISTINCT ON (digest) * FROM given ORDER BY digest, n) first ORDER BY n
            ON CONFLICT (user_id, kind, digest) DO UPDATE SET
                -- An old wording that is said again is a memory in its own right.
                wording_of = CASE WHEN excluded.seq <= c.seq THEN c.wording_of END,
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
    }


def update_current(
    user: LockedUser,
    touched_rows: list[int],
    other_topics: Iterable[str] = (),
    new_memories: Sequence[MemoryClaim] = (),
) -> None:
    """Dates the touched claims by their newest statement, and has their topics decided again."""
    touched = user.db.execute(
        """
        WITH dated AS (
            UPDATE twotier.claims c SET (said_at, utc_offset, seq, ends_at) = (
                SELECT said_at, utc_offset, seq, ends_at FROM twotier.statements
                WHERE claim_id = c.id ORDER BY said_at DESC, seq DESC LIMIT 1
            ) WHERE id = ANY(%s) RETURNING topic
        )
        TABLE dated UNION SELECT topic FROM twotier.claims WHERE id = ANY(%s)
        UNION SELECT topic FROM twotier.claims WHERE user_id = %s
            AND decided <> coalesce(replaced_by, -1) AND (kind = 'fact' OR fact_id IS NOT NULL)
        """,
        [touched_rows, [memory.replaces for memory in new_memories if memory.replaces], user.id],
    )
    keys = [memory.restates.key for memory in new_memories if memory.restates]
    before = read_topics(user, [*(row.topic for row in touched), *other_topics, *keys])
    if not before:
        return
    after = decide_current(before, new_memories)
    changed = [
        {name: getattr(new, name) for name in ("row", "topic", "fact_row", "replaced_by", "pinned")}
        | {"items": None if new.items == old.items else new.items or ()}
        for old, new in zip(before, after, strict=True)
        if new != old
    ]
    user.db.execute(
        """
        WITH changed AS (
            UPDATE twotier.claims c SET topic = n.topic, fact_id = n.fact_row, pinned = n.pinned,
                replaced_by = n.replaced_by, decided = coalesce(n.replaced_by, -1),
                items = coalesce(n.items, c.items)
            FROM json_to_recordset(%s::json) AS n (
                "row" bigint, topic text, fact_row bigint, replaced_by bigint, pinned boolean,
                items text[]
            ) WHERE c.id = n.row RETURNING c.id
        )
        UPDATE twotier.claims SET decided = coalesce(replaced_by, -1)
        WHERE user_id = %s AND id NOT IN (TABLE changed)
            AND decided <> coalesce(replaced_by, -1) AND (kind = 'fact' OR fact_id IS NOT NULL)
        """,
        [json.dumps(changed), user.id],
    )
