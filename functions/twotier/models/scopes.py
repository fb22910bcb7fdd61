"""Agents, groups and metadata: what a write belongs to, and what a search may see."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema

from twotier.models.basics import MAX_ITEMS, Id, UserKey

ALL_AGENTS = "*"
MAX_GROUPS = 5
MAX_METADATA_KEYS = 16
MAX_METADATA_BYTES = 2048
_MAX_FILTER_BYTES = 16_384

Value = str | int | float | bool
_VALUE_SCHEMA = {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]}


def _value(value: Any) -> Value:
    if not isinstance(value, Value) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("must be a string, a number or a boolean; flatten it or leave it out")
    # Postgres gives 1e300 back with all its digits, so they count towards the size.
    return int(Decimal(repr(value))) if isinstance(value, float) and abs(value) >= 1e16 else value


def _any_of(wanted: Any) -> list[Value]:
    values = wanted if isinstance(wanted, list) else [wanted]
    if not 1 <= len(values) <= MAX_ITEMS:
        raise ValueError(f"must be one value, or a list of 1 to {MAX_ITEMS}")
    return [_value(value) for value in values]


def _size_bytes(values: Mapping[str, Any]) -> int:
    return len(json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode())


def within_limits(metadata: Mapping[str, Value]) -> bool:
    return len(metadata) <= MAX_METADATA_KEYS and _size_bytes(metadata) <= MAX_METADATA_BYTES


def _at_most(size_bytes: int, keys: int = MAX_METADATA_KEYS) -> AfterValidator:
    def check(values: dict[str, Any]) -> dict[str, Any]:
        if len(values) > keys:
            raise ValueError(f"has over {keys} keys; send fewer")
        if _size_bytes(values) > size_bytes:
            raise ValueError(f"is over {size_bytes:,} bytes of JSON; shorten it")
        return values

    return AfterValidator(check)


def _one_agent(agent: str) -> str:
    if agent == ALL_AGENTS:
        raise ValueError('"*" is for reading; name one agent, or leave it out')
    return agent


Agent = Annotated[Id, AfterValidator(_one_agent)]
AgentOrAll = Id  # "*" is one
Groups = Annotated[list[Id], Field(max_length=MAX_GROUPS)]
MergedMetadata = dict[str, Annotated[Value, PlainValidator(_value), WithJsonSchema(_VALUE_SCHEMA)]]
"""As it is read back. A memory's adds up its sources', so it can be over the limits of one."""
Metadata = Annotated[MergedMetadata, _at_most(MAX_METADATA_BYTES)]
# A session's, a message's and a memory's own.
StatementMetadata = Annotated[
    MergedMetadata, _at_most(3 * MAX_METADATA_BYTES, 3 * MAX_METADATA_KEYS)
]
_ANY_OF_SCHEMA = {"anyOf": [*_VALUE_SCHEMA["anyOf"], {"type": "array", "items": _VALUE_SCHEMA}]}
Filter = Annotated[
    dict[str, Annotated[list[Value], PlainValidator(_any_of), WithJsonSchema(_ANY_OF_SCHEMA)]],
    _at_most(_MAX_FILTER_BYTES),
]


@dataclass(frozen=True)
class Selection:
    """What a list or an export shows."""

    agent: str = ALL_AGENTS
    """Only this agent's. Unlike a search, it leaves out what has no agent."""
    filter: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    author: UserKey | None = None
    """In an export of a group, only what this member wrote."""


EVERYTHING = Selection()


@dataclass(frozen=True)
class SearchScope:
    """What a search sees, besides the owner's rows that have no agent."""

    agent: str | None = None
    """Also this agent's, or with "*" every agent's. A session's own is the default."""
    filter: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    """Only what has, for every key, one of these values."""
    groups: Sequence[str] = ()
    """The ids of groups to search too. The caller's right to them has been checked."""
