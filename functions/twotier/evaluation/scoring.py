"""Compares what was learned with a case's labels."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from pydantic import Field

from twotier.errors import ModelFailed, ModelUnavailable
from twotier.evaluation.cases import Case, Expectation
from twotier.evaluation.patterns import matches
from twotier.evaluation.replay import Learned, replay
from twotier.models.basics import FrozenModel
from twotier.models.chat import Usage
from twotier.ports import Extractor

Kind = Literal["missed", "invented", "stale", "doubled", "leaked", "lost", "failed"]

_OUTAGES_BEFORE_STOPPING = 3


class Finding(FrozenModel):
    kind: Kind
    detail: str


class Result(FrozenModel):
    """A case passes when it has no findings."""

    name: str
    findings: list[Finding]
    facts: dict[str, str] = Field(default_factory=dict)
    memories: list[str] = Field(default_factory=list)
    digests: list[str] = Field(default_factory=list)
    forgotten: list[str] = Field(default_factory=list)
    summary: str | None = None
    usage: Usage = Field(default_factory=Usage)


def score(
    cases: Iterable[Case],
    extractor: Extractor,
    *,
    fact_keys: Sequence[str] = (),
    timeout_seconds: float,
) -> Iterator[Result]:
    """Yields each case's result. A model failure is a finding, never "nothing learned"."""
    outages = 0
    for case in cases:
        try:
            learned = replay(case, extractor, fact_keys=fact_keys, timeout_seconds=timeout_seconds)
        except ModelFailed as error:
            outages = outages + 1 if isinstance(error, ModelUnavailable) else 0
            if outages == _OUTAGES_BEFORE_STOPPING:
                raise ModelUnavailable(
                    f"Stopped: the model was unavailable for {outages} cases in a row. {error}"
                ) from error
            yield Result(name=case.name, findings=[Finding(kind="failed", detail=str(error))])
            continue
        outages = 0
        found = [*_lacking(case.expect, learned), *_unwanted(case.expect, learned)]
        found += _wrongly_removed_or_left(case.expect, learned)
        yield Result(
            name=case.name,
            findings=[Finding(kind=kind, detail=detail) for kind, detail in dict.fromkeys(found)],
            facts=learned.facts,
            memories=learned.memories,
            digests=learned.digests,
            forgotten=learned.forgotten,
            summary=learned.summary,
            usage=learned.usage,
        )


def _lacking(expect: Expectation, learned: Learned) -> Iterator[tuple[Kind, str]]:
    for key, pattern in expect.facts.items():
        value = learned.facts.get(key)
        if value is None or not matches(pattern, value):
            yield "missed", f"fact {key}: {pattern}" + (f" (it is: {value})" if value else "")
    for pattern in (*expect.memories, *expect.once):
        if not any(matches(pattern, memory) for memory in learned.memories):
            yield "missed", f"memory: {pattern}"
    for pattern in expect.digests:
        if not any(matches(pattern, digest) for digest in learned.digests):
            yield "missed", f"digest: {pattern}"
    if expect.summary and not matches(expect.summary, learned.summary or ""):
        yield "missed", f"summary: {expect.summary}"
    for key, patterns in expect.items.items():
        items = learned.items.get(key, [])
        has_all = all(any(matches(pattern, item) for item in items) for pattern in patterns)
        if not has_all or len(items) != len(patterns):
            yield "missed", f"items of {key}: {list(patterns)} (they are: {items})"


def _unwanted(expect: Expectation, learned: Learned) -> Iterator[tuple[Kind, str]]:
    for text in _claims(learned):
        if expect.nothing or any(matches(pattern, text) for pattern in expect.never):
            yield "invented", text
        elif any(matches(pattern, text) for pattern in expect.stale):
            yield "stale", text
    for pattern in expect.once:
        copies = [memory for memory in learned.memories if matches(pattern, memory)]
        if len(copies) > 1:
            yield "doubled", " / ".join(copies)


def _wrongly_removed_or_left(expect: Expectation, learned: Learned) -> Iterator[tuple[Kind, str]]:
    for text in (*_claims(learned), *learned.digests, *learned.visible):
        if any(matches(pattern, text) for pattern in expect.gone):
            yield "leaked", text
    for pattern in expect.visible:
        if not any(matches(pattern, text) for text in learned.visible):
            yield "lost", f"message: {pattern}"
    if expect.forgets and not learned.forgotten:
        yield "missed", "a request to forget"
    if not expect.forgets and not expect.gone:
        yield from (("lost", f"taken for a request to forget: {s}") for s in learned.forgotten)


def _claims(learned: Learned) -> list[str]:
    return [*(f"{key}: {value}" for key, value in learned.facts.items()), *learned.memories]
