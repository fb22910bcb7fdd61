"""Extraction by a language model, in one structured call."""

from collections.abc import Sequence

from pydantic import Field, ValidationError

from twotier.core.extraction import prompt, rules
from twotier.errors import BadModelOutput
from twotier.models.extraction import (
    Extraction,
    ExtractionRequest,
    FactProposal,
    MemoryProposal,
    Proposals,
    Repeats,
)
from twotier.ports import StructuredModel


class _Reworded(Proposals):
    memories: list[MemoryProposal] = Field(default_factory=list)


class _Checked(_Reworded):
    facts: list[FactProposal] = Field(default_factory=list)
    repeats: list[Repeats]


class ModelExtractor:
    """Checks only the shape of the answer. What it may change is for `review` to decide.

    A request holds a turn, a rewording or checks. Each kind has a prompt of its own.
    """

    def __init__(
        self,
        model: StructuredModel,
        *,
        instructions: str | None = None,
        fact_keys: Sequence[str] = (),
    ) -> None:
        self._model = model
        self._instructions = instructions
        self._fact_keys = fact_keys

    @property
    def name(self) -> str:
        return self._model.name

    def extract(self, request: ExtractionRequest, timeout_seconds: float) -> Extraction:
        shape: type[Proposals]
        keys, user = self._fact_keys, prompt.user_prompt(request)
        if request.checks:
            system, user = rules.CHECKS, prompt.checks_prompt(request.checks)
            schema, shape = prompt.checks_schema(), _Checked
        elif any(message.rewords is not None for message in request.messages):
            told = [rules.REWORDING, request.in_group and rules.GROUP_REWORDING]
            system = self._system(told)
            schema, shape = prompt.rewording_schema(keys), _Reworded
        else:
            forgets, in_group = request.may_forget, request.in_group
            system = self._system(
                [rules.TURN, forgets and rules.FORGETTING, in_group and rules.GROUP]
            )
            schema = prompt.answer_schema(keys, may_forget=forgets, in_group=in_group)
            shape = Proposals
        answer = self._model.complete_json(system, user, schema, timeout_seconds)
        return Extraction(_parse(answer.text, shape), answer.usage)

    def _system(self, sections: Sequence[str | bool]) -> str:
        told = "\n\n".join(section for section in sections if isinstance(section, str))
        return prompt.system_prompt(self._instructions, self._fact_keys, told)


def _parse(answer: str, shape: type[Proposals]) -> Proposals:
    try:
        return shape.model_validate_json(answer, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'the whole answer'}: {first['type']}"
    # Raised out here because pydantic's error quotes the answer, and would stay as the context.
    raise BadModelOutput(
        f"The model's answer does not fit the extraction schema ({problem}). If that is common, "
        "set TWOTIER_EXTRACTION_MODEL to a model with structured output."
    )
