"""What a delete or an edit takes along."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from twotier.core.memory.current import newest
from twotier.core.memory.lists import folded_items, items_named, spells_out, without
from twotier.models.claims import AnyClaim, FactClaim, MemoryClaim, Statement, StoredClaim


def said_since_deleted(claims: list[AnyClaim], deleted_at: Mapping[bytes, int]) -> list[AnyClaim]:
    """A deleted claim, known by its digest, is learned again only from what is said afterwards."""
    return [
        replace(claim, statements=later)
        for claim in claims
        if (later := [s for s in claim.statements if s.seq > deleted_at.get(claim.digest, 0)])
    ]


def goes_with_memory(claim: StoredClaim, memory: StoredClaim, *, is_restated: bool) -> bool:
    """Whether deleting a memory takes back a claim that the same message made."""
    if claim.row in (memory.row, memory.fact_row):
        return True
    # A fact that it spells out goes too, unless that has a memory of its own, or is the name,
    # which any memory may use for its subject.
    if claim.kind != "fact" or claim.text is None or is_restated or claim.topic == "name":
        return False
    return spells_out(memory.text or "", claim.text)


def shortened_lists(
    deleted: str, values: Iterable[tuple[int, str, str | None]]
) -> Iterator[tuple[int, str]]:
    """With "nuts" deleted, a later "nuts, shellfish" that only carried it along loses it too.

    Takes the fact's values, oldest first: the row, the value, and the words that stated it, or None
    if it was set directly or its message is gone. Gives the rows that change, with their new value.
    """
    lost = folded_items(deleted)
    for row, value, said in values:
        carried = set() if said is None else lost - items_named(deleted, said)
        kept = folded_items(value) - carried
        if kept and kept != folded_items(value):
            yield row, without(value, carried)
        lost -= kept


def reword(
    old: StoredClaim, text: str, claims: list[StoredClaim], said: Statement
) -> tuple[MemoryClaim, list[FactClaim]]:
    """The new wording, and the new value of the fact that the memory restates, if that changes."""
    ends_at = old.ends_at if old.ends_at and old.ends_at > said.said_at else None
    memory = MemoryClaim(
        text, [replace(said, ends_at=ends_at)], replaces=old.row, is_instruction=old.is_instruction
    )
    fact = next((claim for claim in claims if claim.row == old.fact_row), None)
    if fact is None or fact.text is None:
        return memory, []
    # The fact follows the memory, for as long as the memory names its value.
    lost = items_named(fact.text, old.text or "") - items_named(fact.text, text)
    if not lost:
        return replace(memory, restates=FactClaim(fact.topic, fact.text, [])), []
    value = newest(claims, "fact")[fact.topic].text or ""
    if lost.isdisjoint(folded_items(value)):
        return memory, []
    return memory, [FactClaim(fact.topic, without(value, lost) or None, [said])]


def id_after_rewording(old: StoredClaim, same_text: StoredClaim | None) -> str:
    """The id stays, unless the new text is that of another memory, which has its own."""
    return old.name if same_text is None or same_text.wording_of == old.name else same_text.name
