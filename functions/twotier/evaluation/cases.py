"""Labelled conversations, and how they are read from JSON Lines."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from twotier.errors import InvalidInput
from twotier.evaluation.patterns import checked
from twotier.models.basics import Input
from twotier.models.messages import NewMessage

Pattern = Annotated[str, AfterValidator(checked)]


class CaseMessage(NewMessage):
    session: str = "main"


class Expectation(Input):
    """What should be current once every message has been extracted."""

    facts: dict[str, Pattern] = Field(default_factory=dict)
    memories: tuple[Pattern, ...] = ()
    once: tuple[Pattern, ...] = ()
    never: tuple[Pattern, ...] = ()
    stale: tuple[Pattern, ...] = ()
    digests: tuple[Pattern, ...] = ()
    nothing: bool = False

    @model_validator(mode="after")
    def _can_pass_and_can_fail(self) -> Self:
        wants_something = bool(self.facts or self.memories or self.once)
        if not (wants_something or self.digests or self.never or self.stale or self.nothing):
            raise ValueError(
                "is empty; give facts, memories, once, never, stale, digests or nothing"
            )
        if wants_something and self.nothing:
            raise ValueError("nothing cannot go with facts, memories or once")
        return self


class Case(Input):
    name: str = Field(min_length=1)
    messages: list[CaseMessage]
    expect: Expectation

    @model_validator(mode="after")
    def _has_a_user_message(self) -> Self:
        if not any(message.role == "user" for message in self.messages):
            raise ValueError("messages has no user message, and only those are extracted")
        return self


def load_cases(path: Path | None = None) -> list[Case]:
    """The cases in a file, or the packaged ones. One bad line stops it before any model call."""
    source = path or files(__package__) / "cases.jsonl"
    try:
        text = source.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{source} is not UTF-8 text. Save it as UTF-8.") from error
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    lines = enumerate((line.strip() for line in text.split("\n")), start=1)
    cases = [_parse(line, f"{source}, line {number}") for number, line in lines if line]
    if not cases:
        raise InvalidInput(f"{source} holds no cases. See docs/extraction.md for the format.")
    return cases


def _parse(line: str, place: str) -> Case:
    try:
        return Case.model_validate_json(line)
    except ValidationError as error:
        problems = [
            ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
            for problem in error.errors()[:3]
        ]
    detail = "; ".join(problems).replace("Value error, ", "").replace("at line 1 col", "at col")
    raise InvalidInput(
        f"{place}: {detail}. Each line is one JSON object in UTF-8; see docs/extraction.md."
    )
