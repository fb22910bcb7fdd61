"""The records in the export of a user who has written in groups, and where each may be imported."""

from typing import Any

from twotier.models.basics import Caller, is_group
from twotier.models.transfer import FactRecord, MemoryRecord, Record, SessionRecord


def as_personal(record: Record) -> Record:
    return record.model_copy(update={"personal": True})


def as_part_of(group_id: str, record: Record) -> Record | None:
    """Marks a record of the member's, and leaves out what it may hold of other members' words."""
    changed: dict[str, Any] = {"group": group_id}
    if isinstance(record, SessionRecord):
        record = SessionRecord(
            **record.model_dump(include={"id", "started_at", "active_at", "agent"})
        )
    elif isinstance(record, FactRecord) and record.carried:
        own = [item for item in record.items or () if item not in record.carried]
        if not own:  # they only took items away
            return None
        changed |= {"items": own, "value": ", ".join(own), "carried": None}
    elif isinstance(record, MemoryRecord) and record.items:
        changed |= {"restates": None, "items": []}  # it gives the whole list
    return record.model_copy(update=changed)


def is_for(caller: Caller, record: Record) -> bool:
    """A group's part goes only to that group, and a user's own part to no group."""
    if is_group(caller.user):
        return not record.personal and record.group in (None, caller.name)
    return record.group is None
