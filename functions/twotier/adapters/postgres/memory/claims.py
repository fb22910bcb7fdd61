"""Reads and writes claims. `core.memory` decides which ones are current."""

import json
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory import claim_queries as queries
from twotier.adapters.postgres.memory.inserts import insert_claims
from twotier.adapters.postgres.search import index
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import said_since_deleted
from twotier.core.memory.current import decide_current, facts_to_store, needs_whole_topics
from twotier.core.memory.first_release import may_have_items, with_items
from twotier.core.memory.keys import stored_key
from twotier.models.basics import now
from twotier.models.claims import AnyClaim, FactClaim, Items, MemoryClaim, StoredClaim
from twotier.models.memories import Profile


def _read(db: Connection, user_id: int, query: str, **values: Any) -> list[StoredClaim]:
    found = db.execute(
        f"SELECT {queries.COLUMNS} FROM ({query}) c {queries.NEWEST_FIRST}",
        {"user_id": user_id, **values},
    )
    return [_claim(row) for row in found]


def _claim(row: Any) -> StoredClaim:
    said = (row.kind, row.topic, row.text, row.digest, (rows.said_at(row), row.seq), row.ends_at)
    links = (row.name, row.wording_of, row.fact_id, row.replaced_by)
    flags = (row.is_instruction, row.pinned)
    items = (tuple(row.items) if row.items else None, tuple(row.carried))
    origin = (True, row.origin[0], bool(row.origin[1])) if row.origin else (False, None, False)
    hidden_by = rows.hidden_by(row)
    return StoredClaim(row.id, *said, *links, *flags, *items, hidden_by, row.agent, *origin)


def read_profile(db: Connection, user_id: int) -> Profile:
    found = db.execute(
        f"""
        SELECT u.facts_version, topic, text, ends_at
        FROM twotier.users u LEFT JOIN ({queries.CURRENT_VALUES}) f ON f.text IS NOT NULL
        WHERE u.id = %(user_id)s
        """,
        {"user_id": user_id},
    ).fetchall()
    if not found:  # since the id was read, a forget or a merge has given the user a new one
        return Profile()
    facts = [row for row in found if row.text is not None]
    return Profile(
        version=found[0].facts_version,
        values={row.topic: row.text for row in facts},
        ends_at={row.topic: row.ends_at for row in facts if row.ends_at},
    )


def read_values(
    db: Connection, user_id: int, key: str | None = None, limit: int | None = None
) -> list[StoredClaim]:
    """The values that a key has had, or that any has, newest first."""
    whose = queries.equals("topic", "%(key)s") if key else "user_id = %(user_id)s"
    query = f"""
        SELECT * FROM twotier.claims WHERE {whose} AND kind = 'fact'
        {queries.NEWEST_FIRST} LIMIT %(limit)s
    """
    values = _read(db, user_id, query, key=key, limit=limit)
    return _completed(db, user_id, values) if limit else with_items(values)


def read_value(db: Connection, user_id: int, row: int) -> StoredClaim | None:
    return next(iter(_completed(db, user_id, _read(db, user_id, queries.BY_ROW, rows=[row]))), None)


def read_current(db: Connection, user_id: int, key: str | None = None) -> dict[str, StoredClaim]:
    """The current value of that key, or of each. It may be unset, or have ended."""
    query = f"SELECT * FROM ({queries.CURRENT_VALUES}) f {'WHERE topic = %(key)s' if key else ''}"
    return {v.topic: v for v in _completed(db, user_id, _read(db, user_id, query, key=key))}


def _completed(db: Connection, user_id: int, values: list[StoredClaim]) -> list[StoredClaim]:
    """The items of a value from the first release show only beside all the values of its key."""
    keys = {value.topic for value in values if may_have_items(value)}
    with_history = {value.row: value for key in keys for value in read_values(db, user_id, key)}
    return [with_history.get(value.row, value) for value in values]


def key_in_use(db: Connection, user_id: int, key: str) -> str:
    """The key that a request for `key` reads or deletes."""
    facts = read_profile(db, user_id).at(now())
    if (current := stored_key(key, facts)) in facts:
        return current
    query = "SELECT DISTINCT topic FROM twotier.claims WHERE user_id = %s AND kind = 'fact'"
    return stored_key(key, {row.topic for row in db.execute(query, [user_id])})


def read_lists(db: Connection, user_id: int) -> dict[str, Items]:
    """The items of each current fact that is a list."""
    return {key: value.items for key, value in read_current(db, user_id).items() if value.items}


def read_claims(user: LockedUser, claim_rows: Iterable[int]) -> list[StoredClaim]:
    """Without the items that `with_items` works out."""
    return _read(user.db, user.id, queries.BY_ROW, rows=list(set(claim_rows)))


def read_topics(user: LockedUser, topics: Iterable[str]) -> list[StoredClaim]:
    """Also those of the memories that restate their facts, and of the facts that these restate."""
    names = list(set(topics))
    return with_items(_read(user.db, user.id, queries.WHOLE_TOPICS, topics=names)) if names else []


def read_recent(user: LockedUser, key: str) -> list[StoredClaim]:
    """A fact's current and recent values, with their memories."""
    claims = _read(user.db, user.id, queries.RECENT_ON_TOPICS, rows=[], digests=[], keys=[key])
    return read_topics(user, [key]) if any(map(may_have_items, claims)) else claims


def read_topics_of(user: LockedUser, claim_rows: Iterable[int], *keys: str) -> list[StoredClaim]:
    """With every memory of the facts that they are linked to, which a removal must see."""
    claims = read_claims(user, claim_rows)
    linked = read_topics(user, [claim.topic for claim in claims if claim.kind == "memory"])
    return read_topics(user, [*keys, *(claim.topic for claim in (*claims, *linked))])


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
    """As far as they were said after they were deleted, alone or with their agent's share."""
    subjects = {claim.digest: [user.subject("claim", claim.digest.hex())] for claim in claims}
    for claim in claims:
        if isinstance(claim, MemoryClaim) and claim.agent:
            subjects[claim.digest].append(user.subject("agent", claim.agent))
    found = user.tombstones(chain(*subjects.values())) if claims else {}
    deleted_at = {d: max(found.get((s, b""), 0) for s in named) for d, named in subjects.items()}
    return said_since_deleted(claims, deleted_at)


def with_room(user: LockedUser, facts: Sequence[FactClaim]) -> list[FactClaim]:
    """Those of the extractor's facts that the user has room for, under the keys in use."""
    current = read_current(user.db, user.id).values()
    return facts_to_store(facts, current, read_profile(user.db, user.id).at(now()))


def store_claims(
    user: LockedUser, facts: Sequence[FactClaim] = (), memories: Sequence[MemoryClaim] = ()
) -> list[Any]:
    """Gives the row of each fact and then of each memory, an existing one for a duplicate."""
    if digests := [fact.digest.hex() for fact in facts if not fact.lacks_items]:
        known = _read(user.db, user.id, queries.BY_DIGEST, digests=digests)
        store_items(user, read_topics(user, [claim.topic for claim in known if claim.lacks_items]))
    stored = insert_claims(user, "fact", facts) + insert_claims(user, "memory", memories)
    new = {row.id: row for row in stored[len(facts) :] if row.is_new}.values()
    documents = [index.Document(row.id, row.text, None, rows.said_at(row), None) for row in new]
    index.add_memories(user.db, user.id, documents)
    update_recent(user, [row.id for row in stored], memories)
    return stored


def update_current(
    user: LockedUser, touched_rows: list[int], other_topics: Iterable[str] = ()
) -> None:
    """After a removal: has the whole topics of the touched claims decided again."""
    topics = [row.topic for row in _date(user, touched_rows)]
    before = read_topics(user, [*topics, *other_topics])
    _save(user, before, decide_current(before))


def update_recent(
    user: LockedUser, stated_rows: list[int], new_memories: Sequence[MemoryClaim] = ()
) -> None:
    """After claims were stated or linked. It costs the same however long their history is."""
    if not (touched := _date(user, stated_rows)):
        return
    restated = [memory.restates for memory in new_memories if memory.restates]
    keys = [fact.key for fact in restated]
    before = _read(
        user.db,
        user.id,
        queries.RECENT_ON_TOPICS,
        rows=[*stated_rows, *(memory.replaces for memory in new_memories if memory.replaces)],
        digests=list({fact.digest.hex() for fact in restated}),
        keys=keys,
    )
    after = decide_current(before, new_memories)
    if any(row.is_undecided for row in touched) or needs_whole_topics(before, after):
        before = read_topics(user, [*keys, *(claim.topic for claim in (*touched, *before))])
        after = decide_current(before, new_memories)
    _save(user, before, after)


def _date(user: LockedUser, claim_rows: list[int]) -> list[Any]:
    """By their newest statements. Gives their topics, and those that an earlier release decided."""
    return user.db.execute(
        f"""
        WITH dated AS (
            UPDATE twotier.claims c SET (said_at, utc_offset, seq, ends_at) = (
                SELECT said_at, utc_offset, seq, ends_at FROM twotier.statements
                WHERE claim_id = c.id ORDER BY said_at DESC, seq DESC LIMIT 1
            ) WHERE id = ANY(%(rows)s) RETURNING topic, false AS is_undecided
        )
        TABLE dated UNION SELECT topic, true FROM twotier.claims WHERE {queries.IS_UNDECIDED}
        """,
        {"rows": claim_rows, "user_id": user.id},
    ).fetchall()


def _save(user: LockedUser, before: list[StoredClaim], after: list[StoredClaim]) -> None:
    if not before:
        return
    changed = {
        new.row: {
            name: getattr(new, name) for name in ("topic", "fact_row", "replaced_by", "pinned")
        }
        | {"items": None if new.items == old.items else new.items or ()}
        for old, new in zip(before, after, strict=True)
        if new != old
    }
    # No join: the planner takes a JSON list to hold 100 rows, and would read the whole table.
    user.db.execute(
        f"""
        WITH changed AS (
            UPDATE twotier.claims c SET (topic, fact_id, pinned, replaced_by, decided, items) = (
                SELECT topic, fact_row, pinned, replaced_by, coalesce(replaced_by, -1),
                    coalesce(n.items, c.items)
                FROM jsonb_to_record(%(changed)s::jsonb -> c.id::text) AS n (
                    topic text, fact_row bigint, replaced_by bigint, pinned boolean, items text[]
                )
            ) WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(changed)s::jsonb)::bigint))
            RETURNING id
        )
        UPDATE twotier.claims SET decided = coalesce(replaced_by, -1)
        WHERE {queries.IS_UNDECIDED} AND id NOT IN (TABLE changed)
        """,
        {"changed": json.dumps(changed), "user_id": user.id},
    )
