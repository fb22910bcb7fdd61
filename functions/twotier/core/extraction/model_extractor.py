"""Extraction by a language model, in one structured call."""

from collections.abc import Sequence

from pydantic import ValidationError

from twotier.core.extraction.prompt import answer_schema, system_prompt, user_prompt
from twotier.errors import BadModelOutput
from twotier.models.extraction import Extraction, ExtractionRequest, Proposals
from twotier.ports import StructuredModel


class ModelExtractor:
    """Checks only the shape of the answer. What it may change is for `review` to decide."""

    def __init__(
        self,
        model: StructuredModel,
        *,
        instructions: str | None = None,
        fact_keys: Sequence[str] = (),
    ) -> None:
        self._model = model
        self._system = system_prompt(instructions, fact_keys)
        self._schema = answer_schema(fact_keys)

    @property
    def name(self) -> str:
        return self._model.name

    def extract(self, request: ExtractionRequest, timeout_seconds: float) -> Extraction:
        answer = self._model.complete_json(
            self._system, user_prompt(request), self._schema, timeout_seconds
        )
        return Extraction(_parse(answer.text), answer.usage)


def _parse(answer: str) -> Proposals:
    try:
        return Proposals.model_validate_json(answer, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'the whole answer'}: {first['type']}"
    # Raised out here because pydantic's error quotes the answer, and would stay as the context.
    raise BadModelOutput(f"The model's answer does not fit the extraction schema ({problem}).")
