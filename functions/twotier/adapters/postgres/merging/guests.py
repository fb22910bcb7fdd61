"""What a merge means for the guest's other requests, and for a forget of either user."""

from typing import Any

from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.errors import Conflict
from twotier.models.basics import digest, microseconds
from twotier.models.merges import Forwarding, Moved, with_suffix
from twotier.models.messages import Turn

_ROUNDS = """
    SELECT m.*, u.id AS user_id, (
        SELECT name FROM twotier.sessions
        WHERE merge_id = m.id AND former_name = %(session)s AND user_id = u.id LIMIT 1
    ) AS new_name
    FROM twotier.merges m JOIN twotier.users u ON u.key = m.user_key
    WHERE guest_key = %(guest)s AND m.version > %(after)s
        AND (ended_version IS NULL OR ended_version >= %(began)s)
    ORDER BY m.version
"""


def follow_merges(owner: LockedUser, turn: Turn) -> Turn:
    """Raises Moved if the turn is now another user's. It is emptied if they have been forgotten."""
    began = microseconds(turn.began_at or turn.received_at)
    after = turn.forwarded.version if turn.forwarded else 0
    if turn.author:
        if not turn.began_at:
            return turn
        # With the author locked, their merge either is seen or will see this turn.
        lock_user(owner.db, _with_todays_author(owner, turn, began).author or turn.author)
        return _with_todays_author(owner, turn, began)
    if owner.forgotten_version >= began or owner.merged_version <= after:
        return turn
    rounds = _rounds(owner, turn.session_id, began, after)
    is_late = owner.merged_version >= began
    if to := _forwarding(owner, rounds, turn.session_id, is_late=is_late):
        raise Moved(to)
    return turn.model_copy(update={"messages": []}) if is_late else turn


def follow_session(owner: LockedUser, session_id: str) -> None:
    """Raises Moved if a merge that is still under way has taken this session."""
    rounds = _rounds(owner, session_id, owner.version, 0) if owner.merged_version else []
    if to := _forwarding(owner, rounds, session_id, is_late=False):
        raise Moved(to)


def note_forwarded(user: LockedUser, session_row: int, turn: Turn) -> None:
    """If the turn has begun the session, the turns behind it must find that it is the guest's."""
    if turn.forwarded and turn.forwarded.session_id == turn.session_id:
        user.db.execute(
            "UPDATE twotier.sessions SET merge_id = %s, former_name = %s"
            " WHERE id = %s AND merge_id IS NULL",
            [turn.forwarded.merge_row, turn.forwarded.former_id, session_row],
        )


def refuse_during_merge(owner: LockedUser, session_id: str | None = None) -> None:
    """For a request that needs what has been handed over: this session, or anything."""
    rounds = _rounds(owner, session_id or "", owner.version, 0) if owner.merged_version else []
    if any(session_id is None or found.new_name for found in rounds):
        raise Conflict(
            "This user's memory has moved to another user, by a merge that is not finished. "
            "Send the merge again, and then this request as that user. Nothing was changed."
        )


def forget_merges(user: LockedUser, before: int) -> None:
    """A guest's merge ends where it is. What a user inherited is left for `erase_batch`."""
    if user.has_merges:
        user.db.execute(
            """
            WITH ended AS (
                UPDATE twotier.merges SET ended_version = %(now)s
                WHERE guest_key = %(key)s AND heir_key <> %(key)s AND ended_version IS NULL
            ), inherited AS (
                DELETE FROM twotier.merges WHERE heir_key = %(key)s AND version < %(before)s
                RETURNING id
            )
            INSERT INTO twotier.detached (id, user_key, user_id, version)
            SELECT id, %(key)s, id, %(before)s FROM inherited
            """,
            {"key": user.key, "now": user.version, "before": before},
        )


def _rounds(guest: LockedUser, session_id: str, began: int, after: int) -> list[Any]:
    """Of the first merge that was not over at `began`."""
    values = {"guest": guest.key, "session": session_id, "began": began, "after": after}
    found = guest.db.execute(_ROUNDS, values).fetchall()
    return [row for row in found if row.first_id == found[0].first_id]


def _forwarding(
    guest: LockedUser, rounds: list[Any], name: str, *, is_late: bool
) -> Forwarding | None:
    def to(merge: Any, new_name: str) -> Forwarding:
        return Forwarding(merge.user_key, new_name, name, merge.id, rounds[-1].version)

    for merge in rounds:
        if merge.new_name:
            return to(merge, merge.new_name)
    if not (rounds and is_late):
        return None
    # It is the session's first turn, or the session has been deleted, under either id.
    merge = rounds[0]
    renamed = with_suffix(name, merge.suffix)
    is_taken = guest.db.execute(
        "SELECT FROM twotier.sessions WHERE user_id = %(id)s AND name = %(name)s UNION ALL"
        " SELECT FROM twotier.tombstones WHERE user_id = %(id)s AND subject = %(deleted)s",
        {"id": merge.user_id, "name": name, "deleted": digest(merge.user_key, "session", renamed)},
    ).rowcount
    return to(merge, renamed if is_taken else name)


def _with_todays_author(group: LockedUser, turn: Turn, began: int) -> Turn:
    after = 0
    while turn.author:
        merge = group.db.execute(
            """
            SELECT m.user_key, m.version
            FROM twotier.users u LEFT JOIN twotier.merges m ON m.guest_key = u.key
                AND m.version > %(after)s AND coalesce(ended_version, m.version) >= %(began)s
            WHERE u.key = %(author)s AND merged_version >= greatest(%(began)s, %(after)s + 1)
                AND forgotten_version < %(began)s
            ORDER BY m.version LIMIT 1
            """,
            {"author": turn.author, "began": began, "after": after},
        ).fetchone()
        if merge is None:
            break
        if merge.user_key is None:
            return turn.model_copy(update={"messages": []})
        turn = turn.model_copy(update={"author": merge.user_key, "author_name": None})
        after = merge.version
    return turn
