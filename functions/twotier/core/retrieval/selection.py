"""Chooses what a context recalls: which hits, which part of each, and which digests."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from twotier.core.retrieval.repeats import near_copies
from twotier.models.recall import Found, PastSession, SearchResult
from twotier.text.common_words import ABOUT_TALK
from twotier.text.excerpts import excerpt
from twotier.text.intents import Intent, is_pleasantry
from twotier.text.questions import only_asks, subjects
from twotier.text.terms import fold, stem, stems

_MAX_UNREAD = 5
_MAX_DIGESTS = 8
# In tokens: how long an excerpt should be, and how long one sentence or piece of code may be.
_BEST_EXCERPT = (220, 600)
_USER_EXCERPT = (110, 200)
_ASSISTANT_EXCERPT = (65, 130)


def hits_in_order(found: SearchResult, intent: Intent, top_k: int | None) -> Iterator[Found]:
    """By priority, each once."""
    copies = near_copies(found.hits, found.close_pairs)
    hits = [hit for hit in found.hits if hit.passage not in copies]
    unread = _unread_statements(found.unread, hits)
    first = unread if top_k is None else unread[: top_k // 2]
    # An old question tells nothing, unless the query is about what was asked.
    wants_questions = intent.overview or intent.last_session
    seen: set[object] = set()
    for hit in _memories_before_their_sources([*first, *hits, *unread]):
        name = hit.group, hit.id if hit.kind == "memory" else hit.sources[0]
        is_question = hit.role == "user" and only_asks(hit.text) and not wants_questions
        if name not in seen and not is_question and not is_pleasantry(hit.text):
            seen.add(name)
            yield hit


def shortened(hit: Found, weights: Mapping[str, float], room: int, is_best: bool) -> Found | None:
    """The part that bears on the query. Only the best are cut further, to fit the room."""
    if is_best:
        tokens, most = (min(size, room) for size in _BEST_EXCERPT)
    else:
        tokens, most = _ASSISTANT_EXCERPT if hit.role == "assistant" else _USER_EXCERPT
    text = excerpt(hit.text, weights, tokens, most)
    return hit.model_copy(update={"text": text}) if text else None


def _unread_statements(unread: Sequence[Found], hits: Sequence[Found]) -> list[Found]:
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
    memories = {(hit.group, hit.id): hit for hit in hits if hit.kind == "memory"}
    for hit in hits:
        made = ((hit.group, claim.id) for claim in hit.claims)
        yield from (memories[name] for name in made if name in memories)
        yield hit


def word_weights(query: str, hits: Sequence[Found]) -> dict[str, float]:
    """A word that most hits hold does little to tell one sentence from another."""
    texts = [fold(hit.text) for hit in hits]
    return {word: 1 / (2 + sum(word in text for text in texts)) for word in stems(query[-1000:])}


def digests_to_show(found: SearchResult, query: str, intent: Intent) -> list[PastSession]:
    """In order of priority."""
    asked = stems(query[-1000:]) - {stem(word) for word in ABOUT_TALK}
    own = [hit for hit in found.hits if not hit.group]
    hits = Counter(source.session_id for hit in own[:20] for source in hit.sources[-1:])

    def bearing(session: PastSession) -> int:
        return hits[session.session_id] + len(asked & stems(f"{session.title} {session.text}"))

    last = [session for session in found.sessions if session.is_last]
    others = sorted((s for s in found.sessions if not s.is_last), key=bearing, reverse=True)
    if intent.overview:
        least = min(2, max([1, *map(bearing, others)]))
        on_subject = [s for s in others if bearing(s) >= least and intent.has_subject]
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
