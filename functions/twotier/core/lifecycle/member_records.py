"""Marks exported records as a user's or a group's, and says where each may be imported."""

from typing import Any, TypeGuard

from twotier.models.basics import Caller, is_group
from twotier.models.transfer import FactRecord, MemoryRecord, Record, SessionRecord


def as_personal(record: Record) -> Record:
    return record.model_copy(update={"personal": True})


def as_a_groups(record: Record) -> Record:
    """In a group, only the app makes instructions. The mark tells them from a user's."""
    return record.model_copy(update={"personal": False}) if _is_instruction(record) else record


def into_group(record: Record) -> Record:
    """An instruction that was learned from a user's words is only a note to other members."""
    is_a_groups = record.group or record.personal is False
    if _is_instruction(record) and not is_a_groups and all(s.source for s in record.statements):
        return record.model_copy(update={"memory_type": "note"})
    return record


def _is_instruction(record: Record) -> TypeGuard[MemoryRecord]:
    return isinstance(record, MemoryRecord) and record.memory_type == "instruction"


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
