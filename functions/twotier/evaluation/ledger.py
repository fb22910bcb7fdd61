"""One user's facts and memories, kept current by the store's rules without a database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from twotier.models.claims import items_of
from twotier.models.extraction import Proposals

Moment = tuple[datetime, int]
"""When a message was said, then its place in the order of arrival."""


@dataclass(frozen=True)
class Claim:
    """A fact's value or a memory's text, as stated once. None is an unset fact."""

    text: str | None
    stated: Moment
    ends_on: date | None
    fact: str | None = None

    def holds_on(self, day: date) -> bool:
        return self.text is not None and (self.ends_on is None or day <= self.ends_on)


class Ledger:
    """Claims compete in groups, and the one stated last is current."""

    def __init__(self) -> None:
        self._by_key: dict[str, list[Claim]] = {}
        self._rivals: list[list[Claim]] = []

    def apply(
        self, proposals: Proposals, moments: Mapping[int, Moment], shown: Sequence[Claim]
    ) -> None:
        """`moments` is by message number; `shown` holds the memories numbered from 1."""
        for fact in proposals.facts:
            stated = max(moments[number] for number in fact.sources)
            self._by_key.setdefault(fact.key, []).append(Claim(fact.value, stated, fact.ends_on))
        for memory in proposals.memories:
            stated = max(moments[number] for number in memory.sources)
            texts = {memory.text}
            if memory.replaces:
                texts.add(shown[memory.replaces - 1].text or "")
            if memory.replaces_proposal:
                texts.add(proposals.memories[memory.replaces_proposal - 1].text)
            self._compete(Claim(memory.text, stated, memory.ends_on, memory.fact), texts)

    def facts(self, day: date) -> dict[str, Claim]:
        newest = {key: _newest(claims) for key, claims in self._by_key.items()}
        return {key: claim for key, claim in newest.items() if claim.holds_on(day)}

    def memories(self, day: date) -> list[Claim]:
        newest = (_newest(claims) for claims in self._rivals)
        return [claim for claim in newest if claim.holds_on(day) and self._fact_stands(claim)]

    def _compete(self, claim: Claim, rival_texts: set[str]) -> None:
        joined, others = [], []
        for rivals in self._rivals:
            if any(rival.text in rival_texts for rival in rivals):
                joined += rivals
            else:
                others.append(rivals)
        self._rivals = [*others, [*joined, claim]]

    def _fact_stands(self, memory: Claim) -> bool:
        """Whether the fact that a memory restates still has the value that it had then."""
        claims = self._by_key.get(memory.fact or "", [])
        until_then = [claim for claim in claims if claim.stated <= memory.stated]
        if not until_then:
            return not claims
        then, now = (set(items_of((_newest(c).text or "").lower())) for c in (until_then, claims))
        named = {item for item in then if item in (memory.text or "").lower()}
        return (named or then) <= now


def _newest(claims: list[Claim]) -> Claim:
    # Of two claims in one message, the later one is the correction.
    return max(reversed(claims), key=lambda claim: claim.stated)
