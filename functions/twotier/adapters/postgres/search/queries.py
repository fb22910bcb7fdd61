"""Recall, in one statement. The ranking is in the migrations, and docs/recall.md explains it."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from twotier.adapters.postgres.database import Database
from twotier.adapters.postgres.search.index import multirange
from twotier.adapters.postgres.search.ranking import Ranking
from twotier.adapters.postgres.search.vectors import vector_literal
from twotier.models.basics import UserKey
from twotier.models.recall import Hit, Query, Survey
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

    def search(self, user: UserKey, query: Query) -> list[Hit]:
        arguments = self._arguments(user, query, only_relevant=False)
        return [_hit(found, query) for found in self._call("search(%s, %s)", arguments)]

    def survey(self, user: UserKey, query: Query, session_id: str | None) -> Survey:
        arguments = self._arguments(user, query, only_relevant=True)
        found = self._call("survey(%s, %s, %s)", [*arguments, session_id])
        return Survey(
            hits=[_hit(hit, query) for hit in found["hits"]],
            unextracted=[_hit(hit, query) for hit in found["unextracted"]],
            facts_version=found["facts_version"],
            window_version=found["window_version"],
        )

    def _arguments(self, user: UserKey, query: Query, *, only_relevant: bool) -> list[str | None]:
        text = query.text
        if len(text) > 2 * _END_CHARS:
            text = f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}"
        words = keywords(text)
        del words[_END_KEYWORDS:-_END_KEYWORDS]
        today = query.asked_at.date()
        days = named_days(text, today)[:_MAX_DATES]
        if only_relevant and len(words) > _ASKS_ONLY_WHEN:
            # In "suggest a film for tonight", not all that was said today is relevant.
            days = [span for span in days if span != (today, today + timedelta(days=1))]
        request = vars(self._ranking) | {
            "pool": self._ranking.pool + 6 * max(query.top_k - 10, 0),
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
            "window_bytes": query.window_bytes,
            "only_relevant": only_relevant,
            "min_similarity": self._min_similarity,
        }
        return [json.dumps(request), None if query.vector is None else vector_literal(query.vector)]

    def _call(self, function: str, arguments: Sequence[str | None]) -> Any:
        [[result]] = self._database.run(
            lambda db: db.execute(f"SELECT twotier.{function}", arguments).fetchall(),
            self._timeout_seconds,
        )
        return result


def _hit(found: dict[str, Any], query: Query) -> Hit:
    """What came with no offset of its own is dated in the asker's zone."""
    offset = timedelta(minutes=found["utc_offset"])
    zone = timezone(offset) if offset else query.asked_at.tzinfo
    said_at = datetime.fromisoformat(found["said_at"]).replace(tzinfo=UTC).astimezone(zone)
    return Hit.model_validate(found | {"said_at": said_at})
