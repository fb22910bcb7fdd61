"""Writes exported records into a user. What they already have, or have deleted, is passed over."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from psycopg.types.json import Json, Jsonb

from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.lifecycle.import_scopes import join_known_session, on_own_topics
from twotier.adapters.postgres.lifecycle.waiting_checks import add_checks
from twotier.adapters.postgres.memory.claims import (
    read_current,
    read_profile,
    still_wanted,
    store_claims,
    update_recent,
)
from twotier.adapters.postgres.transcript import incognito
from twotier.adapters.postgres.transcript.messages import MessageRow, insert_messages, unseen
from twotier.adapters.postgres.transcript.sessions import WindowRules, find_session, move_window
from twotier.adapters.postgres.users import LockedUser
from twotier.adapters.postgres.writers import lock_to_write
from twotier.core.memory.items import without
from twotier.errors import TooLarge
from twotier.models.basics import MAX_FACT_CHARS, MAX_FACTS, UserKey, capped, is_group, now
from twotier.models.claims import AnyClaim, FactClaim, MemoryClaim, Statement
from twotier.models.messages import Turn, is_blank
from twotier.models.mirror import Change
from twotier.models.transfer import (
    CheckRecord,
    FactRecord,
    MemoryRecord,
    MessageRecord,
    Record,
    RequestRecord,
    SessionRecord,
    StatementRecord,
)

_TIMEOUT_SECONDS = 20


class PostgresImports:
    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def add(self, user: UserKey, records: Sequence[Record]) -> tuple[int, Change]:
        """All or nothing. Counts the records that were neither here already nor deleted."""
        sessions = [r for r in records if isinstance(r, SessionRecord)]
        messages: dict[str, list[MessageRecord]] = defaultdict(list)
        for record in records:
            if isinstance(record, MessageRecord) and not is_blank(record.content):
                messages[record.session_id].append(record)

        def write(db: Connection) -> tuple[int, Change]:
            locked = lock_to_write(db, user)
            db.execute("UPDATE twotier.users SET imported_version = version WHERE key = %s", [user])
            ended = incognito.end_expired(locked, self._rules)
            incognito.check_import(locked, [*(s.id for s in sessions), *messages])
            added = 0
            for record in sessions:
                if _add_session(locked, record):
                    added += 1
                else:
                    join_known_session(locked, record)
            added += sum(self._add_messages(locked, *session) for session in messages.items())
            added += _add_claims(locked, records)
            added += add_checks(locked, [r for r in records if isinstance(r, CheckRecord)])
            # Old sessions are left out of Redis: a window is restored when it is first read.
            live = db.execute(
                "SELECT name FROM twotier.sessions"
                " WHERE user_id = %s AND version = %s AND active_at > %s",
                [locked.id, locked.version, now() - self._rules.ttl],
            )
            return added, locked.changed(ended + [row.name for row in live], facts=True)

        return self._database.transact(write, _TIMEOUT_SECONDS)

    def _add_messages(self, user: LockedUser, name: str, records: list[MessageRecord]) -> int:
        times = [capped(record.created_at) for record in records]
        _add_session(user, SessionRecord(id=name, started_at=min(times), active_at=max(times)))
        session = find_session(user, name)
        messages = [
            record.message().model_copy(update={"created_at": time})
            for record, time in zip(records, times, strict=True)
        ]
        turn = Turn(user=user.key, session_id=name, messages=messages, received_at=now())
        by_id = {record.id: record for record in reversed(records)}
        new = [
            MessageRow(
                m,
                _seq(user, record.seq),
                _extraction(record),
                record.muted,
                record.metadata,
                _author(user, record),
            )
            for m in unseen(user, session, turn)
            for record in [by_id[m.id]]
        ]
        insert_messages(user, session.id, new)
        move_window(user, session, self._rules, [row.message for row in new])
        return len(new)


def _seq(user: LockedUser, seq: int) -> int:
    """Nothing imported may outrank what the user says next."""
    return max(1, min(seq, user.version))


def _author(user: LockedUser, record: MessageRecord | StatementRecord) -> UserKey | None:
    return (record.author or user.author) if is_group(user.key) else None


def _extraction(record: MessageRecord) -> str:
    if record.role == "system":
        return "skipped"
    return record.extraction if record.role == "user" or record.extraction == "skipped" else "done"


def _add_session(user: LockedUser, record: SessionRecord) -> int:
    if user.tombstones([user.subject("session", record.id)]):
        record = SessionRecord(
            id=record.id,
            started_at=record.started_at,
            active_at=record.active_at,
            agent=record.agent,
        )
    return user.db.execute(
        """
        INSERT INTO twotier.sessions (
            user_id, name, version, started_at, active_at, summary, summary_seq, state,
            title, own_title, digest, digest_seq, agent, metadata
        ) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING
        """,
        [
            user.id,
            record.id,
            user.version,
            min(now(), record.started_at),
            min(now(), record.active_at),
            record.summary,
            min(record.summary_seq, user.version),
            None if record.state is None else Json(record.state),
            None if record.title_is_set else record.title,
            record.title if record.title_is_set else None,
            record.digest,
            record.digest_seq and min(record.digest_seq, user.version),
            record.agent,
            Jsonb(record.metadata) if record.metadata else None,
        ],
    ).rowcount


def _add_claims(user: LockedUser, records: Sequence[Record]) -> int:
    facts = [_fact(user, r) for r in records if isinstance(r, FactRecord)]
    memories = [_memory(user, r) for r in records if isinstance(r, MemoryRecord)]
    memories = _with_free_ids(user, on_own_topics(user, _not_deleted(user, memories)))
    stored = store_claims(user, _not_deleted(user, facts), memories)
    if any(memory.lacks_items and memory.restates for memory in memories):
        update_recent(user, [row.id for row in stored])  # their items show once they are linked
    if facts and len(read_profile(user.db, user.id).at(now())) > MAX_FACTS:
        raise TooLarge(f"records: would give the user over {MAX_FACTS} facts. Delete some first.")
    return len({row.id for row in stored if row.is_new})


def _statements(user: LockedUser, records: Sequence[StatementRecord]) -> list[Statement]:
    return [
        Statement(
            capped(r.said_at), _seq(user, r.seq), r.source, r.ends_at, r.metadata, _author(user, r)
        )
        for r in records
    ]


def _request(user: LockedUser, record: RequestRecord | None) -> Statement | None:
    if record is None:
        return None
    return Statement(capped(record.said_at), _seq(user, record.seq), record.source)


def _with_others_items(user: LockedUser, record: FactRecord) -> FactRecord:
    """A member's export has only their own items of a group's list. The others' must stay."""
    current = read_current(user.db, user.id, record.key).get(record.key)
    carried = without(current.items or (), record.items or ()) if current else ()
    items = [*carried, *(record.items or ())]
    if len(value := ", ".join(items)) > MAX_FACT_CHARS:
        return record
    return record.model_copy(update={"items": items, "value": value, "carried": list(carried)})


def _fact(user: LockedUser, record: FactRecord) -> FactClaim:
    if record.group and record.items:
        record = _with_others_items(user, record)
    return FactClaim(
        record.key,
        record.value,
        _statements(user, record.statements),
        items=tuple(record.items) if record.items else None,
        carried=tuple(record.carried or ()),
        lacks_items=record.items is None,
        hidden_by=_request(user, record.hidden_by),
    )


def _memory(user: LockedUser, record: MemoryRecord) -> MemoryClaim:
    fact = record.restates
    return MemoryClaim(
        record.text,
        _statements(user, record.statements),
        restates=FactClaim(fact.key, fact.value, []) if fact else None,
        is_instruction=record.memory_type == "instruction",
        pinned=record.pinned,
        id=record.id,
        topic=record.topic,
        wording_of=record.wording_of,
        agent=record.agent,
        items=tuple(record.items) if record.items else None,
        lacks_items=record.items is None,
        hidden_by=_request(user, record.hidden_by),
    )


def _not_deleted(user: LockedUser, claims: list[AnyClaim]) -> list[AnyClaim]:
    """Without the claims that were deleted here, or learned only from messages that were."""

    def subject(statement: Statement) -> bytes:
        source = statement.source
        return user.subject("message", source.session_id, source.message_id) if source else b""

    sources = (subject(statement) for claim in claims for statement in claim.statements)
    gone = {deleted for deleted, _ in user.tombstones(sources)}
    kept = [
        replace(claim, statements=[s for s in claim.statements if subject(s) not in gone])
        for claim in claims
    ]
    return still_wanted(user, kept)


def _with_free_ids(user: LockedUser, memories: list[MemoryClaim]) -> list[MemoryClaim]:
    """A memory keeps its id unless another one here has it."""
    found = user.db.execute(
        "SELECT name FROM twotier.claims WHERE user_id = %s AND name = ANY(%s)",
        [user.id, [memory.id for memory in memories]],
    )
    taken = {row.name for row in found}
    renamed = []
    for memory in memories:
        renamed.append(replace(memory, id=None) if memory.id in taken else memory)
        taken.add(memory.id)
    return renamed
