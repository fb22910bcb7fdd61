"""Recall, in one statement. The ranking is in sql/, and docs/recall.md explains it."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from pgvector import HalfVector

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.search.filters import as_jsonpath
from twotier.adapters.postgres.search.functions import versioned
from twotier.adapters.postgres.search.index import multirange
from twotier.adapters.postgres.search.ranking import CLOSEST, Ranking
from twotier.errors import Conflict
from twotier.models.basics import UserKey, group_key, now
from twotier.models.recall import Found, PastSession, Query, SearchResult
from twotier.models.scopes import SearchScope
from twotier.text.common_words import ADVICE
from twotier.text.dates import named_days
from twotier.text.intents import read_intent
from twotier.text.questions import fingerprint, vagueness
from twotier.text.secrets import redact
from twotier.text.terms import keywords

# A long query is read at both ends, which is where people put what they are asking.
_END_CHARS = 1000
_END_KEYWORDS = 32
_MAX_DATES = 36
_RANKING = Ranking()


class PostgresSearch:
    def __init__(
        self,
        database: Database,
        *,
        min_similarity: float | None,
        timeout_seconds: float,
        with_tools: bool = False,
        ranking: Ranking = _RANKING,
    ) -> None:
        self._database = database
        self._min_similarity = min_similarity
        self._with_tools = with_tools
        self._timeout_seconds = timeout_seconds
        self._ranking = ranking

    def search(self, user: UserKey, query: Query) -> SearchResult:
        """In one round trip."""
        request = _request(user, query, self._ranking) | {
            "min_similarity": self._min_similarity,
            "with_tools": self._with_tools,
        }
        if self._min_similarity is not None:
            request["need_words"] = ""
        vector = None if request["only_last_session"] else query.vector
        values = [json.dumps(request), vector and HalfVector(list(vector))]
        [[found]] = self._database.run(
            lambda db: db.execute(versioned("SELECT search.search(%s, %s)"), values).fetchall(),
            self._timeout_seconds,
        )
        found = {name: value for name, value in found.items() if value}
        if "is_other_agent" in found:
            raise Conflict(
                "agent: is not the one that this session began with. "
                "Leave it out, or use another session."
            )
        zone = query.asked_at.tzinfo
        return SearchResult(
            hits=[_hit(hit, query) for hit in found.get("hits", ())],
            close_pairs=[(a, b) for a, b in found.get("close_pairs", ())],
            unread=[_hit(hit, query) for hit in found.get("unread", ())],
            standing=[(s["why"], _hit(s["hit"], query)) for s in found.get("standing", ())],
            sessions=[
                PastSession.model_validate(
                    s | {"started_at": datetime.fromisoformat(s["started_at"]).astimezone(zone)}
                )
                for s in found.get("digests", ())
            ],
            facts_versions=found.get("facts_versions", {}),
            window_version=found.get("window_version", 0),
        )


def nearest_memories(
    db: Connection,
    user: UserKey,
    message_rows: Sequence[int],
    model: str,
    limit: int,
    agent: str | None = None,
) -> list[int]:
    """The current memories closest to these messages: each message's best, then its second..."""
    query = Query("", now(), model, None, limit, kinds=["memory"], scope=SearchScope(agent))
    request = _request(user, query, CLOSEST) | {"pool": 3 * limit + 20}
    [[claim_rows]] = db.execute(
        versioned("SELECT search.nearest_memories(%s, %s::bigint[])"),
        [json.dumps(request), list(message_rows)],
    )
    return list(claim_rows)


def nearest_messages(
    db: Connection,
    user: UserKey,
    message_rows: Sequence[int],
    model: str,
    limit: int,
    agent: str | None = None,
) -> list[int]:
    """Likewise, the messages closest to these among those said before them."""
    query = Query("", now(), model, None, limit, kinds=["message"], scope=SearchScope(agent))
    [[found]] = db.execute(
        versioned("SELECT search.nearest_messages(%s, %s::bigint[])"),
        [json.dumps(_request(user, query, CLOSEST)), list(message_rows)],
    )
    return list(found)


def _request(user: UserKey, query: Query, ranking: Ranking) -> dict[str, Any]:
    text = query.text
    if len(text) > 2 * _END_CHARS:
        text = f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}"
    intent = read_intent(text)
    # In "where did we leave off?", the words and their meaning would only mislead.
    only_last_session = query.for_context and intent.last_session and not intent.has_subject
    words = [] if only_last_session else keywords(text)
    if intent.assistant:
        words = [word for word in words if word not in ADVICE] or words
    del words[_END_KEYWORDS:-_END_KEYWORDS]
    today = query.asked_at.date()
    days = named_days(text, today)[:_MAX_DATES]
    if query.for_context and not intent.looks_back:
        # In "what should I cook this week?", not all that was said this week is relevant.
        days = [(first, end) for first, end in days if not first <= today < end]
    return vars(ranking) | {
        "assistant": 0 if intent.assistant else ranking.assistant,
        "floor": 0 if intent.overview and not intent.has_subject else ranking.floor,
        "pool": ranking.pool + 6 * max(query.top_k - 10, 0),
        "user_key": user,
        "group_keys": [group_key(group) for group in query.scope.groups],
        "agent": query.scope.agent,
        "filter": as_jsonpath(query.scope.filter),
        "standing_filter": as_jsonpath(query.scope.filter, or_missing=True),
        "filter_keys": list(query.scope.filter),
        "model": query.model,
        "words": " ".join(words),
        "question": fingerprint(text),
        "vagueness": 0 if only_last_session else vagueness(text),
        "days": multirange(days),
        "utc_offset": (query.asked_at.utcoffset() or timedelta()) // timedelta(minutes=1),
        "kinds": list(query.kinds),
        "since": str(query.since.astimezone(UTC)) if query.since else "-infinity",
        "until": str(query.until.astimezone(UTC)) if query.until else "infinity",
        "top_k": query.top_k,
        "for_context": query.for_context,
        "for_model": query.for_context or query.for_model,
        "wants_last_session": intent.last_session,
        "need_words": " ".join(intent.needs if query.for_context else ()),
        "only_last_session": only_last_session,
        "wants_overview": intent.overview,
        "borrows_from_last": intent.points_back and not only_last_session,
        "before": query.before,
        "session_name": query.session_id,
        "window_bytes": query.window_bytes,
    }


def _hit(found: dict[str, Any], query: Query) -> Found:
    """What came with no offset of its own is dated in the asker's zone."""
    offset = timedelta(minutes=found["utc_offset"])
    zone = timezone(offset) if offset else query.asked_at.tzinfo
    found["said_at"] = datetime.fromisoformat(found["said_at"] + "Z").astimezone(zone)
    found["ends_at"] = found["ends_at"] and datetime.fromisoformat(found["ends_at"]).astimezone(
        zone
    )
    found["group"] = [None, *query.scope.groups][found["owner"] - 1]
    found["claims"] = found["claims"] or []
    if (query.for_context or query.for_model) and not found["checked"]:
        found["text"] = redact(found["text"])
    return Found.model_validate(found)
