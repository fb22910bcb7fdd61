"""A deliberate edit deletes the stored message of its id, and takes that message's place."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from psycopg.types.json import Jsonb

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.lifecycle.segments import unlist_archived
from twotier.adapters.postgres.transcript.cuts import delete_one
from twotier.adapters.postgres.transcript.late_turns import is_forgotten
from twotier.adapters.postgres.transcript.sessions import WindowRules, find_session
from twotier.adapters.postgres.users import LockedUser
from twotier.models.basics import UserKey, microseconds
from twotier.models.messages import Message, Turn
from twotier.models.scopes import Metadata

# A memory that the app saved keeps the keys that are its own.
_REPLACE_METADATA = """
    WITH message AS (
        UPDATE twotier.messages SET metadata = nullif(%(new)s, '{}'::jsonb)
        WHERE session_id = %(id)s AND name = %(name)s AND %(new)s <> %(old)s RETURNING name
    ), learned AS (
        UPDATE twotier.statements t SET metadata = nullif(%(new)s || (
            SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(t.metadata)
            WHERE value IS DISTINCT FROM %(old)s -> key
        ), '{}')
        WHERE (user_id, session_name, message_name) = (%(user_id)s, %(session)s, (TABLE message))
    )
    TABLE message
"""


@dataclass(frozen=True)
class Edit:
    """A new text, and the place of the message that it replaces."""

    message: Message
    seq: int
    turn: int | None
    """Its place among the session's messages in the search index."""
    withdrawn: bool
    incognito: bool
    metadata: Metadata | None
    author: UserKey | None
    """These two stay, unless the edit brings its own."""


def find_edits(user: LockedUser, turn: Turn) -> list[Edit]:
    """The turn's messages that differ from a stored one, unless a later write overtook them."""
    session = find_session(user, turn.session_id)
    stored = _stored(user, session, [m.id for m in turn.messages]) if session else {}
    overtaken = _overtaken(user, turn)
    edits = []
    for message in turn.messages:
        old = stored.pop(message.id, None)
        if old is None or old.digest == message.digest or message.id in overtaken:
            continue
        # Only the server key can send a system message, so only it can replace one.
        if not old.is_system or message.role == "system":
            dated = message.model_copy(update={"created_at": _time(message, old, turn)})
            withdrawn = _stays_withdrawn(user, turn, old)
            edits.append(
                Edit(dated, old.seq, old.turn, withdrawn, old.incognito, old.metadata, old.author)
            )
    return edits


def replace_metadata(user: LockedUser, turn: Turn) -> None:
    """Of the messages whose text is stored as it is, and of what was learned from those."""
    session = turn.message_metadata and find_session(user, turn.session_id)
    if not session:
        return
    stored = _stored(user, session, list(turn.message_metadata))
    for message in turn.messages:
        old, new = stored.pop(message.id, None), turn.message_metadata.get(message.id)
        if old is None or old.digest != message.digest:
            continue
        values = {"user_id": user.id, "id": session.id, "session": session.name, "name": old.name}
        values |= {"old": Jsonb(old.metadata or {}), "new": Jsonb(new)}
        if user.db.execute(_REPLACE_METADATA, values).fetchall():
            unlist_archived(user, "session_id = %(id)s AND name = %(name)s", values)


def remove_replaced(
    user: LockedUser, turn: Turn, edits: Sequence[Edit], rules: WindowRules
) -> None:
    """Deletes what the edits replace, and turns away earlier texts that are still in the queue."""
    for edit in edits:
        delete_one(user, turn.session_id, edit.message.id, True, rules)
    # Dated by the request. A turn that waited in the queue must not turn away the edits behind it.
    just_before = microseconds(turn.received_at) - 1
    subjects = list(_subjects(user, turn))
    user.db.execute(
        "UPDATE twotier.tombstones SET version = %s"
        " WHERE user_id = %s AND subject = ANY(%s) AND version = %s",
        [just_before, user.id, subjects, user.version],
    )
    user.add_tombstones(((subject, b"") for subject in subjects), just_before)


def keep_places(user: LockedUser, session: Any, edits: Sequence[Edit]) -> None:
    """The index puts a new message last, which would part an edit from its neighbours."""
    if placed := [edit for edit in edits if edit.turn is not None]:
        user.db.execute(
            """
            UPDATE twotier.passages p SET turn = e.turn
            FROM unnest(%s::text[], %s::integer[]) AS e (name, turn)
            JOIN twotier.messages m ON m.session_id = %s AND m.name = e.name
            WHERE p.message_id = m.id
            """,
            [[edit.message.id for edit in placed], [edit.turn for edit in placed], session.id],
        )


def _stored(user: LockedUser, session: Any, names: list[str]) -> dict[str, Any]:
    """Of a message that only the archive still holds, just the place is known."""
    found = user.db.execute(
        """
        SELECT name, seq, is_system, muted, metadata, author, NULL AS role, NULL AS digest,
            NULL AS said_at, NULL AS utc_offset, false AS incognito, NULL AS turn
        FROM twotier.archived WHERE session_id = %(id)s AND name = ANY(%(names)s)
        UNION ALL
        SELECT name, seq, role = 'system', muted, metadata, author, role, digest, said_at,
            utc_offset, incognito, (
            -- A withdrawn message is not in the index, and has left a gap after the one before.
            SELECT p.turn + (near.id <> m.id)::int
            FROM twotier.messages near JOIN twotier.passages p ON p.message_id = near.id
            WHERE near.session_id = m.session_id AND near.seq <= m.seq
            ORDER BY near.seq DESC LIMIT 1
        )
        FROM twotier.messages m WHERE session_id = %(id)s AND name = ANY(%(names)s)
        ORDER BY digest NULLS FIRST, seq
        """,
        {"id": session.id, "names": names},
    )
    return {row.name: row for row in found}


def _overtaken(user: LockedUser, turn: Turn) -> set[str]:
    """The ids that were deleted or edited while the turn waited in the queue."""
    if turn.began_at is None:
        return set()
    began, names = microseconds(turn.began_at), _subjects(user, turn)
    if is_forgotten(user, turn):
        return set(names.values())
    return {names[subject] for (subject, _), at in user.tombstones(names).items() if at >= began}


def _stays_withdrawn(user: LockedUser, turn: Turn, old: Any) -> bool:
    """The new text may still hold what was removed. A mere reply follows its question instead."""
    subject = user.subject("withdrawn", turn.session_id, old.name)
    return bool(old.muted and (old.role in ("user", None) or user.tombstones([subject])))


def _subjects(user: LockedUser, turn: Turn) -> dict[bytes, str]:
    return {user.subject("message", turn.session_id, m.id): m.id for m in turn.messages}


def _time(message: Message, old: Any, turn: Turn) -> datetime:
    """Unless the edit gives a time, it keeps the old one, and so outranks nothing said since."""
    is_default = message.created_at == turn.received_at
    return rows.said_at(old) if is_default and old.said_at else message.created_at
