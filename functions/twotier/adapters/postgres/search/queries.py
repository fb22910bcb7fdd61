"""Recall, in one statement. The ranking is in sql/, and docs/recall.md explains it."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from pgvector import HalfVector

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.search.functions import versioned
from twotier.adapters.postgres.search.index import multirange
from twotier.adapters.postgres.search.ranking import CLOSEST, Ranking
from twotier.models.basics import UserKey, now
from twotier.models.recall import Hit, Query, SearchResult
from twotier.text.dates import named_days
from twotier.text.questions import fingerprint, vagueness
from twotier.text.terms import keywords

# A long query is read at both ends, which is where people put what they are asking.
_END_CHARS = 1000
_END_KEYWORDS = 32
_MAX_DATES = 36
_ASKS_ONLY_WHEN = 2  # keywords, as in "what did I say today?"
_RANKING = Ranking()


class PostgresSearch:
    def __init__(
        self,
        database: Database,
        *,
        min_similarity: float | None,
        timeout_seconds: float,
        ranking: Ranking = _RANKING,
    ) -> None:
        self._database = database
        self._min_similarity = min_similarity
        self._timeout_seconds = timeout_seconds
        self._ranking = ranking

    def search(self, user: UserKey, query: Query) -> SearchResult:
        """In one round trip."""
        request = _request(user, query, self._ranking) | {"min_similarity": self._min_similarity}
        values = [json.dumps(request), query.vector and HalfVector(list(query.vector))]
        [[found]] = self._database.run(
            lambda db: db.execute(versioned("SELECT search.search(%s, %s)"), values).fetchall(),
            self._timeout_seconds,
        )
        return SearchResult(
            hits=[_hit(hit, query) for hit in found["hits"]],
            unextracted=[_hit(hit, query) for hit in found["unextracted"]],
            facts_version=found["facts_version"],
            window_version=found["window_version"],
        )


def nearest_memories(
    db: Connection, user: UserKey, message_rows: Sequence[int], model: str, limit: int
) -> list[int]:
    """The current memories closest to these messages: each message's best, then its second..."""
    query = Query("", now(), model, None, limit, kinds=["memory"])
    request = _request(user, query, CLOSEST) | {"pool": 3 * limit + 20}
    [[claim_rows]] = db.execute(
        versioned("SELECT search.nearest_memories(%s, %s::bigint[])"),
        [json.dumps(request), list(message_rows)],
    )
    return list(claim_rows)


def nearest_messages(
    db: Connection, user: UserKey, message_rows: Sequence[int], model: str, limit: int
) -> list[int]:
    """Likewise, the messages closest to these among those said before them."""
    query = Query("", now(), model, None, limit, kinds=["message"])
    [[found]] = db.execute(
        versioned("SELECT search.nearest_messages(%s, %s::bigint[])"),
        [json.dumps(_request(user, query, CLOSEST)), list(message_rows)],
    )
    return list(found)


def _request(user: UserKey, query: Query, ranking: Ranking) -> dict[str, Any]:
    text = query.text
    if len(text) > 2 * _END_CHARS:
        text = f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}"
    words = keywords(text)
    del words[_END_KEYWORDS:-_END_KEYWORDS]
    today = query.asked_at.date()
    days = named_days(text, today)[:_MAX_DATES]
    if query.for_context and len(words) > _ASKS_ONLY_WHEN:
        # In "suggest a film for tonight", not all that was said today is relevant.
        days = [span for span in days if span != (today, today + timedelta(days=1))]
    return vars(ranking) | {
        "pool": ranking.pool + 6 * max(query.top_k - 10, 0),
        "user_key": user,
        "model": query.model,
        "words": " ".join(words),
        "question": fingerprint(text),
        "vagueness": vagueness(text),
        "days": multirange(days),
        "utc_offset": (query.asked_at.utcoffset() or timedelta()) // timedelta(minutes=1),
        "kinds": list(query.kinds),
        "since": str(query.since.astimezone(UTC)) if query.since else "-infinity",
        "until": str(query.until.astimezone(UTC)) if query.until else "infinity",
        "top_k": query.top_k,
        "for_context": query.for_context,
        "session_name": query.session_id,
        "window_bytes": query.window_bytes,
    }


def _hit(found: dict[str, Any], query: Query) -> Hit:
    """What came with no offset of its own is dated in the asker's zone."""
    offset = timedelta(minutes=found["utc_offset"])
    zone = timezone(offset) if offset else query.asked_at.tzinfo
    said_at = datetime.fromisoformat(found["said_at"]).replace(tzinfo=UTC).astimezone(zone)
    return Hit.model_validate(found | {"said_at": said_at})
