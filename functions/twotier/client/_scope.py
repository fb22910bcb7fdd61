"""A handle's defaults, and the arguments with which one call changes them."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic_core import to_jsonable_python

from twotier.client._errors import ApiError
from twotier.client._ids import Id, checked
from twotier.models.scopes import ALL_AGENTS

Value = str | int | float | bool | UUID
Metadata = Mapping[str, Value]
Filter = Mapping[str, Value | Sequence[Value]]
Keep = Literal["all", "transcript", "window"]
Kinds = Sequence[Literal["memory", "message"]]


class ListOptions(TypedDict, total=False):
    agent: Id | None
    filter: Filter | None


class SearchOptions(ListOptions, total=False):
    groups: Sequence[Id] | None


class Defaults(SearchOptions, total=False):
    metadata: Metadata | None
    timezone: str | None


class RecallOptions(SearchOptions, total=False):
    top_k: int | None
    kinds: Kinds | None


class ContextOptions(RecallOptions, total=False):
    max_tokens: int | None


class ChatOptions(RecallOptions, total=False):
    message_id: Id | None
    name: str | None
    system: str | None
    context_tokens: int | None
    include_context: bool
    metadata: Metadata | None
    keep: Keep | None


class SessionChanges(TypedDict, total=False):
    title: str | None
    metadata: Metadata


@dataclass(frozen=True)
class Scope:
    """Gives the fields of a request. A call's argument replaces a default, but metadata adds up."""

    defaults: Defaults
    zone: ZoneInfo | None

    @classmethod
    def of(cls, defaults: Defaults) -> "Scope":
        _check_names(defaults, Defaults)
        # A copy, so that a dict that the app goes on to change cannot move this handle.
        return cls(deepcopy(defaults), _zone(defaults.get("timezone")))

    def agent(self, agent: Id | None = None) -> str | None:
        agent = self.defaults.get("agent") if agent is None else agent
        return None if agent is None else checked("agent", agent)

    def writer(self, agent: Id | None) -> str | None:
        """A handle that reads every agent's memory writes as none of them."""
        return None if agent is None and self.agent() == ALL_AGENTS else self.agent(agent)

    def metadata(self, *added: Metadata | None) -> dict[str, Value] | None:
        layers = filter(None, [self.defaults.get("metadata"), *added])
        return {key: value for layer in layers for key, value in layer.items()} or None

    def search(self, options: Mapping[str, Any], allowed: type) -> dict[str, Any]:
        """The body of a request that searches, with the rest of its options as they are."""
        _check_names(options, allowed)
        groups = self._chosen("groups", options)
        if isinstance(groups, Id):
            raise ApiError(f"groups: must be a list of ids, such as [{groups!r}].", 422)
        return {
            **options,
            "agent": self.agent(options.get("agent")),
            "groups": [checked("groups", group) for group in groups or ()] or None,
            "filter": dict(self._chosen("filter", options) or {}) or None,
            "timezone": self.zone and self.zone.key,
        }

    def listing(self, options: ListOptions) -> dict[str, Any]:
        """The query parameters of a list."""
        _check_names(options, ListOptions)
        wanted = self._chosen("filter", options)
        as_json = json.dumps(dict(wanted), default=to_jsonable_python) if wanted else None
        return {"agent": self.agent(options.get("agent")), "filter": as_json}

    def _chosen(self, name: str, options: Mapping[str, Any]) -> Any:
        return self.defaults.get(name) if options.get(name) is None else options[name]


def _check_names(options: Mapping[str, Any], allowed: type) -> None:
    """Python does not check `**options`, and a misspelt scope must not pass for none."""
    if unknown := options.keys() - allowed.__annotations__.keys():
        known = ", ".join(sorted(allowed.__annotations__))
        raise TypeError(f"Unexpected keyword argument {min(unknown)!r}. Use one of {known}.")


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, OSError, ValueError):
        detail = "timezone: is not an IANA time zone; use a name such as Europe/Lisbon."
        raise ApiError(detail, 422) from None
