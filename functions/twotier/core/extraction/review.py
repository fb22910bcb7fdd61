"""The model proposes, code decides."""

import re
from collections.abc import Sequence

from twotier.errors import BadModelOutput
from twotier.models.basics import MAX_FACT_CHARS, is_id
from twotier.models.extraction import (
    ExtractionRequest,
    FactProposal,
    MemoryProposal,
    Proposals,
    renumbered,
)
from twotier.text.clean import storable
from twotier.text.secrets import holds_secret, is_secret_key, redact

_MAX_MEMORY_CHARS = 2_000
_MAX_SUMMARY_CHARS = 4_000


def review(
    request: ExtractionRequest, proposals: Proposals, *, fact_keys: Sequence[str] = ()
) -> Proposals:
    """The proposals that may be stored, each citing only the new user messages that it came from.

    An answer that refers to something it was not shown cannot be trusted in any part, and raises
    BadModelOutput. A well-formed proposal that we do not want is dropped.
    """
    _check_citations(request, proposals)
    citable = {m.number for m in request.messages if m.is_new and m.role == "user"}
    keys = _Keys(request, fact_keys)
    facts = (_fact(fact, citable, keys) for fact in proposals.facts)
    memories = [_memory(memory, citable, keys) for memory in proposals.memories]
    return Proposals(
        reason=proposals.reason,
        # Of two values for a key from one message, the later is meant.
        facts=list({(f.key, f.sources[-1]): f for f in facts if f}.values()),
        memories=renumbered({n: memory for n, memory in enumerate(memories, 1) if memory}),
        summary=_summary(request, proposals.summary),
    )


def _check_citations(request: ExtractionRequest, proposals: Proposals) -> None:
    messages = {message.number for message in request.messages}
    memories = {None, *(memory.number for memory in request.memories)}
    cited = [p.sources for p in proposals.facts] + [p.sources for p in proposals.memories]
    if not all(sources and messages.issuperset(sources) for sources in cited):
        raise BadModelOutput("A proposal cites no message, or one that the model was not shown.")
    if not memories.issuperset(memory.replaces for memory in proposals.memories):
        raise BadModelOutput("A proposal replaces a memory that the model was not shown.")
    positions = {None, *range(1, len(proposals.memories) + 1)}
    if not positions.issuperset(memory.replaces_proposal for memory in proposals.memories):
        raise BadModelOutput("A proposal replaces another that the answer does not hold.")


class _Keys:
    """Maps a proposed key to the spelling that is in use, or to None if it is not allowed."""

    def __init__(self, request: ExtractionRequest, allowed: Sequence[str]) -> None:
        self._spellings = {_snake_case(key): key for key in allowed or request.facts}
        self._closed = bool(allowed)

    def __call__(self, proposed: str) -> str | None:
        plain = _snake_case(proposed)
        key = self._spellings.get(plain, None if self._closed else plain)
        return key if key and is_id(key) and not is_secret_key(key) else None


def _snake_case(key: str) -> str:
    return re.sub(r"[\W_]+", "_", key.lower()).strip("_")


def _fact(fact: FactProposal, citable: set[int], keys: _Keys) -> FactProposal | None:
    key, sources = keys(fact.key), sorted(citable.intersection(fact.sources))
    value = None if fact.value is None else _tidy(fact.value)[:MAX_FACT_CHARS]
    if not key or not sources or value == "" or (value and holds_secret(value)):
        return None
    return fact.model_copy(update={"key": key, "value": value, "sources": sources})


def _memory(memory: MemoryProposal, citable: set[int], keys: _Keys) -> MemoryProposal | None:
    text, sources = _tidy(memory.text), sorted(citable.intersection(memory.sources))
    if not text or not sources or holds_secret(text):
        return None
    fact = keys(memory.fact) if memory.fact else None
    return memory.model_copy(
        update={"text": text[:_MAX_MEMORY_CHARS], "sources": sources, "fact": fact}
    )


def _summary(request: ExtractionRequest, summary: str | None) -> str | None:
    if request.summary is None:
        return None
    if summary is None:
        raise BadModelOutput("The model left out the summary that it was asked for.")
    return redact(_tidy(summary))[:_MAX_SUMMARY_CHARS] or None


def _tidy(text: str) -> str:
    return " ".join(storable(text).split())
