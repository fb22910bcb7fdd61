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

# `is_system` is null for a message that is neither stored nor archived.
_TRACES = """
    SELECT coalesce(
        (SELECT role = 'system' FROM twotier.messages
         WHERE session_id = %(session)s AND name = %(name)s),
        (SELECT bool_and(is_system) FROM twotier.archived
         WHERE session_id = %(session)s AND name = %(name)s)
    ) AS is_system, EXISTS (
        SELECT FROM twotier.statements
        WHERE (user_id, session_name, message_name) = (%(user_id)s, %(session_name)s, %(name)s)
    ) AS taught
"""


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
) -> Counts | None:
    """With what was learned only from it, or from the replies to it, which are withdrawn.

    None if there was nothing to delete or to withdraw.
    """
    session, named = find_session(user, session_id), [(session_id, message_id)]
    values = {"name": message_id, "with_system": with_system}
    where = {"user_id": user.id, "session": session and session.id, "session_name": session_id}
    [traces] = user.db.execute(_TRACES, values | where)
    if traces.is_system and not with_system:
        return None
    is_known = (
        traces.is_system is not None or traces.taught or _expired(user, session_id, message_id)
    )
    withdrawn = withdraw_stored(user, named, expired=named if is_known else ())
    if not is_known and not withdrawn.sessions:
        return None
    echoes = erase_statements(user, withdrawn.reply_statements)
    deleted: set[str] = set()
    if session:
        deleted = _remove(user, session, "name = %(name)s", values, rules)
    learned = delete_learned_from(user, session_id, [message_id])
    memories = learned.memories + echoes.memories
    return Counts(messages=len(deleted), memories=memories, facts=learned.facts)


def _expired(user: LockedUser, session_id: str, message_id: str) -> bool:
    """Whether retention removed it, which leaves the tombstone of its content and no other."""
    message = user.subject("message", session_id, message_id)
    cut = user.subject("cut", session_id)
    found = user.tombstones([message, cut, user.subject("session", session_id)]).items()
    left = max(
        (at for (subject, content), at in found if subject == message and content), default=0
    )
    return bool(left) and not any(
        at == left if subject == cut else not content and at >= left
        for (subject, content), at in found
    )


def remove_from(
    user: LockedUser, session: Any, cut: Cut, rules: WindowRules, until: int = 2**63 - 1
) -> set[str]:
    values = vars(cut) | {"until": until}
    return _remove(user, session, "seq BETWEEN %(seq)s AND %(until)s", values, rules, cut)


def _remove(
    user: LockedUser,
    session: Any,
    which: str,
    values: dict[str, Any],
    rules: WindowRules,
    cut: Cut | None = None,
) -> set[str]:
    """From the transcript and from the archive's contents alike. Gives the ids."""
    archived = f"session_id = %(session)s AND {which} AND (%(with_system)s OR NOT is_system)"
    stored = f"{which} AND (%(with_system)s OR role <> 'system')"
    deleted = delete_messages(user, session, stored, values)
    names = {*deleted, *unlist_archived(user, archived, values | {"session": session.id})}
    if cut and not names:
        return names
    if cut:
        restart_summary(user, session, cut.seq)
    move_window(user, session, rules, removed=len(deleted))
    return names
