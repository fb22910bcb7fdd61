"""Export and import: a user whole, a page at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from twotier.core.lifecycle.archive import Archive
from twotier.core.lifecycle.member_records import (
    as_a_groups,
    as_part_of,
    as_personal,
    into_group,
    is_for,
)
from twotier.core.recording.jobs import wake_worker
from twotier.core.recording.mirror import Mirror
from twotier.core.recording.recorder import check_state
from twotier.errors import Forbidden, InvalidInput
from twotier.models.basics import PAGE_BYTES, Caller, Degraded, Page, UserKey, is_group
from twotier.models.messages import indexed_later
from twotier.models.scopes import EVERYTHING, Selection
from twotier.models.transfer import ExportPage, MemoryRecord, MessageRecord, Record, SessionRecord
from twotier.ports import Queue

if TYPE_CHECKING:
    from twotier.adapters.postgres.lifecycle.exports import PostgresExports
    from twotier.adapters.postgres.lifecycle.imports import PostgresImports
    from twotier.adapters.postgres.lifecycle.members import PostgresMembers


Reader = Callable[[int, str | None], Page[Record]]


class Transfer:
    def __init__(
        self,
        exports: PostgresExports,
        imports: PostgresImports,
        members: PostgresMembers,
        archive: Archive | None,
        mirror: Mirror,
        queue: Queue,
    ) -> None:
        self._exports = exports
        self._imports = imports
        self._members = members
        self._archive = archive
        self._mirror = mirror
        self._queue = queue

    def export(
        self, caller: Caller, limit: int, cursor: str | None, selection: Selection = EVERYTHING
    ) -> ExportPage:
        readers = self._readers(caller.user, selection)
        if is_group(caller.user):
            readers["memories"] = _changed(readers["memories"], as_a_groups)
        else:
            readers = self._with_groups(readers, caller.user, selection, cursor or "")
        page = _fill(readers, limit, cursor)
        records = [record for record in page.items if caller.trusted or not _is_system(record)]
        return ExportPage(version=1, records=records, next_cursor=page.next_cursor)

    def add(self, caller: Caller, records: Sequence[Record]) -> tuple[int, list[Degraded]]:
        for position, record in enumerate(records):
            if _is_system(record) and not caller.trusted:
                raise Forbidden(f"records.{position}.role: system messages need the server key.")
            if isinstance(record, SessionRecord) and record.state:
                check_state(record.state)
        records = [record for record in records if is_for(caller, record)]
        if is_group(caller.user):
            records = [into_group(record) for record in records]
        added, change = self._imports.add(caller.user, records)
        mirrored = self._mirror.apply(caller.user, change)
        missed: list[Degraded] = [] if mirrored else ["window", "facts"]
        later = indexed_later(
            record.content if isinstance(record, MessageRecord) else record.text
            for record in records
            if isinstance(record, MessageRecord | MemoryRecord)
        )
        return added, later + missed + wake_worker(self._queue, caller.user)

    def _with_groups(
        self, own: dict[str, Reader], user: UserKey, selection: Selection, cursor: str
    ) -> dict[str, Reader]:
        """Adds what the user wrote in each group, as sections named GROUP_KEY-SECTION."""
        groups = self._members.groups_of(user)
        readers = {name: _changed(r, as_personal) for name, r in own.items()} if groups else own
        # The group that a cursor is in may have lost their words, or been forgotten, since.
        current = re.findall("^(g[0-9a-f]{31})-", cursor)
        for group in sorted({*groups, *current}):
            for name, reader in self._readers(group, replace(selection, author=user)).items():
                if name != "checks":
                    part = _changed(reader, partial(as_part_of, groups.get(group, "")))
                    readers[f"{group}-{name}"] = part if group in groups else _nothing
        return readers

    def _readers(self, user: UserKey, selection: Selection) -> dict[str, Reader]:
        """In the order that an import needs: a summary before its messages, facts before memories.

        The archive follows the messages, so one that retention moves meanwhile is never missed.
        """
        section = partial(self._exports.section, user, selection)
        archive = self._archive
        return {
            "sessions": partial(section, "sessions"),
            "messages": partial(section, "messages"),
            "archive": partial(archive.export, user, selection) if archive else _nothing,
            "facts": partial(section, "facts"),
            "memories": partial(section, "memories"),
            "checks": partial(section, "checks"),
        }


def _nothing(limit: int, cursor: str | None) -> Page[Record]:
    return Page([], None)


def _changed(reader: Reader, change: Callable[[Record], Record | None]) -> Reader:
    def read(limit: int, cursor: str | None) -> Page[Record]:
        page = reader(limit, cursor)
        return Page([new for record in page.items if (new := change(record))], page.next_cursor)

    return read


def _fill(readers: dict[str, Reader], limit: int, cursor: str | None) -> Page[Record]:
    """One page, from as many sections as fit. A cursor is SECTION.POSITION."""
    names = list(readers)
    first, _, position = (cursor or names[0]).partition(".")
    if first not in readers:
        raise InvalidInput("cursor: is not one of ours. Pass `next_cursor` back as it came.")
    records: list[Record] = []
    size_bytes = 0
    for name in names[names.index(first) :]:
        page = readers[name](max(1, limit - len(records)), position or None)
        size_bytes += sum(len(record.model_dump_json().encode()) for record in page.items)
        if records and (len(records) + len(page.items) > limit or size_bytes > PAGE_BYTES):
            return Page(records, name)
        records += page.items
        if page.next_cursor:
            return Page(records, f"{name}.{page.next_cursor}")
        position = ""
    return Page(records, None)


def _is_system(record: Record) -> bool:
    return isinstance(record, MessageRecord) and record.role == "system"
