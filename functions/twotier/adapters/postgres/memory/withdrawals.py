"""Takes what was removed out of everything that a model is given in another session.

A withdrawn message stays in its own transcript. Migration 0012 keeps it out of the search index.
Each function gives the sessions that it touched. The caller must end its transaction with
`user.changed(sessions, facts=True, erased=True)`, which also drops their titles and digests.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from twotier.adapters.postgres.memory.claims import read_topics_of
from twotier.adapters.postgres.memory.deletes import delete_claims, delete_statements
from twotier.adapters.postgres.memory.removals import hide_claims, shorten_lists
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import taken_with
from twotier.models.claims import Statement
from twotier.models.memories import Counts
from twotier.models.messages import reply_id

Named = tuple[str, str]
"""A session's id and a message's, as the API shows them."""


@dataclass(frozen=True)
class Withdrawn:
    sessions: set[str]
    """Those in which something was withdrawn for the first time."""
    reply_statements: list[Any]
    """What was learned from the replies. It may echo what was removed, as they may."""


# A message that retention has removed may have left its reply behind, and a summary may hold it.
_WITHDRAW = """
    WITH source AS MATERIALIZED (
        SELECT s.id AS session_id, given.name, given.reply, given.expired, m.id, CASE
            WHEN twotier.part_in_turn(m.role, m.parts) IN ('question', 'tool') THEN m.seq
            WHEN m.id IS NULL THEN (
                SELECT min(seq) FROM twotier.statements
                WHERE (user_id, session_name, message_name) = (s.user_id, s.name, given.name)
                    AND seq < (SELECT min(seq) FROM twotier.messages WHERE session_id = s.id)
            )
        END AS asked
        FROM unnest(
            %(sessions)s::text[], %(names)s::text[], %(replies)s::text[], %(expired)s::boolean[]
        ) AS given (session_name, name, reply, expired)
        JOIN twotier.sessions s ON s.user_id = %(user_id)s AND s.name = given.session_name
        LEFT JOIN twotier.messages m ON m.session_id = s.id AND m.name = given.name
    ), archived AS (
        UPDATE twotier.archived a SET muted = true FROM source
        WHERE source.id IS NULL AND a.session_id = source.session_id
            AND a.name IN (source.name, source.reply)
    ), muted AS (
        UPDATE twotier.messages SET muted = true WHERE id = ANY(ARRAY(
            SELECT unnest(twotier.replies(session_id, asked) || id || (
                SELECT id FROM twotier.messages
                WHERE session_id = source.session_id AND name = source.reply
            )) FROM source
        )) RETURNING id, session_id, name, seq, extraction,
            (SELECT muted FROM twotier.messages old WHERE old.id = messages.id) AS was_muted
    ), unindexed AS (
        -- The trigger would do it a message at a time, updating the user's totals for each.
        DELETE FROM twotier.passages WHERE message_id = ANY(ARRAY(SELECT id FROM muted))
    ), touched AS (
        -- A summary never held a message that was withdrawn already, or kept as transcript.
        SELECT session_id, NOT was_muted AS is_new,
            CASE WHEN NOT was_muted AND extraction <> 'skipped' THEN seq END AS summary_seq,
            CASE WHEN id NOT IN (SELECT id FROM source WHERE id IS NOT NULL)
                THEN json_build_array(name, seq) END AS reply
        FROM muted
        UNION ALL SELECT session_id, true, 0, NULL FROM source WHERE id IS NULL AND expired
    )
    SELECT (SELECT name FROM twotier.sessions WHERE id = session_id), bool_or(is_new) AS is_new,
        min(summary_seq) AS first_seq, json_agg(reply) FILTER (WHERE reply IS NOT NULL) AS replies
    FROM touched GROUP BY session_id
"""


def withdraw_sources(user: LockedUser, sources: Iterable[Named]) -> Withdrawn:
    """With the replies to them. A source need not be stored yet, or any more."""
    named = list(set(sources))
    marks = {source: user.subject("withdrawn", *source) for source in named}
    messages = {source: user.subject("message", *source) for source in named}
    known = user.tombstones([*marks.values(), *messages.values()])
    latest = {subject: at for (subject, _), at in sorted(known.items(), key=lambda item: item[1])}
    # Of those that are not stored, a summary may hold the ones not withdrawn since they left.
    expired = {s for s in named if latest.get(marks[s], 0) <= latest.get(messages[s], 0)}
    # For a turn that is still in the queue, and a reply that is still being written.
    user.add_tombstones((mark, b"") for mark in marks.values())
    return withdraw_stored(user, named, expired)


def withdraw_stored(
    user: LockedUser, named: Sequence[Named], expired: Collection[Named]
) -> Withdrawn:
    """Leaves alone a message that is stored later under the same id.

    One that is not stored costs its session's notes only if it is among the `expired`.
    """
    sessions = user.db.execute(
        _WITHDRAW,
        {
            "user_id": user.id,
            "sessions": [session for session, _ in named],
            "names": [name for _, name in named],
            "replies": [reply_id(name) for _, name in named],
            "expired": [source in expired for source in named],
        },
    ).fetchall()
    first_seqs = {session.name: session.first_seq for session in sessions if session.is_new}
    _drop_notes(user, first_seqs)
    replies = [(s.name, name, seq) for s in sessions for name, seq in s.replies or []]
    # A direct write that cites a reply has a `seq` of its own, and stays.
    learned = user.db.execute(
        """
        SELECT claim_id, session_name, message_name FROM twotier.statements
        WHERE user_id = %s AND (session_name, message_name, seq)
            IN (SELECT * FROM unnest(%s::text[], %s::text[], %s::bigint[]))
        """,
        [user.id, *_columns(replies)],
    )
    return Withdrawn(set(first_seqs), learned.fetchall())


def withdraw_messages(user: LockedUser, rows: Collection[int]) -> set[str]:
    """With the replies to them. Whatever was learned from them stays."""
    found = user.db.execute(
        """
        SELECT s.name AS session_name, m.name
        FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
        WHERE m.id = ANY(%s) AND m.user_id = %s
        """,
        [list(rows), user.id],
    )
    return withdraw_sources(user, [(row.session_name, row.name) for row in found]).sessions


def withdraw_notes(user: LockedUser, session_ids: Collection[str]) -> set[str]:
    """Has these sessions' summaries, titles and digests written again."""
    _drop_notes(user, dict.fromkeys(session_ids, 0))
    return set(session_ids)


def withdraw_claims(
    user: LockedUser,
    rows: Collection[int],
    by: Statement,
    items: Mapping[str, Sequence[str]] | None = None,
) -> set[str]:
    """Hides memories, values of facts and `items` of lists, and withdraws their sources."""
    sources = hide_claims(user, rows, by, items)
    withdrawn = withdraw_sources(user, [(s.session_id, s.message_id) for s in sources])
    from_replies = Counter(statement.claim_id for statement in withdrawn.reply_statements)
    in_all = Counter(statement.claim_id for statement in _statements(user, from_replies))
    hide_claims(user, [row for row, count in from_replies.items() if count == in_all[row]], by)
    return withdrawn.sessions


def erase_claims(
    user: LockedUser,
    rows: Collection[int],
    items: Mapping[str, Sequence[str]] | None = None,
    as_of: int | None = None,
) -> tuple[Counts, set[str]]:
    """They are learned again only from what is said after the version `as_of`, or after now."""
    claims = read_topics_of(user, rows, *(items or {}))
    removal = taken_with(claims, {claim.row for claim in claims if claim.row in rows}, items)
    stating = [claim for claim in claims if claim.row in removal.stating]
    user.add_tombstones(((user.subject("claim", c.digest.hex()), b"") for c in stating), as_of)
    withdrawn = withdraw_sources(user, sources_of(user, removal.stating))
    shortened = shorten_lists(user, claims, removal.shortened)
    gone = delete_claims(user, removal.whole, shortened)
    echoes = erase_statements(user, withdrawn.reply_statements)
    facts = sum(claim.kind == "fact" and claim.text is not None for claim in stating)
    return Counts(memories=gone.memories + echoes.memories, facts=facts), withdrawn.sessions


def erase_statements(user: LockedUser, statements: Sequence[Any]) -> Counts:
    condition = """(claim_id, session_name, message_name)
        IN (SELECT * FROM unnest(%s::bigint[], %s::text[], %s::text[]))"""
    return delete_statements(user, condition, _columns(statements))


def sources_of(user: LockedUser, claim_rows: Iterable[int]) -> list[Named]:
    found = _statements(user, claim_rows)
    return [(row.session_name, row.message_name) for row in found if row.message_name]


def _statements(user: LockedUser, claim_rows: Iterable[int]) -> list[Any]:
    query = "SELECT * FROM twotier.statements WHERE claim_id = ANY(%s)"
    return user.db.execute(query, [list(claim_rows)]).fetchall()


def _drop_notes(user: LockedUser, first_seqs: Mapping[str, int | None]) -> None:
    """A summary that reaches that far goes. The new version marks the session as touched."""
    user.db.execute(
        """
        UPDATE twotier.sessions s SET version = %s,
            summary = CASE WHEN summary_seq >= given.seq THEN NULL ELSE summary END,
            summary_attempts = CASE WHEN summary_seq >= given.seq THEN 0 ELSE summary_attempts END,
            summary_seq = CASE WHEN summary_seq >= given.seq THEN 0 ELSE summary_seq END
        FROM unnest(%s::text[], %s::bigint[]) AS given (name, seq)
        WHERE s.user_id = %s AND s.name = given.name
        """,
        [user.version, list(first_seqs), list(first_seqs.values()), user.id],
    )


def _columns(triples: Sequence[Sequence[Any]]) -> list[list[Any]]:
    return [[row[column] for row in triples] for column in range(3)]
