"""/v1/facts"""

from typing import Annotated

from aws_lambda_powertools.event_handler.api_gateway import Router
from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import Field

from twotier.errors import NotFound
from twotier.handlers.http.request import log_degraded, services, user
from twotier.handlers.http.routes.fields import PREVIEW, PathKey
from twotier.models.basics import Degraded, FrozenModel, Input
from twotier.models.facts import FactHistory, NewValue
from twotier.models.previews import DeletePreview

router = Router()

_FACT = "/v1/facts/<key>"
_Erase = Annotated[bool, Query(description="Also remove its earlier values, for good.")]


class FactRequest(Input):
    value: NewValue = Field(description="A string, which is never split, or a list's items.")


class Facts(FrozenModel):
    facts: dict[str, str]
    degraded: list[Degraded]


class Fact(FrozenModel):
    key: str
    value: str | None
    items: list[str] | None = Field(None, description="Null unless it is a list.")
    degraded: list[Degraded]


@router.get("/v1/facts", operation_id="getFacts", summary="Get the user's facts")
def get_facts() -> Facts:
    facts, degraded = services().mirror.facts(user())
    return Facts(facts=facts, degraded=log_degraded(degraded))


@router.get(_FACT, operation_id="getFact", summary="Get a fact, its sources and its history")
def get_fact(key: PathKey) -> FactHistory:
    if fact := services().listings.fact(user(), key):
        return fact
    raise NotFound("This user has no value on record for that key. GET /v1/facts lists the facts.")


@router.put(_FACT, operation_id="setFact", summary="Set a fact")
def set_fact(key: PathKey, body: FactRequest) -> Fact:
    text, items = (body.value, None) if isinstance(body.value, str) else (None, body.value)
    degraded = log_degraded(services().editor.set_fact(user(), key, text, items=items))
    # The key may be stored in another spelling, and a list without its repeats.
    if fact := services().listings.fact(user(), key):
        key, text, items = fact.key, fact.value, fact.items
    return Fact(key=key, value=text, items=items, degraded=degraded)


@router.delete(_FACT, operation_id="deleteFact", summary="Delete a fact")
def delete_fact(key: PathKey, erase: _Erase = False) -> Fact:
    degraded = services().editor.delete_fact(user(), key, erase=erase)
    return Fact(key=key, value=None, degraded=log_degraded(degraded))


@router.get(_FACT + PREVIEW, operation_id="previewDeleteFact", summary="Preview a fact's delete")
def preview_delete_fact(key: PathKey, erase: _Erase = False) -> DeletePreview:
    return services().editor.preview_fact(user(), key, erase=erase)
