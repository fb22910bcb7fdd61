"""Carries the checks that the worker has yet to make through an export and an import."""

from collections.abc import Sequence
from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.scopes import of_agent
from twotier.adapters.postgres.users import USER_ID, LockedUser
from twotier.models.claims import FactClaim
from twotier.models.transfer import CheckRecord

CHECKS = f"""
    SELECT k.*, 0 AS place, c.kind AS claim_kind, c.name, c.topic, c.text AS value,
        (SELECT name FROM twotier.claims WHERE id = k.wording_id) AS wording,
        900 + octet_length(concat(to_json(k.text), to_json(left(c.text, 1000)))) AS size_bytes
    FROM twotier.checks k LEFT JOIN twotier.claims c ON c.id = k.claim_id
    WHERE k.user_id = {USER_ID} AND NOT k.failed AND k.id > %(id)s
"""


def check_record(row: Any) -> CheckRecord:
    return CheckRecord(
        kind=row.kind,
        seq=row.seq,
        text=row.text,
        memory_id=row.name if row.claim_kind == "memory" else None,
        old_wording_id=row.wording,
        fact={"key": row.topic, "value": row.value} if row.claim_kind == "fact" else None,
        source=rows.source(row),
        said_at=rows.in_utc(row.said_at),
        speaker=row.speaker,
        in_group=row.in_group,
        erases=row.erases,
        agent=row.agent,
    )


def add_checks(user: LockedUser, records: Sequence[CheckRecord]) -> int:
    """Each starts afresh. One that was imported before, or whose claim is not here, is skipped."""
    subjects = {user.subject("check", record.model_dump_json()): record for record in records}
    if not subjects:
        return 0
    known = {subject for subject, _ in user.tombstones(subjects)}
    user.add_tombstones((subject, b"") for subject in subjects)
    return sum(_add(user, record) for subject, record in subjects.items() if subject not in known)


def _add(user: LockedUser, record: CheckRecord) -> int:
    fact, source = record.fact, record.source
    return user.db.execute(
        f"""
        INSERT INTO twotier.checks (
            user_id, kind, seq, text, claim_id, wording_id,
            session_name, message_name, said_at, speaker, in_group, erases, agent
        )
        SELECT %(user_id)s, %(kind)s, %(seq)s, %(text)s, c.id, (
            SELECT id FROM twotier.claims
            WHERE user_id = %(user_id)s AND kind = 'memory' AND name = %(old_wording_id)s
        ), %(session)s, %(message)s, %(said_at)s, %(speaker)s, %(in_group)s, %(erases)s, %(agent)s
        FROM (SELECT) one LEFT JOIN twotier.claims c ON c.user_id = %(user_id)s AND (
            c.kind = 'memory' AND c.name = %(memory_id)s
            OR c.kind = 'fact' AND c.digest = %(digest)s
        )
        WHERE (c.id IS NOT NULL OR %(kind)s = 'repeats') AND NOT EXISTS (
            SELECT FROM twotier.checks k WHERE k.user_id = %(user_id)s AND k.seq = %(seq)s
                AND (k.claim_id = c.id OR k.text = %(text)s) AND {of_agent("k")}
        )
        """,
        dict(record)
        | {
            "user_id": user.id,
            "seq": min(record.seq, user.version),
            "digest": FactClaim(fact.key, fact.value, []).digest if fact else None,
            "session": source and source.session_id,
            "message": source and source.message_id,
        },
    ).rowcount
