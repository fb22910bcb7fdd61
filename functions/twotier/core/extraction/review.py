"""The model proposes, code decides."""

import re
from collections.abc import Sequence

from twotier.core.extraction.citations import well_cited
from twotier.core.extraction.forget_requests import allowed_requests, is_forgotten
from twotier.core.extraction.own_words import is_in_own_words
from twotier.core.extraction.temporary import with_ends
from twotier.errors import BadModelOutput
from twotier.models.basics import MAX_FACT_CHARS
from twotier.models.extraction import (
    DigestProposal,
    ExtractionRequest,
    FactProposal,
    MemoryProposal,
    Proposals,
    Repeats,
    renumbered,
)
from twotier.models.ids import is_key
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

    An answer that refers to something it was not shown raises BadModelOutput. A well-formed
    proposal that we do not want is dropped.
    """
    if flaw := well_cited(request, proposals)[1]:
        raise BadModelOutput(flaw)
    keys = _Keys(request, fact_keys)
    forget = allowed_requests(request, proposals.forget)
    checked = (_fact(fact, request, keys) for fact in proposals.facts)
    # Of two values for a key from one message, the later is meant.
    facts = list({(f.key, f.sources[-1]): f for f in checked if f}.values())
    tidied = enumerate((_memory(memory, request, keys) for memory in proposals.memories), 1)
    kept = {n: m for n, m in tidied if m and not is_forgotten(m, forget, request)}
    memories = renumbered({n: _with_item(m, facts, request) for n, m in kept.items()})
    facts = [fact for fact in facts if not is_forgotten(fact, forget, request)]
    facts = [fact for fact in facts if not _is_only_an_instruction(fact, memories)]
    facts, memories = with_ends(request, facts, [_linked(m, memories, request) for m in memories])
    return Proposals(
        reason=proposals.reason,
        facts=facts,
        memories=memories,
        summary=_summary(request, proposals.summary),
        digests=_digests(request, proposals.digests),
        forget=forget,
        repeats=_repeats(request, proposals.repeats),
    )


class _Keys:
    """Maps a proposed key to the spelling that is in use, or to None if it is not allowed."""

    def __init__(self, request: ExtractionRequest, allowed: Sequence[str]) -> None:
        self._known = request.facts
        self._allowed = {_snake_case(key) for key in allowed}
        self._spellings = {_snake_case(key): key for key in (*allowed, *request.facts)}

    def __call__(self, proposed: str) -> str | None:
        plain = _snake_case(proposed)
        if self._allowed and plain not in self._allowed:
            return None
        key = proposed if proposed in self._known else self._spellings.get(plain, plain)
        return key if key and is_key(key) and not is_secret_key(key) else None


def _snake_case(key: str) -> str:
    return re.sub(r"[\W_]+", "_", key.lower()).strip("_")


def _new_sources(cited: Sequence[int], request: ExtractionRequest, role: Role) -> list[int]:
    return [m.number for m in request.messages if m.number in cited and m.is_new and m.role == role]


def _fact(fact: FactProposal, request: ExtractionRequest, keys: _Keys) -> FactProposal | None:
    key, sources = keys(fact.key), _new_sources(fact.sources, request, "user")
    if not key or not sources:
        return None
    value = None if fact.value is None else _tidy(fact.value)[:MAX_FACT_CHARS]
    if fact.items:
        items = _distinct(fact.items, request.values_of(key))
        value = ", ".join(items)
    else:
        # An extractor that knows nothing of items repeats a list as the text that it was shown.
        items = list(request.items.get(key, ())) if value == request.facts.get(key) else []
    if value == "" or (value and (len(value) > MAX_FACT_CHARS or holds_secret(value))):
        return None
    changed = {"key": key, "value": value, "items": items or None, "sources": sources}
    return fact.model_copy(update=changed)


def _distinct(items: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each item once, and a known one in the spelling that it has."""
    spellings = {item.casefold(): item for item in known}
    tidy = filter(None, map(_tidy, items))
    return list(dict.fromkeys(spellings.setdefault(item.casefold(), item) for item in tidy))


def _with_item(
    memory: MemoryProposal, facts: Sequence[FactProposal], request: ExtractionRequest
) -> MemoryProposal:
    """A memory of a list is about one of its items, or else about all of it."""
    key = memory.fact or ""
    stated = [fact for fact in facts if fact.key == key and set(fact.sources) & set(memory.sources)]
    items = (stated[-1].items if stated else request.items.get(key)) or ()
    if memory.item is None:
        added = [item for item in items if item not in request.values_of(key)]
        return memory.model_copy(update={"item": added[0] if len(added) == 1 else None})
    item = next((item for item in items if item.casefold() == _tidy(memory.item).casefold()), None)
    # That an item has left a list stays true, whatever becomes of the others.
    fact = None if items and not item else memory.fact
    return memory.model_copy(update={"item": item, "fact": fact})


def _memory(
    memory: MemoryProposal, request: ExtractionRequest, keys: _Keys
) -> MemoryProposal | None:
    text, is_assistants = _tidy(memory.text), memory.kind == "assistant"
    sources = _new_sources(memory.sources, request, "assistant" if is_assistants else "user")
    is_rewording = any(m.rewords is not None for m in request.messages if m.number in sources)
    if not text or not sources or holds_secret(text) or is_rewording:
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

    dropped = ["fact", "item"] if memory.kind in ("instruction", "assistant") else []
    shown = next((m for m in request.memories if m.number == memory.replaces), None)
    if shown and not may_replace(shown.text, shown.is_instruction):
        dropped.append("replaces")
    rival = proposed[memory.replaces_proposal - 1] if memory.replaces_proposal else None
    if rival and not may_replace(rival.text, rival.kind == "instruction"):
        dropped.append("replaces_proposal")
    return memory.model_copy(update=dict.fromkeys(dropped))


def _repeats(request: ExtractionRequest, answers: Sequence[Repeats]) -> list[Repeats]:
    shown = {check.number: {c.number for c in check.candidates} for check in request.checks}
    found: dict[int, set[int]] = {}
    for answer in answers:
        if answer.check not in shown or not shown[answer.check].issuperset(answer.candidates):
            raise BadModelOutput("An answer names a check or candidate that was not shown.")
        found.setdefault(answer.check, set()).update(answer.candidates)
    return [Repeats(check=check, candidates=sorted(numbers)) for check, numbers in found.items()]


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
