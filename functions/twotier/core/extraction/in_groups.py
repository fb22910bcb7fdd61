"""What a group may learn from its members. A member speaks for themselves, and commands nobody."""

import re
from collections.abc import Iterable, Mapping

from twotier.models.basics import UserKey, digest
from twotier.models.batches import KnownMemory, StoredMessage
from twotier.models.extraction import MemoryProposal, Proposals


class Speakers:
    """Names each member: as their message does, or another of theirs, or by a lasting label."""

    def __init__(self, group: UserKey, messages: Iterable[StoredMessage]) -> None:
        self._group = group
        said = sorted((m for m in messages if m.message.role == "user"), key=lambda m: m.seq)
        self._names = {m.author: m.message.name for m in said if m.message.name}

    def name(self, stored: StoredMessage) -> str | None:
        if stored.message.name or stored.message.role != "user" or not stored.author:
            return stored.message.name
        label = f"Member {digest(self._group, stored.author).hex()[:6]}"
        return self._names.get(stored.author, label)


def for_group(
    reviewed: Proposals,
    messages: Mapping[int, StoredMessage],
    known: Mapping[int, KnownMemory],
    speakers: Speakers,
) -> Proposals:
    """`messages` and `known` are by the numbers that the extractor was shown."""

    def names(memory: MemoryProposal) -> list[str]:
        given = (speakers.name(messages[number]) for number in memory.sources)
        return list(dict.fromkeys(filter(None, given)))

    def authors(memory: MemoryProposal) -> set[UserKey]:
        return {author for number in memory.sources if (author := messages[number].author)}

    def is_personal(memory: MemoryProposal) -> bool:
        if memory.kind == "instruction":
            return True
        # An extractor that knows nothing of groups makes the speaker the subject.
        says_so = _mentions(memory.text, [*names(memory), "the user"])
        return memory.kind != "assistant" and (
            says_so if memory.personal is None else memory.personal
        )

    def may_replace(memory: MemoryProposal, text: str, its_authors: Iterable[UserKey]) -> bool:
        if not is_personal(memory):
            return True
        if theirs := set(its_authors):
            return theirs <= authors(memory)
        return _mentions(text, names(memory) or ["the user"])

    def signed(memory: MemoryProposal) -> str:
        said_by = names(memory)
        if memory.kind == "assistant" or not said_by or _mentions(memory.text, said_by):
            return memory.text
        return f"{', '.join(said_by)}: {memory.text}"

    def limited(memory: MemoryProposal) -> MemoryProposal:
        dropped = ["fact", "item"] if is_personal(memory) else []
        # What stands in every context is the app's, and a successor would take its place there.
        if (old := known.get(memory.replaces or 0)) and (
            old.is_instruction or old.pinned or not may_replace(memory, old.text, old.authors)
        ):
            dropped.append("replaces")
        if memory.replaces_proposal:
            rival = reviewed.memories[memory.replaces_proposal - 1]
            if not may_replace(memory, signed(rival), authors(rival)):
                dropped.append("replaces_proposal")
        kind = "note" if memory.kind == "instruction" else memory.kind
        changed = {"text": signed(memory), "kind": kind}
        return memory.model_copy(update=dict.fromkeys(dropped) | changed)

    personal = {
        (m.fact, number) for m in reviewed.memories if is_personal(m) for number in m.sources
    }
    facts = [f for f in reviewed.facts if personal.isdisjoint((f.key, n) for n in f.sources)]
    memories = [limited(memory) for memory in reviewed.memories]
    return reviewed.model_copy(update={"facts": facts, "memories": memories})


def _mentions(text: str, names: Iterable[str]) -> bool:
    """The name stands alone, except in scripts that put no space around it."""
    return any(
        re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text, re.IGNORECASE)
        for name in names
    )
