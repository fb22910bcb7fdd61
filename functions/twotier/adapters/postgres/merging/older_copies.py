"""What one of two users deleted, hid or reworded goes for what the other said before that."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.memory.checks import queue_repeat_search
from twotier.adapters.postgres.memory.claims import read_claims, read_values, store_claims
from twotier.adapters.postgres.memory.late_facts import ERASED
from twotier.adapters.postgres.memory.withdrawals import (
    erase_claims,
    erase_statements,
    sources_of,
    withdraw_claims,
    withdraw_sources,
)
from twotier.adapters.postgres.merging.claims import TWINS, fact_keys
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.items import items_of, without
from twotier.core.memory.keys import folded
from twotier.models.basics import EPOCH
from twotier.models.claims import FactClaim, Statement, StoredClaim

# Each costs the worker a model call.
_MAX_REPEAT_SEARCHES = 20

# One that the other has stated again since is known again.
_UNSHARED = """
    SELECT id, digest, seq FROM twotier.claims c
    WHERE user_id = %(own)s AND text IS NOT NULL AND NOT EXISTS (
        SELECT FROM twotier.claims WHERE (user_id, kind, digest) = (%(other)s, c.kind, c.digest)
    )
"""
_HIDDEN = f"""
    SELECT own.id AS own_row, other.* FROM {TWINS}
        AND twotier.is_hidden(other) AND NOT twotier.is_hidden(own)
        AND (own.said_at, own.seq) <= (other.hidden_at, other.hidden_seq)
"""
_REWORDED = f"""
    SELECT own.id FROM {TWINS} AND own.said_at < (
        SELECT said_at FROM twotier.claims WHERE (user_id, name) = (%(other)s, other.wording_of)
    )
"""


class Search(NamedTuple):
    """For the repeats of what was removed."""

    version: int
    text: str
    agent: str | None = None
    erases: bool = False


def remove_older_copies(owner: LockedUser, deleted_by: LockedUser) -> None:
    """The caller must end the transaction as a delete does."""
    db, ids = owner.db, {"own": owner.id, "other": deleted_by.id}
    any_tombstone = "SELECT FROM twotier.tombstones WHERE user_id = %(other)s LIMIT 1"
    if deleted_by.has_merges or db.execute(any_tombstone, ids).rowcount:
        removed = _remove_facts(owner, deleted_by) + _remove_claims(owner, deleted_by)
        for version, text, agent, erases in list(dict.fromkeys(removed))[:_MAX_REPEAT_SEARCHES]:
            queue_repeat_search(replace(owner, version=version), text, erases=erases, agent=agent)
    for row in db.execute(_HIDDEN, ids).fetchall():
        request = rows.hidden_by(row)
        for claim in read_claims(owner, [row.own_row]):
            if request and claim.kind == "memory":
                withdraw_claims(owner, [claim.row], request)
            elif request:
                withdraw_claims(owner, [], request, {claim.topic: _lost_items(deleted_by, claim)})
    if reworded := [row.id for row in db.execute(_REWORDED, ids)]:
        withdraw_sources(owner, sources_of(owner, reworded))


def _remove_facts(owner: LockedUser, other: LockedUser) -> list[Search]:
    """As for a value that the worker learns after its key was deleted."""
    keys = defaultdict(list)
    for key in fact_keys(owner):
        keys[other.subject("fact", folded(key))].append(key)
    searches: list[Search] = []
    for (subject, how), version in other.tombstones(keys).items():
        for key in keys[subject]:
            older = [
                value
                for value in read_values(owner.db, owner.id, key)
                if value.text is not None and value.stated[1] < version
                if how == ERASED or value.replaced_by is None
            ]
            if not older:
                continue
            texts = [f"{key}: {item}" for value in older for item in items_of(value)]
            searches += [Search(version, text, erases=how == ERASED) for text in texts]
            if how == ERASED:
                erase_claims(owner, [value.row for value in older], as_of=version)
                continue
            withdrawn = withdraw_sources(owner, sources_of(owner, [value.row for value in older]))
            erase_statements(owner, withdrawn.reply_statements)
            deleted = Statement(EPOCH + timedelta(microseconds=version), version)
            store_claims(owner, [FactClaim(key, None, [deleted])])
    return searches


def _remove_claims(owner: LockedUser, other: LockedUser) -> list[Search]:
    claims = owner.db.execute(_UNSHARED, {"own": owner.id, "other": other.id})
    by_subject = {other.subject("claim", row.digest.hex()): row for row in claims}
    searches: list[Search] = []
    for (subject, _), version in other.tombstones(by_subject).items():
        if by_subject[subject].seq >= version:
            continue
        for claim in read_claims(owner, [by_subject[subject].id]):  # unless it went with another
            if claim.kind == "memory":
                searches.append(Search(version, claim.text or "", claim.agent))
                erase_claims(owner, [claim.row], as_of=version)
            elif lost := _lost_items(other, claim):
                searches += [Search(version, f"{claim.topic}: {item}") for item in lost]
                erase_claims(owner, [], {claim.topic: lost}, as_of=version)
    return searches


def _lost_items(other: LockedUser, value: StoredClaim) -> tuple[str, ...]:
    """Removing one item deletes a whole list, and leaves a shorter one."""
    left = (v for v in read_values(other.db, other.id, value.topic) if not v.is_hidden)
    return without(items_of(value), [item for kept in left for item in items_of(kept)])
