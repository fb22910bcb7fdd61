"""Fits a context into its token budget.

In order of priority, with the share of the budget that each may take on the first pass:

1. the latest exchange (half), or the newest messages (a quarter)
2. facts (half of what is left)
3. statements that the worker has not read yet, then recalled items (half of what is left)
4. the summary (half of what is left)
5. the rest of the window, newest first

What is left after that goes to the facts and recalled items that did not fit.
"""

from dataclasses import dataclass
from datetime import date

from twotier.core.retrieval import block
from twotier.core.retrieval.candidates import Shown, wanted_hits
from twotier.core.retrieval.window import cut_to_fit, exchanges, paired, tokens_of
from twotier.models.basics import MAX_TOP_K
from twotier.models.messages import Message
from twotier.models.recall import Hit, SystemParts
from twotier.text.tokens import count_tokens, cut_to_tokens


@dataclass(frozen=True)
class Material:
    facts: dict[str, str]
    messages: list[Message]
    summary: str | None
    hits: list[Hit]
    unextracted: list[Hit]
    today: date
    top_k: int = MAX_TOP_K
    session_id: str | None = None


@dataclass(frozen=True)
class Fitted:
    system: str
    system_parts: SystemParts
    messages: list[Message]
    facts: dict[str, str]
    recalled: list[Hit]
    summary: str | None
    tokens: int


def sure_window_bytes(max_tokens: int) -> int:
    """How much of the window's newest text fits whatever else there is: about a quarter."""
    return max_tokens * 3 // 4


def fit(material: Material, max_tokens: int) -> Fitted:
    packing = _Packing(material, max_tokens)
    held = packing.hold_for_window()
    packing.add_facts(packing.left // 2)
    packing.add_hits(packing.left // 2)
    packing.add_summary(packing.left // 2)
    packing.add_window(held)
    packing.drop_repeats()
    packing.add_facts(packing.left)
    packing.add_hits(packing.left)
    return packing.result()


class _Packing:
    def __init__(self, material: Material, max_tokens: int) -> None:
        self._material = material
        self._exchanges = exchanges(paired(material.messages))
        self._wanted = wanted_hits(material.unextracted, material.hits)
        self._max_tokens = self.left = max_tokens
        self._opened: set[str] = set()
        self._facts: dict[str, str] = {}
        self._hits: dict[int, Hit] = {}
        self._summary: str | None = None
        self._messages: list[Message] = []

    def hold_for_window(self) -> int:
        half, quarter = self.left // 2, self.left // 4
        latest = tokens_of(self._exchanges[-1], half) if self._exchanges else 0
        held = max(min(latest, half), min(tokens_of(self._material.messages, quarter), quarter))
        self.left -= held
        return held

    def add_facts(self, share: int) -> None:
        floor = self.left - share
        # Shortest first: a name or an allergy is not crowded out by an essay.
        for key, value in sorted(self._material.facts.items(), key=lambda fact: len(fact[1])):
            line = block.fact_line(key, value)
            if key not in self._facts and self._spend(block.FACTS_HEADING, line, floor):
                self._facts[key] = value

    def add_hits(self, share: int) -> None:
        floor = self.left - share
        for rank, hit in self._candidates().items():
            line = block.hit_line(hit)
            if rank not in self._hits and self._spend(block.RECALLED_HEADING, line, floor):
                self._hits[rank] = hit

    def add_summary(self, share: int) -> None:
        room = share - self._opening_cost(block.SUMMARY_HEADING) - 3
        summary = cut_to_tokens(self._material.summary or "", room)
        if summary and self._spend(block.SUMMARY_HEADING, block.summary_line(summary), 0):
            self._summary = summary

    def add_window(self, held: int) -> None:
        self.left += held
        for exchange in reversed(self._exchanges):
            if tokens_of(exchange, self.left) > self.left:
                # A huge exchange leaves a quarter of the room to those that led up to it.
                share = self.left * 3 // 4
                exchange = cut_to_fit(exchange, share) or cut_to_fit(exchange, self.left)
            if not exchange:
                break
            self.left -= tokens_of(exchange)
            self._messages[:0] = exchange

    def drop_repeats(self) -> None:
        """Only now is it known how far back the window reaches."""
        for rank in self._hits.keys() - self._candidates().keys():
            self.left += count_tokens(block.hit_line(self._hits.pop(rank)) + "\n")

    def _candidates(self) -> dict[int, Hit]:
        window = Shown(self._material.session_id, self._messages)
        unread, found = self._wanted
        new = [(rank, hit) for rank, hit in enumerate(unread + found) if not window.has(hit)]
        return dict(new[: len(unread) + self._material.top_k])

    def result(self) -> Fitted:
        facts = dict(sorted(self._facts.items()))
        recalled = [self._hits[rank] for rank in sorted(self._hits)]
        system = block.render(facts, self._summary, recalled, self._material.today)
        tokens = self._max_tokens - self.left
        stable = block.render(facts, None, [], self._material.today)
        per_turn = block.render({}, self._summary, recalled, self._material.today)
        parts = SystemParts(stable=stable, per_turn=per_turn)
        return Fitted(system, parts, self._messages, facts, recalled, self._summary, tokens)

    def _spend(self, heading: str, line: str, floor: int) -> bool:
        # The block's own frame is no section's expense.
        frame_tokens = self._opening_cost(heading)
        tokens = count_tokens(line + "\n", self.left)
        if self.left - tokens < floor or self.left - tokens < frame_tokens:
            return False
        self.left -= tokens + frame_tokens
        self._opened.add(heading)
        return True

    def _opening_cost(self, heading: str) -> int:
        lines = [] if self._opened else [*block.frame(self._material.today)]
        if heading not in self._opened:
            lines.append(heading)
        return sum(count_tokens(line + "\n") for line in lines)
