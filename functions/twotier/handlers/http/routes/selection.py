"""`agent` and `filter` as query parameters."""

from typing import Annotated, Any

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import ValidationError

from twotier.errors import InvalidInput, TwotierError
from twotier.handlers.http.bodies import read_json
from twotier.handlers.http.problems import invalid
from twotier.models.basics import Id, Input
from twotier.models.scopes import ALL_AGENTS, Filter, Selection

AgentQuery = Annotated[
    str | None, Query(description="Only this agent's, without what has no agent.")
]
FilterQuery = Annotated[
    str | None,
    Query(description='JSON: `{"key": value or [any, of, these]}`. Every key must match.'),
]


class _Given(Input):
    agent: Id
    filter: Filter


def selection(agent: str | None, wanted: str | None) -> Selection:
    fields = {"agent": ALL_AGENTS if agent is None else agent, "filter": _parsed(wanted)}
    try:
        given = _Given.model_validate(fields)
    except ValidationError as error:
        raise invalid([{**p, "loc": ("query", *p["loc"])} for p in error.errors()]) from None
    return Selection(given.agent, given.filter)


def _parsed(wanted: str | None) -> Any:
    try:
        return {} if wanted is None else read_json(wanted.encode())
    except (TwotierError, UnicodeError):
        raise InvalidInput(
            'filter: is not valid JSON. Send an object such as {"project":"a"}, percent-encoded.'
        ) from None
