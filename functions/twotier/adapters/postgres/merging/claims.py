"""Puts a guest's facts and memories among the user's, where the newest statement wins."""

from collections.abc import Iterable

from twotier.adapters.postgres.memory.claims import (
    read_profile,
    read_topics,
    store_items,
    update_current,
)
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.keys import stored_key
from twotier.models.claims import FactClaim

TWINS = """
    twotier.claims own JOIN twotier.claims other USING (kind, digest)
    WHERE own.user_id = %(own)s AND other.user_id = %(other)s
"""
"""The claims that two users have both made."""

_PAIRS = "unnest(%(gone)s::bigint[], %(kept)s::bigint[]) AS pair (gone, kept)"
_IS_NEWER = "(g.said_at, g.seq) > (c.said_at, c.seq)"

# By the rules that `inserts` has for any duplicate.
_JOIN_TWINS = (
    f"""
    INSERT INTO twotier.statements AS s
    SELECT moved.* FROM {_PAIRS} JOIN twotier.statements t ON t.claim_id = gone,
        jsonb_populate_record(t, jsonb_build_object('claim_id', kept, 'user_id', %(user)s)) moved
    ON CONFLICT (claim_id, session_name, message_name) DO UPDATE SET
        said_at = excluded.said_at, seq = excluded.seq,
        ends_at = excluded.ends_at, utc_offset = excluded.utc_offset
    WHERE (excluded.said_at, excluded.seq) > (s.said_at, s.seq)
    """,
    f"""
    UPDATE twotier.claims c SET
        is_instruction = c.is_instruction OR g.is_instruction,
        pinned = c.pinned OR g.pinned,
        wording_of = CASE WHEN {_IS_NEWER} THEN g.wording_of ELSE coalesce(c.wording_of, (
            SELECT name FROM twotier.claims
            WHERE (user_id, name) = (g.user_id, g.wording_of) AND said_at >= c.said_at
        )) END,
        fact_id = coalesce(c.fact_id, g.fact_id),
        items = CASE WHEN c.kind = 'fact' AND {_IS_NEWER} OR c.fact_id IS NULL AND g.fact_id > 0
            THEN coalesce(g.items, c.items) ELSE c.items END,
        carried = ARRAY(
            SELECT item FROM unnest(c.carried) item
            WHERE lower(item) IN (SELECT lower(unnest(g.carried)))
        ),
        (hidden_at, hidden_seq, hidden_session, hidden_message) = (
            SELECT * FROM (VALUES
                (c.hidden_at, c.hidden_seq, c.hidden_session, c.hidden_message),
                (g.hidden_at, g.hidden_seq, g.hidden_session, g.hidden_message)
            ) request ORDER BY 1 DESC NULLS LAST, 2 DESC LIMIT 1
        )
    FROM {_PAIRS} JOIN twotier.claims g ON g.id = gone WHERE c.id = kept
    """,
    f"UPDATE twotier.claims SET fact_id = kept FROM {_PAIRS} WHERE fact_id = gone",
    f"UPDATE twotier.checks SET claim_id = kept FROM {_PAIRS} WHERE claim_id = gone",
    f"UPDATE twotier.checks SET wording_id = kept FROM {_PAIRS} WHERE wording_id = gone",
    f"""
    UPDATE twotier.claims c SET wording_of = nullif(k.name, c.name)
    FROM {_PAIRS} JOIN twotier.claims g ON g.id = gone JOIN twotier.claims k ON k.id = kept
    WHERE c.user_id IN (%(guest)s, %(user)s) AND c.wording_of = g.name
    """,
    "DELETE FROM twotier.claims WHERE id = ANY(%(gone)s::bigint[])",
)

# Two imports of one export give two users the same ids.
_FREE_NAMES = """
    WITH taken AS MATERIALIZED (
        SELECT name AS old, replace(gen_random_uuid()::text, '-', '') AS new
        FROM twotier.claims g JOIN twotier.claims u USING (name)
        WHERE g.user_id = %(guest)s AND u.user_id = %(user)s AND g.digest <> u.digest
    )
    UPDATE twotier.claims c SET
        name = coalesce((SELECT new FROM taken WHERE old = c.name), name),
        wording_of = coalesce((SELECT new FROM taken WHERE old = c.wording_of), wording_of)
    WHERE EXISTS (TABLE taken) AND user_id = %(guest)s
        AND (name IN (SELECT old FROM taken) OR wording_of IN (SELECT old FROM taken))
"""
_JOIN_TOPICS = """
    UPDATE twotier.claims SET topic = new
    FROM unnest(%(old)s::text[], %(new)s::text[]) AS joined (old, new)
    WHERE user_id IN (%(guest)s, %(user)s) AND kind = 'memory' AND topic = old
"""
_TOPICS = "SELECT topic FROM twotier.claims WHERE user_id = %s"


def fact_keys(user: LockedUser) -> set[str]:
    query = "SELECT DISTINCT topic FROM twotier.claims WHERE user_id = %s AND kind = 'fact'"
    return {row.topic for row in user.db.execute(query, [user.id])}


def respell_keys(guest: LockedUser, user: LockedUser) -> None:
    """The guest's `Diet` becomes `diet`, if the user has that."""
    db, own = user.db, fact_keys(guest)
    known = (read_profile(db, user.id).values, fact_keys(user))
    for old in sorted(own):
        if (new := stored_key(old, *known)) in own:
            continue
        own.add(new)
        values = db.execute(
            "SELECT id, text FROM twotier.claims WHERE (user_id, kind, topic) = (%s, 'fact', %s)",
            [guest.id, old],
        ).fetchall()
        db.execute(
            """
            WITH memories AS (
                UPDATE twotier.claims SET fact_key = %(key)s WHERE fact_id = ANY(%(rows)s)
            )
            UPDATE twotier.claims c SET topic = %(key)s, digest = n.digest
            FROM unnest(%(rows)s::bigint[], %(digests)s::bytea[]) AS n (id, digest)
            WHERE c.id = n.id
            """,
            {
                "key": new,
                "rows": [value.id for value in values],
                "digests": [FactClaim(new, value.text, []).digest for value in values],
            },
        )


def move_claims(guest: LockedUser, user: LockedUser) -> None:
    """Only the topics that both have are read and decided again."""
    db, ids = user.db, {"guest": guest.id, "user": user.id}
    twins = db.execute(
        f"SELECT own.id AS gone, other.id AS kept, own.topic, other.topic AS theirs FROM {TWINS}",
        {"own": guest.id, "other": user.id},
    ).fetchall()
    if joined := _joined((twin.topic, twin.theirs) for twin in twins):
        db.execute(_JOIN_TOPICS, ids | {"old": list(joined), "new": list(joined.values())})
    both = db.execute(f"{_TOPICS} INTERSECT {_TOPICS}", [guest.id, user.id])
    shared = [row.topic for row in both]
    for owner in (guest, user):  # the first release's lists show only in their own history
        store_items(owner, read_topics(owner, shared))
    db.execute(_FREE_NAMES, ids)
    pairs = {"gone": [twin.gone for twin in twins], "kept": [twin.kept for twin in twins]}
    for statement in _JOIN_TWINS if twins else ():
        db.execute(statement, ids | pairs)
    for table in ("claims", "statements"):
        db.execute(f"UPDATE twotier.{table} SET user_id = %(user)s WHERE user_id = %(guest)s", ids)
    update_current(user, pairs["kept"], shared)


def _joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Topics that have a memory in common become one. Gives the new name of each that changes."""
    parents: dict[str, str] = {}

    def root(topic: str) -> str:
        while topic in parents:
            topic = parents[topic]
        return topic

    for one, other in pairs:
        if root(one) != root(other):
            parents[root(one)] = root(other)
    return {topic: root(topic) for topic in parents}
