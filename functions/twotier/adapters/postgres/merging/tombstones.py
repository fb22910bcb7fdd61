"""Finds a guest's tombstones, which are hashed with the guest's key and their sessions' old ids."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from twotier.adapters.postgres.database import Connection
from twotier.models.basics import UserKey, digest
from twotier.models.ids import MAX_ID_CHARS

# The guest is held to them as well, until the merge has ended.
_MERGES = """
    SELECT id, guest_key, suffix,
        EXISTS (SELECT FROM twotier.tombstones WHERE user_id = m.id) AS has_any
    FROM twotier.merges m WHERE heir_key = %(key)s OR guest_key = %(key)s AND ended_version IS NULL
"""


def inherited(
    db: Connection, key: UserKey, user_id: int, subjects: Mapping[bytes, tuple[str, ...]]
) -> Iterator[tuple[bytes, bytes, int]]:
    """Takes the names behind each subject. Gives each tombstone's subject, content and version."""
    merges = db.execute(_MERGES, {"key": key}).fetchall()
    if not (guests := [merge for merge in merges if merge.has_any]):
        return
    former = _former_ids(db, user_id, {n[1] for n in subjects.values()}, {m.suffix for m in merges})
    asked = defaultdict(list)
    for subject, (kind, name, *rest) in subjects.items():
        for guest in guests:
            for then in former[name]:
                asked[digest(guest.guest_key, kind, then, *rest)].append(subject)
    found = db.execute(
        "SELECT * FROM twotier.tombstones WHERE user_id = ANY(%s) AND subject = ANY(%s)",
        [[guest.id for guest in guests], list(asked)],
    )
    for row in found:
        yield from ((subject, row.content, row.version) for subject in asked[row.subject])


def _former_ids(
    db: Connection, user_id: int, names: set[str], suffixes: Collection[str]
) -> dict[str, list[str]]:
    """Each name, and those that it may have been made from."""
    former = {name: [name] for name in names}
    for found in former.values():
        while (suffix := found[-1][found[-1].rfind("-") :]) in suffixes:
            found.append(found[-1].removesuffix(suffix))
    if shortened := [name for name in names if len(name) == MAX_ID_CHARS]:
        sessions = db.execute(
            "SELECT name, former_name FROM twotier.sessions"
            " WHERE user_id = %s AND name = ANY(%s) AND former_name <> name",
            [user_id, shortened],
        )
        for session in sessions:
            former[session.name].append(session.former_name)
    return former
