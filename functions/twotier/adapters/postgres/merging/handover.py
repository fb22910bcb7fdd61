"""The one transaction in which all that a guest has becomes the user's."""

from psycopg.types.json import Jsonb

from twotier.adapters.postgres.listings import count_all
from twotier.adapters.postgres.merging.claims import move_claims, respell_keys
from twotier.adapters.postgres.merging.older_copies import remove_older_copies
from twotier.adapters.postgres.users import LockedUser
from twotier.errors import ArchiveUnavailable
from twotier.models.basics import new_id
from twotier.models.merges import with_suffix

_RENAME = """
    WITH new AS (SELECT * FROM unnest(%(old)s::text[], %(new)s::text[]) AS n (old, name)),
    sessions AS (
        UPDATE twotier.sessions s SET name = new.name, former_name = old FROM new
        WHERE user_id = %(guest)s AND s.name = old
    ), statements AS (
        UPDATE twotier.statements SET session_name = new.name FROM new
        WHERE user_id = %(guest)s AND session_name = old
    ), checks AS (
        UPDATE twotier.checks SET session_name = new.name FROM new
        WHERE user_id = %(guest)s AND session_name = old
    )
    UPDATE twotier.claims SET hidden_session = new.name FROM new
    WHERE user_id = %(guest)s AND hidden_session = old
"""

# An object's new name is that which `segments._open` would give it, made unlike the old one.
_SEGMENTS = """
    WITH moved AS (
        UPDATE twotier.segments g SET user_id = %(user)s, is_copied = false,
            former_key = CASE WHEN is_copied OR former_key IS NULL
                THEN %(guest_key)s ELSE former_key END,
            former_name = CASE WHEN is_copied OR former_key IS NULL THEN name ELSE former_name END,
            name = coalesce((
                SELECT left(encode(sha256(convert_to(s.name, 'UTF8')), 'hex'), 32) || '/' || a.seq
                FROM twotier.archived a JOIN twotier.sessions s ON s.id = a.session_id
                WHERE a.segment_id = g.id ORDER BY a.seq LIMIT 1
            ), 'empty/0') || '-' || left(gen_random_uuid()::text, 8) || '.jsonl.gz'
        WHERE user_id = %(guest)s RETURNING leased_until
    )
    SELECT FROM moved WHERE leased_until >= now()
"""

# The worker finds what is unread by its user. The other messages follow in batches.
_MOVE = """
    WITH sessions AS (
        UPDATE twotier.sessions SET user_id = %(user)s, merge_id = %(guest)s,
            former_name = CASE WHEN name = ANY(%(new)s::text[]) THEN former_name ELSE name END
        WHERE user_id = %(guest)s
    ), unread AS (
        UPDATE twotier.messages SET user_id = %(user)s
        WHERE user_id = %(guest)s AND extraction IN ('pending', 'failed')
    ), checks AS (
        UPDATE twotier.checks SET user_id = %(user)s WHERE user_id = %(guest)s
    ), earlier AS (
        UPDATE twotier.merges SET heir_key = %(user_key)s WHERE heir_key = %(guest_key)s
    ), guest AS (
        UPDATE twotier.users SET id = DEFAULT, facts_version = 0, name = NULL, active_at = NULL,
            erased_version = version, stale_version = version,
            has_merges = true, merged_version = version, merged_into = %(user_key)s
        WHERE id = %(guest)s
    ), heir AS (
        UPDATE twotier.users SET has_merges = true, imported_version = version WHERE id = %(user)s
    )
    INSERT INTO twotier.merges
        (id, first_id, guest_key, user_key, heir_key, suffix, version, counts)
    VALUES (
        %(guest)s, %(first)s, %(guest_key)s, %(user_key)s, %(user_key)s, %(suffix)s, %(version)s,
        %(counts)s
    )
"""


def hand_over(guest: LockedUser, user: LockedUser, first_id: int) -> None:
    """Gives the guest a new `id`, so `guest` is of no further use."""
    db, suffix = user.db, f"-{new_id()[:8]}"
    names = "SELECT name FROM twotier.sessions WHERE user_id = %s"
    taken = [row.name for row in db.execute(f"{names} INTERSECT {names}", [guest.id, user.id])]
    values = {
        "guest": guest.id,
        "user": user.id,
        "guest_key": guest.key,
        "user_key": user.key,
        "first": first_id,
        "suffix": suffix,
        "version": user.version,
        "counts": Jsonb(count_all(db, guest.id).model_dump()),
        "old": taken,
        "new": [with_suffix(name, suffix) for name in taken],
    }
    if taken:
        db.execute(_RENAME, values)
    if db.execute(_SEGMENTS, values).rowcount:
        raise ArchiveUnavailable("The guest's archive is being written. Try again shortly.")
    respell_keys(guest, user)
    remove_older_copies(guest, deleted_by=user)
    remove_older_copies(user, deleted_by=guest)
    move_claims(guest, user)
    db.execute(_MOVE, values)
    # As after a delete, since a session may have had a message withdrawn.
    user.changed(facts=True, erased=True)
