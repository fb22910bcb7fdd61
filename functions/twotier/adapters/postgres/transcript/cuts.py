"""Takes messages out of a session: one of them, or all from a point on."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.transcript.messages import delete_messages
from twotier.adapters.postgres.transcript.sessions import WindowRules, move_window, restart_summary
from twotier.adapters.postgres.users import LockedUser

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


def remove_one(
    user: LockedUser, session: Any, message_id: str, with_system: bool, rules: WindowRules
) -> set[str]:
    mute(user, session, [message_id])
    values = {"name": message_id, "with_system": with_system}
    return _remove(user, session, "name = %(name)s", values, rules)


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


def mute(user: LockedUser, session: Any, message_ids: Sequence[str]) -> None:
    """Hides messages from the extractor and the summary, with the replies that may echo them."""
    muted = user.db.execute(
        """
        UPDATE twotier.messages m SET muted = true
        FROM twotier.messages target LEFT JOIN LATERAL (
            SELECT id, role FROM twotier.messages
            WHERE session_id = target.session_id AND seq > target.seq ORDER BY seq LIMIT 1
        ) next ON next.role = 'assistant'
        WHERE target.session_id = %s AND target.name = ANY(%s) AND m.id IN (target.id, next.id)
        RETURNING m.name, m.seq
        """,
        [session.id, list(message_ids)],
    )
    seqs = {row.name: row.seq for row in muted}
    # A message that retention has removed may still be in the summary.
    restart_summary(user, session, min(seqs.get(name, 0) for name in message_ids))
