"""Leaves out of a context what it says already, so that each thing stands once.

Words cannot tell whether two texts mean the same. So a text is left out only if it adds no word
of its own, if the worker made the one from the other, or if it is one of a crowd of near-copies.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from twotier.models.messages import Message
from twotier.models.recall import Digest, Found
from twotier.text.common_words import ACKNOWLEDGMENTS, FILLERS, LIKING, POINTERS, TIME_WORDS
from twotier.text.excerpts import join, sentences
from twotier.text.questions import asking_share
from twotier.text.secrets import MARK
from twotier.text.terms import stem, stems
from twotier.text.tokens import CUT_MARK

_CROWD = 4
# Fewer new words than this, and the assistant is only agreeing.
_NEW_WORDS_OF_A_REPLY = 4
_EMPTY = {stem(word) for word in (FILLERS - {"first", "second", "last"}) | POINTERS | LIKING}
# A memory has a date in their place.
_TIMES = {stem(word) for word in TIME_WORDS}
_POINTING = {stem(word) for word in FILLERS}
_AGREEING = {stem(word) for word in ACKNOWLEDGMENTS}
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:no|not|never|without|cannot|hat(?:es?|ed)|dislike\w*|avoid\w*|stopped|quit"
    r"|used to|former\w*|nicht|kein\w*|pas|nunca|nao|não|non|не|нет)\b|[不没沒안못]|ない|ません",
    re.I,
)
_NUMBER_OR_NAME = re.compile(r"\d+|(?<=[^.!?:\s] )(?!I\b|User\b)[A-Z]\w+")
_CLAUSE = re.compile(r"(?<=[;，；])|(?<=\s)(?=(?:and|but)\s)")


@dataclass(frozen=True)
class _Words:
    """What a text says, as far as its words show."""

    stems: frozenset[str]
    denies: bool
    particulars: tuple[str, ...]
    """Its numbers and names, in order."""

    def covers(self, other: "_Words") -> bool:
        if not other.stems <= self.stems or other.denies != self.denies:
            return False
        own = iter(self.particulars)
        return all(one in own for one in other.particulars if one in self.particulars)


@lru_cache(maxsize=512)
def _words(text: str) -> _Words:
    particulars = tuple(_NUMBER_OR_NAME.findall(text))
    return _Words(frozenset(stems(text) - _EMPTY), bool(_NEGATION.search(text)), particulars)


class Told:
    """What the block says so far."""

    def __init__(
        self,
        facts: Mapping[str, str],
        standing: Sequence[Found],
        digests: Sequence[Digest],
        query: str,
    ) -> None:
        # By a fact's key or a hit's id.
        self._told = {key: _words(f"{key}: {value}") for key, value in facts.items()}
        self._told |= {hit.id: _words(hit.text) for hit in standing}
        noted = (sentence for digest in digests for sentence in sentences(digest.text))
        self._told |= {f"#{n}": _words(sentence) for n, sentence in enumerate(noted)}
        self._asked = _words(query).stems

    def news(self, hit: Found) -> Found | None:
        """What is left of a hit once all that is told has been taken out."""
        if hit.kind == "memory" and hit.id in self._told:
            return None
        if hit.role == "assistant":
            return hit if self._adds_to_a_reply(hit) else None
        hit = self._without_outdated_part(hit)
        parts = sentences(hit.text)
        told = {n for n, part in enumerate(parts) if self._is_told(part, hit)}
        if not told:
            return hit
        if kept := {n for n, part in enumerate(parts) if n not in told and self._adds(part, hit)}:
            return hit.model_copy(update={"text": join(parts, kept)})
        if hit.kind == "memory":  # it is as good as shown, which goes for its sources too
            self.add(hit)
        return None

    def add(self, hit: Found) -> None:
        if not hit.outdated or hit.kind == "memory":
            # A message's id is unique only in its session.
            self._told[hit.id if hit.kind == "memory" else f"/{hit.passage}"] = _words(hit.text)

    def _is_told(self, sentence: str, hit: Found) -> bool:
        said = _words(sentence)
        if not said.stems:
            return False
        taught = [(claim, _words(claim.text).stems) for claim in hit.claims]
        made = [
            told
            for claim, own in taught
            if (told := self._told.get(claim.id)) and told.stems >= own and own & said.stems
        ]
        # What the worker made of a sentence stands for it, unless much of it would be lost.
        left = said.stems.difference(*(told.stems for told in made))
        lost = left.difference(_TIMES, *(own for claim, own in taught if not claim.outdated))
        is_close = len(lost) <= len(said.stems - left) and not lost & _particulars(said)
        keeps_denial = not said.denies or not left or any(told.denies for told in made)
        if made and is_close and keeps_denial and (len(left) <= 1 or not left & self._asked):
            return True
        # One word is too little to go by: "Bergen?" is not told by "is moving to Bergen".
        return any(
            told.covers(said) and (len(said.stems) > 1 or len(told.stems) <= 2)
            for told in self._told.values()
        )

    def _adds(self, sentence: str, hit: Found) -> bool:
        """Whether a sentence is worth showing, beside one of the same text that is told."""
        said = _words(sentence).stems
        if not said or asking_share(sentence) == 1 or said <= _POINTING:
            return False
        # A memory made from it would be a hit itself, if it bore on the query.
        is_spent = any(
            2 * len(said & _words(c.text).stems) >= len(said - _TIMES) for c in hit.claims
        )
        return (
            hit.kind == "memory" or bool(said & self._asked) or not (is_spent or MARK in sentence)
        )

    def _adds_to_a_reply(self, hit: Found) -> bool:
        said = _words(hit.text).stems
        known = (told.stems for told in self._told.values() if told.stems & said)
        new = said.difference(_AGREEING, *known)
        enough = 1 if hit.is_reply or new & self._asked else _NEW_WORDS_OF_A_REPLY
        return len(new) >= enough

    def _without_outdated_part(self, hit: Found) -> Found:
        """Of "I live in Oslo and have a dog", the dog still holds after a move."""
        if hit.kind == "memory" or not hit.outdated:
            return hit
        parts = [clause for s in sentences(hit.text) for clause in _CLAUSE.split(s) if clause]
        said = [_words(part).stems for part in parts]
        outdated: set[int] = set()
        for claim in (claim for claim in hit.claims if claim.outdated):
            shared = [len(words & _words(claim.text).stems) for words in said]
            outdated |= {n for n, count in enumerate(shared) if 2 * count >= max(shared)}
        rest = {n for n, words in enumerate(said) if words} - outdated
        if not rest:
            return hit

        def match(chosen: set[int]) -> int:
            return sum(len(said[n] & self._asked) for n in chosen)

        if match(outdated) > match(rest):
            return hit.model_copy(update={"text": join(parts, outdated)})
        still = {"text": join(parts, rest), "outdated": False, "ends_at": None}
        return hit.model_copy(update=still)


def memories_within(message: Found, shown: Sequence[Found]) -> list[Found]:
    """Those that were made from a message, and that add no word to what is shown of it."""
    made = {claim.id for claim in message.claims}
    return [
        hit
        for hit in shown
        if hit.kind == "memory"
        and hit.id in made
        and hit.group == message.group
        and not (hit.ends_at or message.outdated)
        and _words(message.text).covers(_words(hit.text))
    ]


def _particulars(words: _Words) -> set[str]:
    return stems(" ".join(words.particulars))


def near_copies(hits: Sequence[Found], close_pairs: Sequence[tuple[int, int]]) -> set[int]:
    """The passages of hits that reword one thing again and again, but for the newest of each."""
    paired = {passage for pair in close_pairs for passage in pair}
    by_passage = {hit.passage: hit for hit in hits if hit.passage in paired and not hit.outdated}
    words = {passage: _words(hit.text) for passage, hit in by_passage.items()}
    crowd_of: dict[int, set[int]] = defaultdict(set)
    for a, b in close_pairs:
        if a in words and b in words and _may_be_copies(words[a], words[b]):
            crowd = crowd_of[a] | crowd_of[b] | {a, b}
            crowd_of.update(dict.fromkeys(crowd, crowd))
    copies: set[int] = set()
    for members in {frozenset(crowd) for crowd in crowd_of.values() if len(crowd) >= _CROWD}:
        counts = Counter(word for passage in members for word in words[passage].stems)
        common = {word for word, count in counts.items() if 2 * count > len(members)}
        # Four allergies are four things: they share little, and each has a word of its own.
        if len(common) >= 2 and any(words[passage].stems <= common for passage in members):
            newest = max(members, key=lambda passage: (by_passage[passage].said_at, passage))
            copies |= members - {newest}
    return copies


def _may_be_copies(a: _Words, b: _Words) -> bool:
    return a.denies == b.denies and a.particulars == b.particulars


class Shown:
    """The part of a window that goes to the model."""

    def __init__(self, session_id: str | None, messages: Sequence[Message]) -> None:
        self._texts = {(session_id, message.id): message.text for message in messages}
        self._forms = set(map(_form, self._texts.values()))

    def has(self, hit: Found) -> bool:
        if hit.group:  # its sessions are not the user's, whatever their ids
            return False
        if _form(hit.text) in self._forms:
            return True
        texts = [self._texts.get((s.session_id, s.message_id)) for s in hit.sources]
        if hit.kind == "message":
            return any(text and (CUT_MARK not in text or hit.text in text) for text in texts)
        # That a memory has ended is news, whatever the window says.
        is_from_window = all(text and CUT_MARK not in text for text in texts)
        return 0 < len(texts) == hit.source_count and is_from_window and not hit.outdated


def _form(text: str) -> str:
    return " ".join(text[:2000].casefold().split()).rstrip(".!")
