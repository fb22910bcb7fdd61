"""The passages' vectors. A passage can hold one from each model; they are never compared."""

from collections.abc import Mapping, Sequence

from twotier.adapters.postgres.database import Connection, Database
from twotier.models.basics import UserKey
from twotier.models.recall import Unembedded, Vector

_NO_VECTOR = "NOT EXISTS (SELECT FROM twotier.vectors v WHERE v.passage_id = p.id AND model = %s)"


class PostgresVectors:
    def __init__(self, database: Database) -> None:
        self._database = database

    def missing(self, user: UserKey, model: str, limit: int) -> list[Unembedded]:
        sql = f"""
            SELECT p.id, concat(m.speaker || ': ',
                                substr(coalesce(m.text, c.text), p.start + 1, p.chars)) AS text
            FROM twotier.passages p JOIN twotier.users u ON u.id = p.user_id
            LEFT JOIN twotier.messages m ON m.id = p.message_id
            LEFT JOIN twotier.claims c ON c.id = p.claim_id
            WHERE u.key = %s AND {_NO_VECTOR} ORDER BY p.id DESC LIMIT %s
        """
        rows = self._database.run(lambda db: db.execute(sql, [user, model, limit]).fetchall())
        return [Unembedded(row.id, row.text) for row in rows]

    def save(self, user: UserKey, model: str, vectors: Mapping[int, Vector]) -> None:
        def write(db: Connection) -> None:
            db.execute("SELECT FROM twotier.users WHERE key = %s FOR NO KEY UPDATE", [user])
            db.execute(
                """
                INSERT INTO twotier.vectors SELECT p.id, %s, v.embedding::halfvec
                FROM unnest(%s::bigint[], %s::text[]) v(id, embedding)
                JOIN twotier.passages p USING (id) JOIN twotier.users u ON u.id = p.user_id
                WHERE u.key = %s ON CONFLICT DO NOTHING
                """,
                [model, list(vectors), [str([*map(float, v)]) for v in vectors.values()], user],
            )

        self._database.transact(write)


def count_unembedded(db: Connection, user_id: int, model: str) -> int:
    """How many of the user's messages and memories still lack a vector from `model`."""
    sql = f"""SELECT count(DISTINCT coalesce(message_id, -claim_id)) AS documents
              FROM twotier.passages p WHERE user_id = %s AND {_NO_VECTOR}"""
    return int(db.execute(sql, [user_id, model]).fetchall()[0].documents)


def users_with_unembedded(db: Connection, model: str) -> list[int]:
    sql = f"SELECT DISTINCT user_id FROM twotier.passages p WHERE {_NO_VECTOR}"
    return [row.user_id for row in db.execute(sql, [model])]


def nearest_memories(
    db: Connection, user_id: int, message_ids: Sequence[int], model: str, limit: int
) -> list[int]:
    """The current memories closest to these messages: each message's best, then its second..."""
    rows = db.execute(
        """
        SELECT claim_id FROM (
            SELECT p.claim_id, row_number() OVER (PARTITION BY q.id ORDER BY
                coalesce(1 - (v.embedding <=> qv.embedding), 0)
                + 0.1 * (SELECT count(*) FROM unnest(q.terms) t WHERE t = ANY (p.terms)) DESC,
                p.id DESC) AS place
            FROM twotier.passages q JOIN twotier.passages p USING (user_id)
            JOIN twotier.claims c ON c.id = p.claim_id AND c.replaced_by IS NULL
            LEFT JOIN twotier.vectors qv ON qv.passage_id = q.id AND qv.model = %(model)s
            LEFT JOIN twotier.vectors v ON v.passage_id = p.id AND v.model = %(model)s
            WHERE q.user_id = %(user)s AND q.message_id = ANY (%(ids)s::bigint[])
        ) ranked GROUP BY claim_id ORDER BY min(place), claim_id DESC LIMIT %(limit)s
        """,
        {"user": user_id, "ids": list(message_ids), "model": model, "limit": limit},
    )
    return [row.claim_id for row in rows]
