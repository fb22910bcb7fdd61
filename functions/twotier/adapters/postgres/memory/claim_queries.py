"""SQL that finds the claims of the user whose row is %(user_id)s.

`of_user(...)` and `user_id + 0` each leave the planner one index to use. Migration 0016 says why.
"""

# How far back on a topic a new statement has claims decided again. Older history stays as it is.
_RECENT = 20

# Where the first release left no items, they are worked out from how a claim was stated.
COLUMNS = """c.*, CASE WHEN c.items IS NULL AND (c.kind = 'fact' OR c.fact_id IS NOT NULL) THEN (
    SELECT ARRAY[min(seq), count(*) FILTER (WHERE message_name = '')]
    FROM twotier.statements WHERE claim_id = c.id
) END AS origin"""
NEWEST_FIRST = "ORDER BY said_at DESC, seq DESC, id DESC"
_IS_CURRENT_VALUE = "user_id + 0 = %(user_id)s AND kind = 'fact' AND replaced_by IS NULL"
IS_UNDECIDED = """user_id + 0 = %(user_id)s
    AND decided <> coalesce(replaced_by, -1) AND (kind = 'fact' OR fact_id IS NOT NULL)"""
# A list that only grew leaves its earlier values unreplaced. The newest is the one to show.
CURRENT_VALUES = f"""
    SELECT DISTINCT ON (topic) * FROM twotier.claims WHERE {_IS_CURRENT_VALUE}
    ORDER BY topic, said_at DESC, seq DESC, id DESC
"""


def equals(column: str, value: str) -> str:
    return f"twotier.of_user(user_id, {column}) = twotier.of_user(%(user_id)s, {value})"


def _each(source: str, condition: str, limit: int | None = None) -> str:
    """For each row `t` of `source`, the claims that meet a condition, or the newest of them."""
    # Either ending keeps it an index lookup for each row.
    ending = f"{NEWEST_FIRST} LIMIT {limit}" if limit else "OFFSET 0"
    claims = f"SELECT * FROM twotier.claims WHERE {condition} {ending}"
    return f"SELECT c.* FROM {source} t, LATERAL ({claims}) c"


BY_ROW = _each("unnest(%(rows)s::bigint[])", "id = t AND user_id + 0 = %(user_id)s")
BY_DIGEST = _each(
    "unnest(%(digests)s::text[])", "kind = 'fact' AND " + equals("encode(digest, 'hex')", "t")
)
_ON_TOPIC = equals("topic", "t.topic")
_RESTATES_NOW = f"{equals('fact_key', 't.topic')} AND fact_key IS NOT NULL AND replaced_by IS NULL"

WHOLE_TOPICS = f"""
    WITH given AS (SELECT unnest(%(topics)s::text[]) AS topic), with_memories AS (
        TABLE given UNION
        SELECT unnest(ARRAY(SELECT topic FROM twotier.claims WHERE fact_id = c.id))
        FROM ({_each("given", _ON_TOPIC)}) c WHERE kind = 'fact'
    ), with_facts AS (
        TABLE with_memories UNION SELECT fact_key FROM ({_each("with_memories", _ON_TOPIC)}) c
    )
    {_each("with_facts", _ON_TOPIC)}
"""


def _recent(source: str, kind: str) -> str:
    """Those that were just stated do not count, so the one that was the newest is among them."""
    others = f"{_ON_TOPIC} AND kind = '{kind}' AND id <> ALL(%(rows)s)"
    return _each(f"(SELECT DISTINCT topic FROM {source})", others, _RECENT)


def _live_values(keys: str) -> str:
    current = _each(keys, f"{_IS_CURRENT_VALUE} AND topic = t.topic")
    return f"{_recent(keys, 'fact')} UNION ALL {current}"


# What new statements can change: all that is current on their topics, and the recent history.
# Each claim comes with those that decide it: its topic's newest, and for a memory, its fact's.
RECENT_ON_TOPICS = f"""
    WITH stated AS ({BY_ROW} UNION ALL {BY_DIGEST}), keys AS (
        SELECT unnest(%(keys)s::text[]) AS topic UNION SELECT topic FROM stated WHERE kind = 'fact'
    ), facts AS (
        SELECT * FROM stated WHERE kind = 'fact' UNION ALL {_live_values("keys")}
    ), restating AS (
        SELECT * FROM stated WHERE kind = 'memory'
        UNION ALL {_each("(SELECT DISTINCT id FROM facts)", "fact_id = t.id", _RECENT)}
        UNION ALL {_each("keys", _RESTATES_NOW)}
    ), memories AS (
        TABLE restating UNION ALL {_recent("restating", "memory")}
    ), other_keys AS (SELECT fact_key AS topic FROM memories EXCEPT TABLE keys)
    SELECT DISTINCT ON (id) * FROM (
        TABLE facts UNION ALL TABLE memories UNION ALL {_live_values("other_keys")}
        UNION ALL {_each("memories", "id = t.fact_id")}
    ) found
"""
