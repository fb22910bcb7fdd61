"""Fits a context into its token budget. docs/context.md explains it to users.

The stable part is fitted first, into a fixed share, so that it is the same for any query and any
window. Then, in order of priority, with the share of what is left that each may take at first:

1. the latest exchange (half), or the newest messages (a quarter)
2. digests (a third)
3. recalled items (half)
4. the summary (half)
5. the rest of the window, newest first

What is left after that goes to whatever did not fit.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from twotier.core.retrieval import block
from twotier.core.retrieval.block import Owner, Section
from twotier.core.retrieval.repeats import Shown, Told, memories_within
from twotier.core.retrieval.selection import digests_to_show, hits_in_order, shortened, word_weights
from twotier.core.retrieval.window import fit_window, tokens_held_for, tokens_of
from twotier.models.messages import Message
from twotier.models.recall import Digest, Found, Hit, SearchResult, StandingHit, SystemParts
from twotier.text.intents import read_intent
from twotier.text.tokens import count_tokens, cut_to_tokens

_STABLE_SHARE = 0.4
_STANDING_TOKENS = 200
# The assistant writes pages, and would crowd out the user's own words.
_ASSISTANT_SHARE = 0.4
_ASSISTANT_SHARE_IF_ASKED = 0.6
_DIGEST_TOKENS = 250  # one, with the frame
_TOKENS_A_HIT = 60
_LABEL_TOKENS = 24
_BEST_HITS = 2

Place = tuple[Any, ...]


@dataclass(frozen=True)
class Material:
    today: date
    facts: dict[str, str] = field(default_factory=dict)
    group_facts: dict[str, dict[str, str]] = field(default_factory=dict)
    fact_ends: dict[tuple[str | None, str], datetime] = field(default_factory=dict)
    """By group (None for the owner's own) and key."""
    messages: list[Message] = field(default_factory=list)
    starts_session: bool = True
    """Whether the first of `messages` is the session's first."""
    summary: str | None = None
    found: SearchResult = field(default_factory=SearchResult)
    query: str = ""
    top_k: int | None = None
    session_id: str | None = None
    owner: Owner = "user"


@dataclass(frozen=True)
class Fitted:
    system: str
    system_parts: SystemParts
    messages: list[Message]
    facts: dict[str, str]
    group_facts: dict[str, dict[str, str]]
    standing: list[StandingHit]
    recalled: list[Hit]
    digests: list[Digest]
    summary: str | None
    tokens: int


def hits_wanted(max_tokens: int) -> int:
    """How many hits the search should give, for the budget to be what limits them."""
    return min(max(max_tokens // _TOKENS_A_HIT, 10), 100)


def sure_window_bytes(max_tokens: int) -> int:
    """How much of the window's newest text fits whatever else there is, in any script."""
    return int(max_tokens * (1 - _STABLE_SHARE)) // 4


def fit(material: Material, max_tokens: int) -> Fitted:
    return _Packing(material).fit(max_tokens)


class _Block:
    """Lines, each with its place in its section, and what they cost with their frame."""

    def __init__(self, today: date | None, owner: Owner) -> None:
        self.today = today
        self.owner = owner
        self.tokens = 0
        self.lines: dict[Section, dict[Place, str]] = {section: {} for section in Section}

    def frame_tokens(self, section: Section) -> int:
        """What the section's next line would bring along."""
        if self.lines[section]:
            return 0
        frame = [section.format(owner=self.owner)]
        if not self.tokens:
            frame += [*block.TAGS, block.date_line(self.today)] if self.today else block.TAGS
        if section in block.NOTES and not any(self.lines[s] for s in block.NOTES):
            frame.append(block.WARNING.format(owner=self.owner))
        return sum(map(_line_tokens, frame))

    def add(self, section: Section, place: Place, line: str, limit: int) -> int:
        """Adds the line if the block then takes at most `limit` tokens. Gives its cost, or 0."""
        cost = self.frame_tokens(section) + _line_tokens(line, limit)
        if self.tokens + cost > limit:
            return 0
        self.tokens += cost
        self.lines[section][place] = line
        return cost

    def remove(self, section: Section, place: Place) -> None:
        self.tokens -= _line_tokens(self.lines[section].pop(place))


def _line_tokens(line: str, stop_at: int | None = None) -> int:
    return count_tokens(line, stop_at) + 1


def _render(*blocks: _Block, today: date | None) -> str:
    placed = {s: sorted(item for b in blocks for item in b.lines[s].items()) for s in Section}
    lines = {s: [line for _, line in items] for s, items in placed.items()}
    return block.render(lines, today, blocks[0].owner)


class _Packing:
    def __init__(self, material: Material) -> None:
        self._material = material
        self._intent = read_intent(material.query if material.top_k != 0 else "")
        # What is in the block, by group. Keys and ids are unique only within one owner.
        self._facts: dict[str | None, dict[str, str]] = defaultdict(dict)
        self._standing: dict[tuple[str | None, str], StandingHit] = {}

    def fit(self, max_tokens: int) -> Fitted:
        material, found = self._material, self._material.found
        stable = _Block(material.today, material.owner)
        self._add_lasting(stable, int(max_tokens * _STABLE_SHARE))
        room = max_tokens - stable.tokens

        per_turn = _Block(None if stable.tokens else material.today, material.owner)
        limit = room - tokens_held_for(material.messages, room)
        if not stable.tokens:  # in a very small budget, their share does not hold the frame
            self._add_lasting(per_turn, limit)
        digests = self._add_digests(per_turn, max(limit // 3, min(limit, _DIGEST_TOKENS)))
        for_hits = (limit - per_turn.tokens) // 2 if found.hits or found.unread else 0
        summary = self._add_summary(per_turn, limit - per_turn.tokens - for_hits)
        messages = self._window(room - per_turn.tokens - for_hits)

        limit = room - tokens_of(messages)
        self._add_lasting(per_turn, limit - for_hits)
        hits = self._add_hits(per_turn, limit, messages, digests)
        if messages != material.messages:
            messages = max(self._window(room - per_turn.tokens), messages, key=len)
            hits = self._drop_repeats(per_turn, hits, messages)
        self._add_lasting(per_turn, room - tokens_of(messages))
        return Fitted(
            system=_render(stable, per_turn, today=material.today),
            system_parts=SystemParts(
                stable=_render(stable, today=material.today),
                per_turn=_render(per_turn, today=per_turn.today),
            ),
            messages=messages,
            facts=dict(sorted(self._facts[None].items())),
            group_facts={g: dict(sorted(self._facts[g].items())) for g in material.group_facts},
            standing=list(self._standing.values()),
            recalled=sorted(hits, key=lambda hit: -hit.score),
            digests=sorted(digests, key=lambda digest: digest.started_at),
            summary=summary,
            tokens=stable.tokens + per_turn.tokens + tokens_of(messages),
        )

    def _window(self, tokens: int) -> list[Message]:
        return fit_window(self._material.messages, tokens, self._material.starts_session)

    def _add_lasting(self, to: _Block, limit: int) -> None:
        """Facts and standing memories, of which neither crowds out the other."""
        self._add_standing(to, (to.tokens + limit) // 2)
        self._add_facts(to, Section.FACTS, {None: self._material.facts}, limit)
        self._add_facts(to, Section.GROUP_FACTS, dict(self._material.group_facts.items()), limit)
        self._add_standing(to, limit)

    def _add_facts(
        self,
        to: _Block,
        section: Section,
        by_group: Mapping[str | None, dict[str, str]],
        limit: int,
    ) -> None:
        facts = [(group, *fact) for group, known in by_group.items() for fact in known.items()]
        # Shortest first: a name or an allergy is not crowded out by an essay.
        for group, key, value in sorted(facts, key=lambda fact: len(fact[2])):
            if key not in self._facts[group]:
                line = block.fact_line(
                    key, value, self._material.fact_ends.get((group, key)), group
                )
                if to.add(section, (group, key), line, limit):
                    self._facts[group][key] = value

    def _add_standing(self, to: _Block, limit: int) -> None:
        for why, found in self._material.found.standing:
            if (found.group, found.id) not in self._standing:
                text = cut_to_tokens(found.text, _STANDING_TOKENS)
                hit = StandingHit(**found.model_dump() | {"text": text, "why": why})
                if to.add(
                    block.standing_section(hit), _in_time(found), block.standing_line(hit), limit
                ):
                    self._standing[hit.group, hit.id] = hit

    def _add_digests(self, to: _Block, limit: int) -> list[Digest]:
        return [
            digest
            for digest in digests_to_show(self._material.found, self._material.query, self._intent)
            if to.add(
                Section.DIGESTS,
                (digest.started_at, digest.session_id),
                block.digest_line(digest),
                limit,
            )
        ]

    def _add_summary(self, to: _Block, room: int) -> str | None:
        text = " ".join((self._material.summary or "").split())
        summary = cut_to_tokens(text, (room - to.frame_tokens(Section.SUMMARY)) // 2)
        line = block.summary_line(summary)
        return summary if summary and to.add(Section.SUMMARY, (), line, to.tokens + room) else None

    def _add_hits(
        self, to: _Block, limit: int, window: list[Message], digests: list[Digest]
    ) -> list[Found]:
        material = self._material
        told = {group: self._told(group, digests) for group in (None, *material.group_facts)}
        shown = Shown(material.session_id, window)
        weights = word_weights(material.query, material.found.hits)
        share = _ASSISTANT_SHARE_IF_ASKED if self._intent.assistant else _ASSISTANT_SHARE
        for_assistant, by_assistant = int(share * (limit - to.tokens)), 0
        hits: list[Found] = []
        for found in hits_in_order(material.found, self._intent, material.top_k):
            is_assistant = found.role == "assistant"
            # The assistant's first is let in whatever its share.
            room = limit - to.tokens
            room = (
                min(room, for_assistant - by_assistant) if is_assistant and by_assistant else room
            )
            if len(hits) == material.top_k or room <= _LABEL_TOKENS or shown.has(found):
                continue
            is_asked_for = is_assistant and self._intent.assistant and not by_assistant
            for_text = room - to.frame_tokens(Section.RECALLED) - _LABEL_TOKENS
            part = shortened(found, weights, for_text, len(hits) < _BEST_HITS or is_asked_for)
            if (hit := part and told[part.group].news(part)) and (
                cost := to.add(
                    Section.RECALLED, _in_time(hit), block.hit_line(hit, to.owner), to.tokens + room
                )
            ):
                by_assistant += cost if is_assistant else 0
                told[hit.group].add(hit)
                for memory in memories_within(hit, hits):
                    to.remove(Section.RECALLED, _in_time(memory))
                    hits.remove(memory)
                hits.append(hit)
        return hits

    def _told(self, group: str | None, digests: list[Digest]) -> Told:
        """Each owner's apart: that the team is in Oslo does not tell that the user is."""
        standing = [
            hit
            for _, hit in self._material.found.standing
            if hit.group == group and (group, hit.id) in self._standing
        ]
        return Told(self._facts[group], standing, [] if group else digests, self._material.query)

    def _drop_repeats(self, of: _Block, hits: list[Found], window: list[Message]) -> list[Found]:
        """The window has grown into the room that the hits left, and may now hold some of them."""
        shown = Shown(self._material.session_id, window)
        for hit in filter(shown.has, hits):
            of.remove(Section.RECALLED, _in_time(hit))
        return [hit for hit in hits if not shown.has(hit)]


def _in_time(hit: Found) -> Place:
    return hit.said_at, hit.seq, hit.passage, hit.id, hit.group or ""
