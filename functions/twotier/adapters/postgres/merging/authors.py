"""Makes the user the author of what a guest wrote in a group."""

from twotier.adapters.postgres.users import LockedUser

# A batch holds the group's lock, so it must end well within the deadline of a turn.
_ROWS_AT_ONCE = 1_000

# What a delete has put out of reach and not yet erased counts too.
_IN_GROUP = """user_id = ANY(
    ARRAY(SELECT id FROM twotier.detached WHERE user_key = %(key)s) || %(group)s::bigint
)"""


def _signed_over(table: str, where: str) -> str:
    return f"""
        UPDATE twotier.{table} SET author = %(user)s WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM twotier.{table} WHERE author = %(guest)s AND {where}
            LIMIT {_ROWS_AT_ONCE}
        ))
    """


_IN_ITS_SESSIONS = f"session_id IN (SELECT id FROM twotier.sessions WHERE {_IN_GROUP})"
_MOVE = f"""
    WITH messages AS ({_signed_over("messages", _IN_GROUP)} RETURNING 1),
    statements AS ({_signed_over("statements", _IN_GROUP)} RETURNING 1),
    archived AS ({_signed_over("archived", _IN_ITS_SESSIONS)} RETURNING segment_id),
    objects AS (
        UPDATE twotier.segments SET deletes = deletes + 1 WHERE id IN (TABLE archived)
    ), expired AS (
        UPDATE twotier.sessions SET expired_authors =
            array_remove(array_remove(expired_authors, %(guest)s), %(user)s) || %(user)s::text
        WHERE id = ANY(ARRAY(
            SELECT id FROM twotier.sessions
            WHERE expired_authors @> ARRAY[%(guest)s] AND {_IN_GROUP} LIMIT {_ROWS_AT_ONCE}
        )) RETURNING 1
    )
    SELECT FROM messages UNION ALL SELECT FROM statements
    UNION ALL SELECT FROM archived UNION ALL SELECT FROM expired LIMIT 1
"""


def move_some(group: LockedUser, guest: LockedUser, user: LockedUser) -> bool:
    """Gives whether it moved anything. It does not while a forget of either is under way here."""
    departing = "SELECT FROM twotier.departures WHERE author IN (%s, %s) AND group_key = %s"
    if group.db.execute(departing, [guest.key, user.key, group.key]).rowcount:
        return False
    values = {"group": group.id, "key": group.key, "guest": guest.key, "user": user.key}
    return bool(group.db.execute(_MOVE, values).rowcount)
