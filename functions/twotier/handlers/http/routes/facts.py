"""/v1/facts"""

from typing import Annotated

from aws_lambda_powertools.event_handler.api_gateway import Router
from pydantic import AfterValidator, Field

from twotier.handlers.http.request import log_degraded, services, user
from twotier.handlers.http.routes.fields import PathId
from twotier.models.basics import MAX_FACT_CHARS, Degraded, FrozenModel, Input
from twotier.models.memories import not_blank

router = Router()


class FactRequest(Input):
    value: Annotated[str, Field(min_length=1, max_length=MAX_FACT_CHARS), AfterValidator(not_blank)]


class Facts(FrozenModel):
    facts: dict[str, str]
    degraded: list[Degraded]


class Fact(FrozenModel):
    key: str
    value: str | None
    degraded: list[Degraded]


@router.get("/v1/facts", operation_id="getFacts", summary="Get the user's facts")
def get_facts() -> Facts:
    facts, degraded = services().mirror.facts(user())
    return Facts(facts=facts, degraded=log_degraded(degraded))


@router.put("/v1/facts/<key>", operation_id="setFact", summary="Set a fact")
def set_fact(key: PathId, body: FactRequest) -> Fact:
    degraded = services().editor.set_fact(user(), key, body.value)
    return Fact(key=key, value=body.value, degraded=log_degraded(degraded))


@router.delete("/v1/facts/<key>", operation_id="deleteFact", summary="Unset a fact")
def delete_fact(key: PathId) -> Fact:
    degraded = services().editor.set_fact(user(), key, None)
    return Fact(key=key, value=None, degraded=log_degraded(degraded))
