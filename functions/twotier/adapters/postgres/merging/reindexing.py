"""Has messages and the search index follow a handover, in batches. Vectors are kept."""

from typing import Any

from twotier.adapters.postgres.search.index import new_salt
from twotier.adapters.postgres.users import LockedUser

# A batch holds the user's lock, so it must end well within the deadline of a turn.
_MESSAGES_AT_ONCE = 2_000
_PASSAGES_AT_ONCE = 500
_NO_MORE = 2**62

_MESSAGES = """
    WITH moved AS (
        UPDATE twotier.messages SET user_id = %(user)s WHERE id = ANY(ARRAY(
            SELECT m.id FROM (
                SELECT id FROM twotier.sessions
                WHERE merge_id = %(old)s AND id >= %(session)s ORDER BY id
            ) s, LATERAL (
                SELECT id FROM twotier.messages
                WHERE session_id = s.id AND user_id + 0 = %(old)s
                    AND seq >= CASE WHEN s.id = %(session)s THEN %(seq)s ELSE 0 END
                ORDER BY seq LIMIT %(rows)s
            ) m LIMIT %(rows)s
        )) RETURNING session_id, seq
    )
    UPDATE twotier.merges SET (next_session, next_seq) = (
        SELECT * FROM (TABLE moved UNION ALL SELECT %(no_more)s, 0 WHERE NOT EXISTS (TABLE moved)) m
        ORDER BY 1 DESC, 2 DESC LIMIT 1
    ) WHERE id = %(old)s
"""

_THESE = "user_id = %(old)s AND id <= %(last)s"
# Copied and then deleted, so that the index's own triggers keep both users' totals.
_COPY = f"""
    WITH texts AS MATERIALIZED (
        SELECT number, nextval('twotier.passage_ids') AS first_id FROM (
            SELECT DISTINCT id / 1024 AS number FROM twotier.passages WHERE {_THESE} ORDER BY 1
        ) numbers
    ), copies AS (
        INSERT INTO twotier.passages
        SELECT copy.* FROM texts, LATERAL (
            SELECT p FROM twotier.passages p
            WHERE id BETWEEN number * 1024 AND number * 1024 + 1023 OFFSET 0
        ) found, jsonb_populate_record(p, jsonb_build_object(
            'id', first_id + (p).id %% 1024, 'user_id', %(user)s,
            'salt', CASE WHEN (p).salt IS NOT NULL THEN coalesce(
                (SELECT salt FROM twotier.collections WHERE user_id = %(user)s), %(salt)s
            ) END
        )) copy
    ), embedded AS MATERIALIZED (
        SELECT first_id + passage_id %% 1024 AS id, embedding, refused,
            (SELECT model FROM twotier.spaces WHERE id = space_id)
        FROM texts, LATERAL (
            SELECT * FROM twotier.vectors
            WHERE passage_id BETWEEN number * 1024 AND number * 1024 + 1023 OFFSET 0
        ) v
    ), space AS (
        INSERT INTO twotier.spaces AS s (user_id, model, vectors, blanks, total)
        SELECT %(user)s, model, count(*), count(*) FILTER (WHERE l2_norm(embedding) = 0),
            sum(embedding::vector)
        FROM embedded GROUP BY model
        ON CONFLICT (user_id, model) DO UPDATE
            SET vectors = s.vectors + excluded.vectors, blanks = s.blanks + excluded.blanks,
                total = s.total + excluded.total
        RETURNING id, model
    )
    INSERT INTO twotier.vectors (passage_id, space_id, embedding, refused)
    SELECT e.id, space.id, embedding, refused FROM embedded e JOIN space USING (model)
"""


def move_some(user: LockedUser) -> bool:
    """Gives whether it found anything to do."""
    merge = user.db.execute(
        "SELECT * FROM twotier.merges WHERE user_key = %s AND NOT is_indexed ORDER BY version",
        [user.key],
    ).fetchone()
    if merge is None:
        return False
    values = {"user": user.id, "old": merge.id}
    if merge.next_session < _NO_MORE:
        place = {"session": merge.next_session, "seq": merge.next_seq, "no_more": _NO_MORE}
        user.db.execute(_MESSAGES, values | place | {"rows": _MESSAGES_AT_ONCE})
    elif not _move_passages(user, values):
        user.db.execute("UPDATE twotier.merges SET is_indexed = true WHERE id = %(old)s", values)
    return True


def _move_passages(user: LockedUser, values: dict[str, Any]) -> bool:
    # Locked against a worker of the guest's that is adding the rest of a long text.
    first = user.db.execute(
        "SELECT id FROM twotier.passages WHERE user_id = %s ORDER BY id LIMIT %s FOR UPDATE",
        [values["old"], _PASSAGES_AT_ONCE],
    ).fetchall()
    if first:
        whole_texts = values | {"last": first[-1].id | 1023, "salt": new_salt()}
        user.db.execute(_COPY, whole_texts)
        user.db.execute(f"DELETE FROM twotier.passages WHERE {_THESE}", whole_texts)
    return bool(first)
