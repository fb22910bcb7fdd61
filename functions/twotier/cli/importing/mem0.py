"""Reads mem0's lists of memories. Its TypeScript SDK spells the fields in camel case."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from twotier.cli.importing.batches import Batch, ReadOptions, in_batches
from twotier.cli.importing.entries import Entry, as_stored
from twotier.cli.importing.metadata import fitted, metadata_of
from twotier.models.basics import EPOCH, Input
from twotier.models.memories import NewMemory
from twotier.models.scopes import Agent

_AGENTS_IN_METADATA = (
    "mem0's agent is kept as the metadata agent_id, so every agent sees these memories. "
    "Give --keep-agents to make each its agent's own."
)


class _Writer(Input):
    agent: Agent | None


def matches(entry: Entry) -> bool:
    return isinstance(entry.fields.get("memory"), str) and "content" not in entry.fields


def read(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Batch]:
    lists: dict[tuple[str | None, str | None], list[tuple[Entry, NewMemory]]] = defaultdict(list)
    for entry in entries:
        field = entry.first_of("agent_id", "agentId")
        agent = entry.identifier(field) or None
        if options.keep_agents:
            agent = entry.validated(_Writer, {"agent": agent}, agent=field).agent
        elif agent:
            options.notices.add(_AGENTS_IN_METADATA, entry.place)
        owner = (entry.user_id, agent if options.keep_agents else None)
        lists[owner].append((entry, _memory(entry, options)))
    for (_, agent), memories in lists.items():
        memories.sort(key=lambda pair: pair[1].said_at or EPOCH)
        items = [
            (e, memory.model_dump(mode="json", exclude_defaults=True)) for e, memory in memories
        ]
        yield from in_batches(items, Batch(agent=agent))


def _memory(entry: Entry, options: ReadOptions) -> NewMemory:
    if "memory" not in entry.fields:
        raise entry.error("memory", "is required, as in the rest of this mem0 file")
    # mem0 rewrites a memory in place, so its text dates from the last update.
    stamps = ("updated_at", "updatedAt", "created_at", "createdAt")
    stamp = next((name for name in stamps if entry.fields.get(name)), "created_at")
    expiry = entry.first_of("expiration_date", "expirationDate")
    fields = {
        "text": as_stored(entry, "memory", entry.fields["memory"]),
        "said_at": options.times.read(entry, stamp),
        "ends_at": _end(entry, expiry, options),
        "metadata": _metadata(entry, options) or None,
    }
    return entry.validated(NewMemory, fields, text="memory", said_at=stamp, ends_at=expiry)


def _metadata(entry: Entry, options: ReadOptions) -> dict[str, Any]:
    def ids(*kinds: str) -> dict[str, Any]:
        return {f"{k}_id": entry.fields.get(entry.first_of(f"{k}_id", f"{k}Id")) for k in kinds}

    categories = entry.fields.get("categories")
    if isinstance(categories, list):
        categories = ", ".join(map(str, categories))
    agent = {} if options.keep_agents else ids("agent")
    others = ids("run", "app", "actor") | {"categories": categories or None}
    return fitted(entry, options.notices, options.metadata, agent, metadata_of(entry), others)


def _end(entry: Entry, field: str, options: ReadOptions) -> datetime | None:
    """mem0 keeps a memory through the whole of its expiration date, in UTC."""
    last_day = replace(options.times, zone=UTC).read(entry, field)
    if last_day is None or last_day.year > 9000:
        return None
    return last_day + timedelta(days=1) if len(str(entry.fields[field])) <= 10 else last_day
