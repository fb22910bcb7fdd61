"""Fits a file's metadata to ours, which is flat and small, and says what that changed."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from twotier.cli.importing.entries import Entry
from twotier.cli.importing.notices import Notices
from twotier.models.scopes import MAX_METADATA_BYTES, MAX_METADATA_KEYS, Value, within_limits
from twotier.text.clean import storable

_FLATTENED = 'Nested metadata is flattened: {"a": {"b": 1}} is a.b, and a list is its JSON text.'
_LIMITS = f"Metadata holds {MAX_METADATA_KEYS} keys and {MAX_METADATA_BYTES:,} bytes"


def metadata_of(entry: Entry) -> dict[str, Any]:
    value = entry.fields.get("metadata")
    if isinstance(value, str):  # as a CSV or a database holds it
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        return value
    return {} if value in (None, "", []) else {"metadata": value}


def fitted(entry: Entry, notices: Notices, *layers: Mapping[str, Any]) -> dict[str, Value]:
    """An earlier layer has the first claim to a key, and to the room."""
    kept: dict[str, Value] = {}
    if any(isinstance(value, list | dict) for layer in layers for value in layer.values()):
        notices.add(_FLATTENED, entry.place)
    for key, value in (pair for layer in layers for pair in _flat(layer)):
        if kept.get(key, value) != value:
            notices.add(f"The metadata key {key:.60} has two values. One is left out.", entry.place)
        elif within_limits(kept | {key: value}):
            kept[key] = value
        else:
            fix = "To keep it, shorten the metadata and import again."
            notices.add(f"{_LIMITS}, so the key {key:.60} is left out. {fix}", entry.place)
    return kept


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Value]]:
    for name, value in values.items():
        key = prefix + storable(name)
        if isinstance(value, dict):
            yield from _flat(value, f"{key}.")
        elif isinstance(value, list) or (isinstance(value, float) and not math.isfinite(value)):
            yield key, storable(json.dumps(value, ensure_ascii=False))
        elif value is not None:
            yield key, storable(value) if isinstance(value, str) else value
