"""The scope that the app put in the URL of an MCP connection. No tool's argument can change it."""

from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

from pydantic import ValidationError

from twotier.errors import InvalidInput, TwotierError
from twotier.handlers.http.bodies import read_json
from twotier.handlers.http.problems import invalid
from twotier.handlers.http.routes.search_scope import ScopedRequest
from twotier.models.scopes import ALL_AGENTS, Metadata


class Connection(ScopedRequest):
    metadata: Metadata | None = None

    @classmethod
    def of(cls, query: str) -> "Connection":
        """Other parameters are ignored, since some MCP clients add their own."""
        given = parse_qs(query, keep_blank_values=True)
        fields = {name: _read(name, given[name]) for name in cls.model_fields if name in given}
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise invalid([{**e, "loc": ["query", *e["loc"]]} for e in error.errors()]) from None

    @property
    def searches(self) -> dict[str, Any]:
        """The fields that it gives to a search."""
        return {"agent": self.agent, "groups": self.groups, "filter": self.filter}

    @property
    def writer(self) -> str | None:
        return None if self.agent == ALL_AGENTS else self.agent

    def sees(self, agent: str | None) -> bool:
        return agent is None or self.agent in (agent, ALL_AGENTS)


def _read(name: str, values: list[str]) -> Any:
    if name == "groups":
        return ",".join(values).split(",")
    if len(values) > 1:
        raise InvalidInput(f"{name}: is in the URL twice. Give it once.")
    if name == "agent":
        return values[0]
    with suppress(TwotierError):
        if isinstance(value := read_json(values[0].encode()), dict):
            return value
    raise InvalidInput(f'{name}: must be a JSON object such as {{"project":"a"}}, percent-encoded.')
