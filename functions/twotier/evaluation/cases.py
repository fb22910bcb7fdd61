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
    items: dict[str, tuple[Pattern, ...]] = Field(default_factory=dict)
    gone: tuple[Pattern, ...] = ()
    visible: tuple[Pattern, ...] = ()
    forgets: bool = False
    summary: Pattern | None = None

    @model_validator(mode="after")
    def _can_pass_and_can_fail(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError(f"is empty; give one of {', '.join(type(self).model_fields)}")
        if self.nothing and (self.facts or self.memories or self.once or self.items):
            raise ValueError("nothing cannot go with facts, items, memories or once")
        return self


class Known(Input):
    """What is stored before the first message."""

    facts: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    memories: tuple[str, ...] = ()


class Edit(Input):
    """What the app does after the last message. A memory is named by its text."""

    delete: str | None = None
    memory: str | None = None
    fact: str | None = None
    to: str | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        given = {name for name, value in self if value}
        if given not in ({"delete"}, {"memory", "to"}, {"fact", "to"}):
            raise ValueError("needs delete alone, memory with to, or fact with to")
        return self


class Case(Input):
    name: str = Field(min_length=1)
    group: bool = False
    """The memory is a group's, and each `name` is a member."""
    known: Known = Field(default_factory=Known)
    messages: list[CaseMessage] = Field(default_factory=list)
    edit: Edit | None = None
    expect: Expectation

    @model_validator(mode="after")
    def _gives_the_extractor_work(self) -> Self:
        if not self.edit and not any(message.role == "user" for message in self.messages):
            raise ValueError("messages has no user message, and only those are extracted")
        if self.expect.summary and not self.messages:
            raise ValueError("expect.summary needs messages to summarise")
        text = self.edit and (self.edit.delete or self.edit.memory)
        if text and text not in self.known.memories:
            raise ValueError("edit names a memory that is not in known.memories")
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
