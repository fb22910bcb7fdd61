"""The passages' vectors. A passage can hold one from each model; they are never compared.

A passage that may not be embedded, holds nothing or was refused gets a blank, a vector of zeros, so
that it counts as done.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from pgvector import HalfVector
from pydantic import TypeAdapter

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.users import USER_ID, lock_user
from twotier.models.basics import UserKey
from twotier.models.messages import Parts, stretches_of
from twotier.models.recall import Unembedded, Vector
from twotier.text.secrets import find_secrets, redact, redacted_slice
from twotier.text.small_talk import holds_nothing

_REINDEX_TIMEOUT_SECONDS = 60
_PARTS = TypeAdapter(Parts, config={"defer_build": True})

# The counts say how many there are, so the scan can stop at the last. They are mostly the newest.
_UNEMBEDDED = """
    SELECT p.* FROM twotier.collections c
    LEFT JOIN twotier.spaces s ON s.user_id = c.user_id AND s.model = %(model)s, LATERAL (
        SELECT id FROM twotier.passages
        WHERE user_id = c.user_id AND NOT EXISTS (
            SELECT FROM twotier.vectors WHERE passage_id = passages.id AND space_id = s.id OFFSET 0
        )
        ORDER BY id DESC LIMIT least(c.passages - coalesce(s.vectors, 0), %(limit)s::integer)
    ) p
    WHERE c.user_id = {user_id}
"""

# A row for each message or memory, with its passages that lack a vector.
_MISSING = f"""
    SELECT passages, message_id, whole.* FROM (
        SELECT message_id, claim_id, array_agg(ARRAY[p.id, start, start + chars]) AS passages
        FROM ({_UNEMBEDDED.format(user_id=USER_ID)}) u,
            LATERAL (SELECT * FROM twotier.passages WHERE id = u.id LIMIT 1) p
        GROUP BY message_id, claim_id
    ) missing, LATERAL (
        SELECT role, speaker, text, parts FROM twotier.messages WHERE id = message_id
            AND session_id NOT IN (SELECT session_id FROM twotier.detached_sessions)
        UNION ALL SELECT 'user', NULL, text, NULL FROM twotier.claims WHERE id = claim_id
            AND user_id NOT IN (SELECT id FROM twotier.detached)
        OFFSET 0
    ) whole
"""

_SAVE = """
    WITH new AS MATERIALIZED (
        SELECT given.id, l2_normalize(given.embedding) AS embedding
        FROM (VALUES {rows}) given (id, embedding)
        WHERE (SELECT user_id FROM twotier.passages WHERE id = given.id) = %(user_id)s
            AND NOT EXISTS (
                SELECT FROM twotier.vectors WHERE passage_id = given.id AND space_id = (
                    SELECT id FROM twotier.spaces WHERE user_id = %(user_id)s AND model = %(model)s
                ) OFFSET 0
            )
    ), space AS (
        INSERT INTO twotier.spaces AS s (user_id, model, vectors, blanks, total)
        SELECT %(user_id)s, %(model)s, count(*), count(*) FILTER (WHERE l2_norm(embedding) = 0),
            sum(embedding::vector)
        FROM new HAVING count(*) > 0
        ON CONFLICT (user_id, model) DO UPDATE
            SET vectors = s.vectors + excluded.vectors, blanks = s.blanks + excluded.blanks,
                total = s.total + excluded.total
        RETURNING id
    )
    INSERT INTO twotier.vectors (passage_id, space_id, embedding, refused)
    SELECT new.id, space.id, embedding, nullif(%(refused)s, false) FROM new, space
"""

# A model that embeds queries in their own way has a second row, for them.
_SAVE_BASELINE = """
    WITH given AS (
        SELECT n, l2_normalize(document::vector) AS document, l2_normalize(query::vector) AS query
        FROM unnest(%(documents)s::text[], %(queries)s::text[])
            WITH ORDINALITY AS v (document, query, n)
    )
    INSERT INTO twotier.baselines (model, mean, similarity)
    SELECT side.model, avg(side.embedding), avg(inner_product(side.embedding, b.document))
    FROM given a JOIN given b ON a.n <> b.n, LATERAL (
        VALUES (%(model)s::text, a.document), (%(model)s::text || ' (queries)', a.query)
    ) side (model, embedding)
    WHERE side.embedding IS NOT NULL GROUP BY side.model ORDER BY side.model
    ON CONFLICT (model) DO NOTHING
"""


class PostgresVectors:
    def __init__(self, database: Database) -> None:
        self._database = database

    def missing(
        self, user: UserKey, model: str, limit: int, *, with_tools: bool = False
    ) -> list[Unembedded]:
        """The newest of them, each with as much of its text as an embedder may be sent."""
        values = {"user": user, "model": model, "limit": limit}
        rows = self._database.run(lambda db: db.execute(_MISSING, values).fetchall())
        return sorted((p for row in rows for p in _sendable(row, with_tools)), key=lambda p: p.id)

    def save(
        self, user: UserKey, model: str, vectors: Mapping[int, Vector], *, refused: bool = False
    ) -> None:
        """Safe to repeat. A passage that was deleted meanwhile is passed over."""
        if not vectors:
            return
        # A row each, since an array of vectors could only be sent knowing the type's oid.
        sql = _SAVE.format(
            rows=",".join(f"({id_:d}::bigint, %({id_})s::halfvec)" for id_ in vectors)
        )
        values = {str(id_): HalfVector(list(vector)) for id_, vector in vectors.items()}

        def write(db: Connection) -> None:
            # Deletes hold the same lock, so a passage that is found stays until the commit.
            lock = "SELECT id FROM twotier.users WHERE key = %s FOR NO KEY UPDATE"
            if owner := db.execute(lock, [user]).fetchone():
                db.execute(sql, {"user_id": owner.id, "model": model, "refused": refused, **values})

        self._database.transact(write)

    def baseline_dimensions(self, model: str) -> int:
        """0 if the model has no baseline yet."""
        query = "SELECT vector_dims(mean) AS dimensions FROM twotier.baselines WHERE model = %s"
        row = self._database.run(lambda db: db.execute(query, [model]).fetchone())
        return int(row.dimensions) if row else 0

    def save_baseline(
        self, model: str, documents: Sequence[Vector], queries: Sequence[Vector] = ()
    ) -> None:
        """Takes the vectors of texts that have nothing in common. A model keeps its first."""
        values = {
            "model": model,
            "documents": [HalfVector(list(vector)).to_text() for vector in documents],
            "queries": [HalfVector(list(vector)).to_text() for vector in queries],
        }
        self._database.run(lambda db: db.execute(_SAVE_BASELINE, values))

    def users_lacking(self, model: str) -> list[UserKey]:
        """The most recently active first."""

        def read(db: Connection) -> list[UserKey]:
            query = (
                "SELECT key FROM twotier.users WHERE id = ANY(%s::bigint[]) ORDER BY version DESC"
            )
            return [row.key for row in db.execute(query, [users_with_unembedded(db, model)])]

        return self._database.run(read, _REINDEX_TIMEOUT_SECONDS)

    def drop_blanks(self, model: str) -> None:
        """Has their passages count as missing again."""
        find = "SELECT id, user_id FROM twotier.spaces WHERE model = %s AND blanks > 0"
        spaces = self._database.run(
            lambda db: db.execute(find, [model]).fetchall(), _REINDEX_TIMEOUT_SECONDS
        )
        for space in spaces:
            self._database.transact(partial(_drop_blanks, space=space), _REINDEX_TIMEOUT_SECONDS)

    def users_with_others(self, model: str) -> list[UserKey]:
        query = """
            SELECT key FROM twotier.users
            WHERE id IN (SELECT user_id FROM twotier.spaces WHERE model <> %s)
        """
        return self._database.run(
            lambda db: [row.key for row in db.execute(query, [model])], _REINDEX_TIMEOUT_SECONDS
        )

    def prune(self, user: UserKey, model: str) -> int:
        """Deletes and counts the other models' vectors, unless `model` still lacks some."""

        def write(db: Connection) -> int:
            user_id = lock_user(db, user).id
            return 0 if count_unembedded(db, user_id, model) else prune_vectors(db, user_id, model)

        return self._database.transact(write, _REINDEX_TIMEOUT_SECONDS)


def _sendable(row: Any, with_tools: bool) -> Iterator[Unembedded]:
    """Judged from the whole text, since a passage indexed by an earlier release has no marks."""
    secrets = find_secrets(row.text)
    content = row.text if row.parts is None else _PARTS.validate_python(row.parts)
    stretches = stretches_of(row.role, content)
    allowed = [(first, last) for first, last, is_tool in stretches if with_tools or not is_tool]
    if row.message_id and holds_nothing(row.role, row.text):
        allowed = []
    speaker = f"{redact(row.speaker)}: " if row.speaker else ""
    for id_, start, end in row.passages:
        text = "\n".join(
            redacted_slice(row.text, (max(start, first), min(end, last)), secrets)
            for first, last in allowed
            if first < end and start < last
        )
        yield Unembedded(id_, speaker + text if text.strip() else "")


def _drop_blanks(db: Connection, space: Any) -> None:
    db.execute("SELECT FROM twotier.users WHERE id = %s FOR NO KEY UPDATE", [space.user_id])
    db.execute(
        "DELETE FROM twotier.vectors WHERE space_id = %s AND l2_norm(embedding) = 0", [space.id]
    )


def count_unembedded(db: Connection, user_id: int, model: str) -> int:
    """How many of the user's texts still lack a vector from `model`, or are not fully indexed."""
    sql = f"""
        SELECT count(DISTINCT id / 1024) FROM (
            {_UNEMBEDDED.format(user_id="%(user_id)s")}
            UNION ALL SELECT id FROM twotier.passages WHERE user_id = %(user_id)s AND unfinished
        ) u
    """
    [[count]] = db.execute(sql, {"user_id": user_id, "model": model, "limit": None})
    return int(count)


def users_with_unembedded(db: Connection, model: str) -> list[int]:
    rows = db.execute(
        """
        SELECT c.user_id FROM twotier.collections c
        LEFT JOIN twotier.spaces s ON s.user_id = c.user_id AND s.model = %s
        WHERE c.passages > coalesce(s.vectors, 0) ORDER BY c.user_id
        """,
        [model],
    )
    return [row.user_id for row in rows]


def prune_vectors(db: Connection, user_id: int, keep_model: str) -> int:
    """Deletes the user's vectors from every other model, and counts them. Hold the user's lock."""
    return db.execute(
        """
        DELETE FROM twotier.vectors WHERE space_id = ANY (ARRAY(
            SELECT id FROM twotier.spaces WHERE user_id = %s AND model <> %s
        ))
        """,
        [user_id, keep_model],
    ).rowcount
