"""A value that is learned after its fact was deleted, from a message said before, goes as well."""

from dataclasses import dataclass, replace
from datetime import timedelta

from twotier.adapters.postgres.memory.checks import queue_repeat_search
from twotier.adapters.postgres.memory.claims import key_in_use, store_claims
from twotier.adapters.postgres.memory.deletes import delete_statements
from twotier.adapters.postgres.memory.withdrawals import erase_statements, withdraw_sources
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.items import own_items
from twotier.core.memory.keys import folded
from twotier.models.basics import EPOCH
from twotier.models.batches import ExtractionResult
from twotier.models.claims import FactClaim, Statement

_UNSET, ERASED = b"", b"erased"

_SAID_BEFORE = """seq < %s AND claim_id = ANY(ARRAY(
    SELECT id FROM twotier.claims WHERE user_id = %s AND kind = %s AND digest = ANY(%s)
))"""


@dataclass(frozen=True)
class LateFact:
    fact: FactClaim
    version: int
    """Of the delete."""
    erased: bool


def note_fact_delete(user: LockedUser, key: str, *, erase: bool) -> None:
    user.add_tombstones([(user.subject("fact", folded(key)), ERASED if erase else _UNSET)])


def late_facts(user: LockedUser, result: ExtractionResult) -> list[LateFact]:
    values = [(user.subject("fact", folded(f.key)), f) for f in result.facts if f.value is not None]
    deletes = user.tombstones(subject for subject, _ in values) if values else {}
    return [
        LateFact(fact, version, how == ERASED)
        for (deleted, how), version in deletes.items()
        for subject, fact in values
        if subject == deleted and any(said.seq < version for said in fact.statements)
    ]


def remove_late_facts(user: LockedUser, result: ExtractionResult) -> set[str]:
    """Once the result is stored, does what their deletes would have. Gives the sessions touched."""
    sessions: set[str] = set()
    for late in late_facts(user, result):
        fact = late.fact
        sources = [s.source for s in fact.statements if s.source and s.seq < late.version]
        withdrawn = withdraw_sources(user, [(s.session_id, s.message_id) for s in sources])
        erase_statements(user, withdrawn.reply_statements)
        sessions |= withdrawn.sessions
        stored = replace(fact, key=key_in_use(user.db, user.id, fact.key))
        if late.erased:
            restating = [
                m.digest for m in result.memories if m.restates and m.restates.key == fact.key
            ]
            for kind, digests in (("memory", restating), ("fact", [stored.digest])):
                delete_statements(user, _SAID_BEFORE, [late.version, user.id, kind, digests])
        else:
            # The delete could not know how the key would be spelt.
            deleted = Statement(EPOCH + timedelta(microseconds=late.version), late.version)
            store_claims(user, [FactClaim(stored.key, None, [deleted])])
        at_delete = replace(user, version=late.version)
        for item in own_items(fact):
            queue_repeat_search(at_delete, f"{fact.key}: {item}", erases=late.erased)
    return sessions
