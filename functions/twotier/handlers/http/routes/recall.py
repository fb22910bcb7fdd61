"""/v1/context and /v1/recall"""

from aws_lambda_powertools.event_handler.api_gateway import Router
from pydantic import Field

from twotier.core.retrieval.context import ContextRequest as Wanted
from twotier.core.retrieval.groups import permitted
from twotier.core.retrieval.recall import Notes
from twotier.errors import InvalidInput
from twotier.handlers.http.request import caller, log_degraded, measure, services, user
from twotier.handlers.http.routes.fields import Kinds, MaxTokens, RecallLimit, Timezone, TopK, zone
from twotier.handlers.http.routes.formats import MessageFormat, in_format
from twotier.handlers.http.routes.search_scope import ScopedRequest
from twotier.models.basics import MAX_TEXT_CHARS, Degraded, FrozenModel, Id, Time, now
from twotier.models.formats import VendorContext
from twotier.models.memories import Text
from twotier.models.recall import KINDS, Context, Hit, Query

router = Router()


class ContextRequest(ScopedRequest):
    session_id: Id | None = None
    query: str | None = Field(None, max_length=MAX_TEXT_CHARS, description="The user's message.")
    format: MessageFormat = "twotier"
    max_tokens: MaxTokens = 2000
    top_k: RecallLimit | None = None
    kinds: Kinds | None = None
    timezone: Timezone | None = None


class RecallRequest(ScopedRequest):
    query: Text
    top_k: TopK = 10
    kinds: Kinds | None = None
    since: Time | None = None
    until: Time | None = None
    timezone: Timezone | None = None


class Recalled(FrozenModel):
    results: list[Hit]
    degraded: list[Degraded]


@router.post("/v1/context", operation_id="context", summary="Get what a model needs for a turn")
def context(body: ContextRequest) -> Context | VendorContext:
    wanted = Wanted(
        body.session_id,
        body.query or "",
        body.max_tokens,
        body.top_k,
        zone(body.timezone),
        kinds=body.kinds or KINDS,
        scope=body.scope(),
    )
    built = services().contexts.build(caller(), wanted)
    log_degraded(built.degraded)
    measure(**{f"{tier.title()}Latency": ms for tier, ms in built.timings_ms.items()})
    return in_format(body.format, built)


@router.post("/v1/recall", operation_id="recall", summary="Search memories and messages")
def recall(body: RecallRequest) -> Recalled:
    return search(body)


def search(body: RecallRequest, *, for_model: bool = False) -> Recalled:
    if body.since and body.until and body.since > body.until:
        raise InvalidInput("since: is after `until`. Swap them.")
    query = Query(
        body.query,
        now().astimezone(zone(body.timezone)),
        top_k=body.top_k,
        kinds=body.kinds or KINDS,
        since=body.since,
        until=body.until,
        for_model=for_model,
        scope=permitted(caller(), body.scope()),
    )
    notes = Notes()
    hits = services().recall.search(user(), query, notes).hits
    return Recalled(results=hits, degraded=log_degraded(notes.degraded))
