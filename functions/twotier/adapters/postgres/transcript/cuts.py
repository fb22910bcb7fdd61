"""Takes messages out of a session: one of them, or all from a point on."""

import struct
from dataclasses import dataclass
from typing import Any, Self

from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.memory.deletes import delete_learned_from
from twotier.adapters.postgres.memory.withdrawals import erase_statements, withdraw_stored
from twotier.adapters.postgres.transcript.messages import delete_messages
from twotier.adapters.postgres.transcript.sessions import (
    WindowRules,
    find_session,
    move_window,
    restart_summary,
)
from twotier.adapters.postgres.users import LockedUser
from twotier.models.memories import Counts

_CUT = struct.Struct(">q?")


@dataclass(frozen=True)
class Cut:
    """Where an `and_later` began. A tombstone keeps it, for turns that are still in the queue."""

    seq: int
    with_system: bool

    def __bytes__(self) -> bytes:
        return _CUT.pack(self.seq, self.with_system)

    @classmethod
    def read(cls, content: bytes) -> Self:
        return cls(*_CUT.unpack(content))


def seq_of(user: LockedUser, session: Any, message_id: str) -> int | None:
    [found] = user.db.execute(
        """
        SELECT coalesce(
            (SELECT seq FROM twotier.messages WHERE session_id = %(id)s AND name = %(name)s),
            (SELECT max(seq) FROM twotier.archived WHERE session_id = %(id)s AND name = %(name)s)
        ) AS seq
        """,
        {"id": session.id, "name": message_id},
    )
    seq: int | None = found.seq
    return seq


def delete_one(
    user: LockedUser, session_id: str, message_id: str, with_system: bool, rules: WindowRules
) -> Counts:
    """With what was learned only from it, or from the replies to it, which are withdrawn."""
    withdrawn = withdraw_stored(user, [(session_id, message_id)])
    echoes = erase_statements(user, withdrawn.reply_statements)
    deleted: set[str] = set()
    if session := find_session(user, session_id):
        values = {"name": message_id, "with_system": with_system}
        deleted = _remove(user, session, "name = %(name)s", values, rules)
    learned = delete_learned_from(user, session_id, [message_id])
    memories = learned.memories + echoes.memories
    return Counts(messages=len(deleted), memories=memories, facts=learned.facts)


def remove_from(
    user: LockedUser, session: Any, cut: Cut, rules: WindowRules, until: int = 2**63 - 1
) -> set[str]:
    restart_summary(user, session, cut.seq)
    values = vars(cut) | {"until": until}
    return _remove(user, session, "seq BETWEEN %(seq)s AND %(until)s", values, rules)


def _remove(
    user: LockedUser, session: Any, which: str, values: dict[str, Any], rules: WindowRules
) -> set[str]:
    """From the transcript and from the archive's contents alike. Gives the ids."""
    archived = f"session_id = %(session)s AND {which} AND (%(with_system)s OR NOT is_system)"
    stored = f"{which} AND (%(with_system)s OR role <> 'system')"
    deleted = delete_messages(user, session, stored, values)
    move_window(user, session, rules, removed=len(deleted))
    return {*deleted, *unlist_archived(user, archived, values | {"session": session.id})}
