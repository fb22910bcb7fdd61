"""Chooses what a context recalls: which hits, which part of each, and which digests."""

from collections import Counter
from collections.abc import Iterator, Sequence

from twotier.core.retrieval.repeats import Shown, Told, near_copies
from twotier.models.recall import Found, PastSession, SearchResult
from twotier.text.excerpts import excerpt
from twotier.text.intents import Intent, is_pleasantry
from twotier.text.questions import only_asks, subjects
from twotier.text.terms import fold, stems

_MAX_UNREAD = 5
_MAX_DIGESTS = 8
# In tokens: how long an excerpt should be, and how long one sentence or piece of code may be.
_BEST_HITS = 2
_BEST_EXCERPT = (220, 600)
_USER_EXCERPT = (110, 200)
_ASSISTANT_EXCERPT = (65, 130)


def hits_to_show(
    found: SearchResult, query: str, intent: Intent, told: Told, window: Shown, top_k: int | None
) -> Iterator[Found]:
    """In order of priority, each cut down to what matters and is new.

    The caller tells `told` of each one that it takes.
    """
    copies = near_copies(found.hits, found.close_pairs)
    hits = [hit for hit in found.hits if hit.passage not in copies]
    unread = _unread_statements(found.unread, hits)[: None if top_k is None else top_k // 2]
    weights = _weights(query, hits)
    seen: set[tuple[str, object]] = set()
    shown: Counter[bool] = Counter()
    for hit in _memories_before_their_sources([*unread, *hits, *_unread_statements(found.unread)]):
        name = (hit.id, hit.kind == "message" and hit.sources[0].session_id)
        if name in seen or window.has(hit):
            continue
        seen.add(name)
        # An old question tells nothing, unless the query is about what was asked.
        if (
            hit.role == "user"
            and only_asks(hit.text)
            and not (intent.overview or intent.last_session)
        ):
            continue
        is_assistant = hit.role == "assistant"
        is_best = shown.total() < _BEST_HITS or (intent.assistant and not shown[True])
        sizes = _BEST_EXCERPT if is_best else _ASSISTANT_EXCERPT if is_assistant else _USER_EXCERPT
        text = excerpt(hit.text, weights, *sizes)
        if text and (news := told.news(hit.model_copy(update={"text": text}))):
            shown[is_assistant] += 1
            yield news


def _unread_statements(unread: Sequence[Found], hits: Sequence[Found] = ()) -> list[Found]:
    """They are given whatever the query, since the facts that they may hold are not there yet."""
    scores = {hit.passage: hit.score for hit in hits}
    statements = [
        hit.model_copy(update={"score": scores.get(hit.passage, 0)})
        for hit in unread
        if subjects(hit.text) and not only_asks(hit.text) and not is_pleasantry(hit.text)
    ]
    return statements[:_MAX_UNREAD]


def _memories_before_their_sources(hits: Sequence[Found]) -> Iterator[Found]:
    """A memory is the shorter way to say it, and its source then shows only what it adds."""
    memories = {hit.id: hit for hit in hits if hit.kind == "memory"}
    for hit in hits:
        yield from (memories[claim.id] for claim in hit.claims if claim.id in memories)
        yield hit


def _weights(query: str, hits: Sequence[Found]) -> dict[str, float]:
    """A word that most hits hold does little to tell one sentence from another."""
    texts = [fold(hit.text) for hit in hits]
    return {stem: 1 / (2 + sum(stem in text for text in texts)) for stem in stems(query[-1000:])}


def digests_to_show(found: SearchResult, query: str, intent: Intent) -> list[PastSession]:
    """In order of priority."""
    asked = stems(query[-1000:])
    hits = Counter(source.session_id for hit in found.hits[:10] for source in hit.sources[-1:])

    def bearing(session: PastSession) -> int:
        return hits[session.session_id] + len(asked & stems(f"{session.title} {session.text}"))

    last = [session for session in found.sessions if session.is_last]
    others = sorted((s for s in found.sessions if not s.is_last), key=bearing, reverse=True)
    if intent.overview:
        on_subject = [session for session in others if bearing(session) and intent.has_subject]
        return (last + (on_subject or others))[:_MAX_DIGESTS]
    # Otherwise a digest helps only if the query takes up the subject of a longer conversation.
    taken_up = [
        session
        for session in others
        if session.messages > 4
        and hits[session.session_id] > 1
        and len(asked & stems(session.title or "")) >= min(2, len(asked) or 1)
    ]
    return last + taken_up[:1]
