"""Takes items out of lists, and hides claims. `core.memory.changes` decides which."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.memory.claims import (
    read_claims,
    read_topics_of,
    store_items,
    update_current,
)
from twotier.adapters.postgres.memory.inserts import insert_claims
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import carried_from, hidden_with
from twotier.core.memory.items import lists_all
from twotier.models.basics import EPOCH, now
from twotier.models.claims import FactClaim, Statement, StoredClaim
from twotier.models.memories import Source


def shorten_lists(
    user: LockedUser,
    claims: Collection[StoredClaim],
    shortened: Mapping[int, FactClaim],
    keep: Collection[int] = (),
) -> list[int]:
    """Puts what is left of each value in its place, with its statements and its memories.

    Call it before any of `claims` is deleted, and pass the rows that it gives to `update_current`.
    The old values are deleted, but for those in `keep`.
    """
    store_items(user, claims)
    if not shortened:
        return []
    # So that importing an earlier export does not bring the longer lists back.
    dropped = (c for c in claims if c.row in shortened and c.row not in keep)
    user.add_tombstones((user.subject("claim", claim.digest.hex()), b"") for claim in dropped)
    new_rows = []
    for old_row, left in shortened.items():
        [new] = insert_claims(user, "fact", [replace(left, statements=_statements(user, old_row))])
        # A memory whose own item is gone keeps its link, which is what outdates it.
        moved = [
            claim.row
            for claim in claims
            if claim.fact_row == old_row
            and (old_row not in keep or lists_all(left.items or (), claim.items or ()))
        ]
        user.db.execute(
            "UPDATE twotier.claims SET fact_id = %s WHERE id = ANY(%s)", [new.id, moved]
        )
        if old_row not in keep:
            user.db.execute("DELETE FROM twotier.claims WHERE id = %s", [old_row])
        new_rows.append(new.id)
    return new_rows


def drop_carried_items(user: LockedUser, gone_rows: Collection[int]) -> list[int]:
    """For values that are about to be deleted: later lists lose what they only took from them."""
    claims = read_topics_of(user, gone_rows)
    return shorten_lists(user, claims, carried_from(claims, gone_rows))


def hide_claims(
    user: LockedUser,
    claim_rows: Collection[int],
    request: Statement,
    items: Mapping[str, Sequence[str]] | None = None,
) -> list[Source]:
    """Hides claims, and `items` of lists, with what goes with them, until they are said again.

    Gives the messages that stated them. Follow with `user.changed(facts=True)`.
    """
    claims = read_topics_of(user, claim_rows, *(items or {}))
    removal = hidden_with(claims, claim_rows, items, request)
    new_rows = shorten_lists(user, claims, removal.shortened, keep=removal.stating)
    return mark_hidden(user, sorted(removal.stating), request, new_rows)


def mark_hidden(
    user: LockedUser, hidden: Sequence[int], request: Statement, new_rows: Sequence[int] = ()
) -> list[Source]:
    """Hides just these claims, and gives the messages that stated them."""
    user.db.execute(
        """
        UPDATE twotier.claims c SET hidden_at = %(hidden_at)s, hidden_seq = %(hidden_seq)s,
            hidden_session = %(hidden_session)s, hidden_message = %(hidden_message)s
        WHERE id = ANY(%(rows)s) AND NOT twotier.is_hidden(c)
        """,
        {**rows.hidden_columns(request), "rows": hidden},
    )
    update_current(user, [*hidden, *new_rows])
    return list(dict.fromkeys(s.source for r in hidden for s in _statements(user, r) if s.source))


def hiding_as_of(user: LockedUser, version: int, claim_rows: Collection[int]) -> Statement:
    """Stands for a delete or an edit. It covers these claims even if a later reply stated them."""
    then = (EPOCH + timedelta(microseconds=version), version)
    return Statement(*max([then, *(claim.stated for claim in read_claims(user, claim_rows))]))


def request_in(user: LockedUser, by: Source) -> Statement:
    found = user.db.execute(
        """
        SELECT said_at, m.seq
        FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
        WHERE s.user_id = %s AND s.name = %s AND m.name = %s
        """,
        [user.id, by.session_id, by.message_id],
    ).fetchone()
    return Statement(found.said_at, found.seq, by) if found else Statement(now(), user.version, by)


def _statements(user: LockedUser, claim_row: int) -> list[Statement]:
    found = user.db.execute("SELECT * FROM twotier.statements WHERE claim_id = %s", [claim_row])
    return [rows.statement(row) for row in found]
