"""The model proposes, code decides."""

import re
from collections.abc import Sequence

from twotier.core.extraction.own_words import is_in_own_words
from twotier.core.extraction.temporary import with_ends
from twotier.errors import BadModelOutput
from twotier.models.basics import MAX_FACT_CHARS, is_id
from twotier.models.extraction import (
    DigestProposal,
    ExtractionRequest,
    FactProposal,
    MemoryProposal,
    Proposals,
    renumbered,
)
from twotier.models.messages import Role
from twotier.text.clean import storable
from twotier.text.secrets import holds_secret, is_secret_key, redact

_MAX_MEMORY_CHARS = 2_000
_MAX_SUMMARY_CHARS = 4_000
_MAX_TITLE_CHARS = 80
_MAX_DIGEST_CHARS = 600

# "The assistant", "L'assistente", "El asistente".
_THE_ASSISTANT = re.compile(r"(?i)(?:\w{1,3}\W)?ass?ist[ae]nt")


def review(
    request: ExtractionRequest, proposals: Proposals, *, fact_keys: Sequence[str] = ()
) -> Proposals:
    """The proposals that may be stored, each citing only the new messages that it came from.

    An answer that refers to something it was not shown cannot be trusted in any part, and raises
    BadModelOutput. A well-formed proposal that we do not want is dropped.
    """
    _check_citations(request, proposals)
    keys = _Keys(request, fact_keys)
    checked = (_fact(fact, request, keys) for fact in proposals.facts)
    # Of two values for a key from one message, the later is meant.
    facts = list({(f.key, f.sources[-1]): f for f in checked if f}.values())
    kept = (_memory(memory, request, keys) for memory in proposals.memories)
    memories = renumbered({n: memory for n, memory in enumerate(kept, 1) if memory})
    facts = [fact for fact in facts if not _is_only_an_instruction(fact, memories)]
    facts, memories = with_ends(request, facts, [_linked(m, memories, request) for m in memories])
    return Proposals(
        reason=proposals.reason,
        facts=facts,
        memories=memories,
        summary=_summary(request, proposals.summary),
        digests=_digests(request, proposals.digests),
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


def _new_sources(cited: Sequence[int], request: ExtractionRequest, role: Role) -> list[int]:
    return [m.number for m in request.messages if m.number in cited and m.is_new and m.role == role]


def _fact(fact: FactProposal, request: ExtractionRequest, keys: _Keys) -> FactProposal | None:
    key, sources = keys(fact.key), _new_sources(fact.sources, request, "user")
    value = None if fact.value is None else _tidy(fact.value)[:MAX_FACT_CHARS]
    if not key or not sources or value == "" or (value and holds_secret(value)):
        return None
    return fact.model_copy(update={"key": key, "value": value, "sources": sources})


def _memory(
    memory: MemoryProposal, request: ExtractionRequest, keys: _Keys
) -> MemoryProposal | None:
    text, is_assistants = _tidy(memory.text), memory.kind == "assistant"
    sources = _new_sources(memory.sources, request, "assistant" if is_assistants else "user")
    if not text or not sources or holds_secret(text):
        return None
    if memory.kind == "instruction" and not _quotes_the_user(memory.quote, sources, request):
        return None
    if is_assistants and not _THE_ASSISTANT.match(text):
        text = f"The assistant: {text}"
    fact = keys(memory.fact) if memory.fact else None
    return memory.model_copy(
        update={"text": text[:_MAX_MEMORY_CHARS], "sources": sources, "fact": fact}
    )


def _quotes_the_user(quote: str | None, sources: Sequence[int], request: ExtractionRequest) -> bool:
    """An instruction is obeyed in every later chat, so no pasted page may set one."""
    return any(
        is_in_own_words(quote or "", m.text) for m in request.messages if m.number in sources
    )


def _is_only_an_instruction(fact: FactProposal, memories: Sequence[MemoryProposal]) -> bool:
    """Both would be given on every turn."""
    restating = (m for m in memories if m.fact == fact.key and set(m.sources) & set(fact.sources))
    return fact.value is not None and {memory.kind for memory in restating} == {"instruction"}


def _linked(
    memory: MemoryProposal, proposed: Sequence[MemoryProposal], request: ExtractionRequest
) -> MemoryProposal:
    """Keeps only the links that a memory of its kind may have."""

    def may_replace(text: str, is_instruction: bool) -> bool:
        if memory.kind == "assistant":
            return not is_instruction and _THE_ASSISTANT.match(text) is not None
        return not is_instruction or _quotes_the_user(memory.quote, memory.sources, request)

    dropped = ["fact"] if memory.kind in ("instruction", "assistant") else []
    shown = next((m for m in request.memories if m.number == memory.replaces), None)
    if shown and not may_replace(shown.text, shown.is_instruction):
        dropped.append("replaces")
    rival = proposed[memory.replaces_proposal - 1] if memory.replaces_proposal else None
    if rival and not may_replace(rival.text, rival.kind == "instruction"):
        dropped.append("replaces_proposal")
    return memory.model_copy(update=dict.fromkeys(dropped))


def _digests(request: ExtractionRequest, digests: Sequence[DigestProposal]) -> list[DigestProposal]:
    """One that is missing, empty or not asked for is no failure: the old one stays."""
    wanted = {digest.session for digest in request.digests}
    return [
        DigestProposal(session=d.session, title=_brief(d.title, _MAX_TITLE_CHARS), text=text)
        for d in digests
        if d.session in wanted and (text := _brief(d.text, _MAX_DIGEST_CHARS))
    ]


def _brief(text: str, chars: int) -> str:
    safe = redact(_tidy(text))
    return safe if len(safe) <= chars else safe[: chars - 1].rstrip() + "…"


def _summary(request: ExtractionRequest, summary: str | None) -> str | None:
    if request.summary is None:
        return None
    if summary is None:
        raise BadModelOutput("The model left out the summary that it was asked for.")
    return redact(_tidy(summary))[:_MAX_SUMMARY_CHARS] or None


def _tidy(text: str) -> str:
    return " ".join(storable(text).split())
