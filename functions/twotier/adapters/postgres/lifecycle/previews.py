"""Previews a delete by making it, comparing, and rolling it back. So the two cannot disagree."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory.claims import read_profile
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import UserKey, now
from twotier.models.memories import Counts
from twotier.models.previews import (
    MAX_PREVIEW_CHARS,
    MAX_PREVIEWED,
    Affected,
    DeletePreview,
    PreviewedFact,
    PreviewedMemory,
    PreviewedMessage,
)


class Deleted(NamedTuple):
    counts: Counts
    sessions: Collection[str]
    """Those that it touched or named."""
    found: bool = True
    """False if there was nothing to remove."""
    in_any_window: bool = False
    """Redis must drop all that it holds of the user."""


Delete = Callable[[LockedUser], Deleted]

_MESSAGES = """
    SELECT s.name AS session_name, m.name, m.muted FROM twotier.sessions s, LATERAL (
        SELECT name, seq, muted FROM twotier.messages WHERE session_id = s.id
            AND (%(system)s OR role <> 'system')
        UNION ALL
        SELECT name, seq, muted FROM twotier.archived a WHERE session_id = s.id
            AND (%(system)s OR NOT is_system)
            AND NOT EXISTS (SELECT FROM twotier.messages WHERE session_id = s.id AND name = a.name)
    ) m WHERE s.user_id = %(user_id)s AND s.name = ANY(%(sessions)s) ORDER BY m.seq
"""


@dataclass(frozen=True)
class _State:
    muted: dict[tuple[str, str], bool]
    """Of each message in the sessions that the delete touches."""
    claims: dict[int, Any]
    facts: dict[str, str]


def preview(db: Connection, key: UserKey, delete: Delete, *, with_system: bool) -> DeletePreview:
    db.execute("SAVEPOINT unlocked")
    user = lock_user(db, key)
    db.execute("SAVEPOINT locked")
    counts, sessions, *_ = delete(user)
    after = _read(user, sessions, with_system)
    db.execute("ROLLBACK TO locked")
    before = _read(user, sessions, with_system)
    groups = {
        "deleted": _deleted(before, after),
        "withdrawn": _withdrawn(before, after),
        "restored": _restored(before, after),
    }
    affected = {name: _affected(user, *lists) for name, lists in groups.items()}
    db.execute("ROLLBACK TO unlocked")
    truncated = any(len(items) > MAX_PREVIEWED for lists in groups.values() for items in lists)
    return DeletePreview(**dict(counts), **affected, truncated=truncated)


def _read(user: LockedUser, sessions: Collection[str], with_system: bool) -> _State:
    values = {"user_id": user.id, "sessions": list(sessions), "system": with_system}
    muted = {(m.session_name, m.name): m.muted for m in user.db.execute(_MESSAGES, values)}
    claims = user.db.execute(
        f"""
        SELECT id, kind, name, topic,
            CASE kind WHEN 'fact' THEN text ELSE left(text, {MAX_PREVIEW_CHARS}) END AS text,
            replaced_by IS NULL AND (ends_at <= now()) IS NOT TRUE AS holds
        FROM twotier.claims WHERE user_id = %s AND text IS NOT NULL ORDER BY id DESC
        """,
        [user.id],
    )
    return _State(muted, {c.id: c for c in claims}, read_profile(user.db, user.id).at(now()))


_Lists = tuple[Sequence[tuple[str, str]], Sequence[Any], Sequence[tuple[str, str]]]
"""Messages by name, memories' rows, and facts' keys with their values."""


def _deleted(before: _State, after: _State) -> _Lists:
    gone = [claim for row, claim in before.claims.items() if row not in after.claims]
    facts = [(key, value) for key, value in before.facts.items() if after.facts.get(key) != value]
    facts += [(claim.topic, claim.text) for claim in gone if claim.kind == "fact"]
    messages = [name for name in before.muted if name not in after.muted]
    return messages, [c for c in gone if c.kind == "memory"], list(dict.fromkeys(facts))


def _withdrawn(before: _State, after: _State) -> _Lists:
    messages = [name for name, muted in before.muted.items() if after.muted.get(name) and not muted]
    return messages, _holding_only_in(before, after), []


def _restored(before: _State, after: _State) -> _Lists:
    facts = [(key, value) for key, value in after.facts.items() if before.facts.get(key) != value]
    return [], _holding_only_in(after, before), facts


def _holding_only_in(state: _State, other: _State) -> list[Any]:
    return [
        claim
        for row, claim in state.claims.items()
        if claim.kind == "memory" and claim.holds and row in other.claims
        if not other.claims[row].holds
    ]


def _affected(
    user: LockedUser,
    messages: Sequence[tuple[str, str]],
    memories: Sequence[Any],
    facts: Sequence[tuple[str, str]],
) -> Affected:
    first = messages[:MAX_PREVIEWED]
    texts = user.db.execute(
        f"""
        SELECT session_id, message_id, (
            SELECT left(m.text, {MAX_PREVIEW_CHARS})
            FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
            WHERE (s.user_id, s.name, m.name) = (%s, given.session_id, given.message_id)
        ) AS text FROM unnest(%s::text[], %s::text[]) AS given (session_id, message_id)
        """,
        [user.id, [session for session, _ in first], [name for _, name in first]],
    )
    return Affected(
        messages=[PreviewedMessage(**row._asdict()) for row in texts],
        memories=[PreviewedMemory(id=c.name, text=c.text) for c in memories[:MAX_PREVIEWED]],
        facts=[PreviewedFact(key=key, value=value) for key, value in facts[:MAX_PREVIEWED]],
    )
