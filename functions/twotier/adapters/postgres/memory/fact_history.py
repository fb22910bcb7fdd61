"""Reads one fact, with its sources and the values that it had before."""

from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory.claims import key_in_use, read_current, read_values
from twotier.adapters.postgres.users import USER_ID
from twotier.models.basics import UserKey, now
from twotier.models.claims import StoredClaim
from twotier.models.facts import MAX_HISTORY, MAX_SOURCES, FactHistory, FactValue, PastValue
from twotier.models.memories import Source

_SOURCES = f"""
    SELECT claim, session_name, message_name FROM unnest(%s::bigint[]) claim, LATERAL (
        SELECT * FROM twotier.statements WHERE claim_id = claim AND message_name <> ''
        ORDER BY said_at DESC, seq DESC LIMIT {MAX_SOURCES}
    ) t ORDER BY said_at, seq
"""
_UNSET = FactValue(value=None, items=None, said_at=None, ends_at=None, sources=[])


def read_fact(db: Connection, user: UserKey, key: str) -> FactHistory | None:
    """None if the key has never had a value, or all of them were erased."""
    [found] = db.execute(f"SELECT {USER_ID} AS id", {"user": user})
    if found.id is None:
        return None
    key = key_in_use(db, found.id, key)
    values = read_values(db, found.id, key, MAX_HISTORY + 1)
    if all(value.text is None for value in values):
        return None
    current = read_current(db, found.id, key).get(key)
    if current and current.ends_at and current.ends_at <= now():
        current = None
    past = [value for value in values if not current or value.row != current.row][:MAX_HISTORY]
    sources: dict[int, list[Source]] = {v.row: [] for v in [*past, current] if v}
    for row in db.execute(_SOURCES, [list(sources)]):
        sources[row.claim].append(Source(session_id=row.session_name, message_id=row.message_name))
    history = [PastValue(**_fields(v, sources), withdrawn_by=_withdrawn_by(v)) for v in past]
    fields = _fields(current, sources) if current else dict(_UNSET)
    return FactHistory(key=key, **fields, history=history)


def _fields(value: StoredClaim, sources: dict[int, list[Source]]) -> dict[str, Any]:
    return {
        "value": value.text,
        "items": value.items or None,
        "said_at": value.stated[0],
        "ends_at": rows.in_utc(value.ends_at),
        "sources": sources[value.row],
    }


def _withdrawn_by(value: StoredClaim) -> Source | None:
    return value.hidden_by.source if value.hidden_by and value.is_hidden else None
