"""The queue of what only the extractor can judge, filled by deletes, edits and forget requests."""

from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory.claims import read_current, read_value
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.items import items_of, without
from twotier.models.basics import is_group
from twotier.models.batches import ForgetRequest, RepeatSearch, Rewording, StoredMessage
from twotier.models.messages import Message

# Both count for the user whose row is %(id)s.
PENDING_CHECKS = "(SELECT count(*) FROM twotier.checks WHERE user_id = %(id)s AND NOT failed)"
FAILED_CHECKS = "(SELECT count(*) FROM twotier.checks WHERE user_id = %(id)s AND failed)"

# Until then, the check `k` would not find all that a guest has brought.
AWAITS_MERGE = """EXISTS (
    SELECT FROM twotier.merges
    WHERE user_key = (SELECT key FROM twotier.users WHERE id = k.user_id) AND NOT is_indexed
)"""

_GIVE_UP = "UPDATE twotier.checks SET failed = true, text = NULL, speaker = NULL, judged = '{}'"

# Each agent that has something of the user %(user_id)s.
AGENTS = """
    SELECT agent FROM twotier.sessions WHERE user_id + 0 = %(user_id)s AND agent IS NOT NULL
    UNION SELECT agent FROM twotier.claims WHERE user_id + 0 = %(user_id)s AND agent IS NOT NULL
"""
# A check sees what one agent sees. So a thing that has no agent gets a check for each of them.
_WHO_SAW_IT = f"""(
    SELECT %(agent)s::text AS agent UNION ALL SELECT * FROM ({AGENTS}) a WHERE %(agent)s IS NULL
) saw ORDER BY agent NULLS FIRST"""


def queue_repeat_search(
    user: LockedUser, text: str, *, erases: bool, agent: str | None = None
) -> None:
    """Has whatever else states this deleted text withdrawn. A fact is given as `key: value`."""
    _queue(user, "repeats", agent, text=text, erases=erases)


def _queue(user: LockedUser, kind: str, agent: str | None, **subject: Any) -> None:
    user.db.execute(
        f"""
        INSERT INTO twotier.checks (user_id, kind, seq, text, erases, claim_id, agent)
        SELECT %(user_id)s, %(kind)s, %(seq)s, %(text)s, %(erases)s, %(row)s, agent
        FROM {_WHO_SAW_IT}
        """,
        {"user_id": user.id, "kind": kind, "seq": user.version, "agent": agent}
        | {"text": None, "erases": False, "row": None}
        | subject,
    )


def queue_request(user: LockedUser, request: ForgetRequest) -> Any:
    """Likewise for the subject of a request in a chat. Gives the check's row."""
    return user.db.execute(
        """
        INSERT INTO twotier.checks (
            user_id, kind, text, seq, said_at, speaker, session_name, message_name, in_group, agent
        )
        SELECT user_id, 'repeats', %s, seq, said_at, speaker, %s, name, %s OR (
            SELECT count(DISTINCT speaker) > 1 FROM twotier.messages
            WHERE session_id = m.session_id AND role = 'user'
        ), (SELECT agent FROM twotier.sessions WHERE id = m.session_id)
        FROM twotier.messages m WHERE id = %s RETURNING *
        """,
        [request.subject, request.message.session_id, is_group(user.key), request.message.row],
    ).fetchone()


def queue_rewording(user: LockedUser, claim_row: int) -> None:
    """Has the facts follow a memory's new wording, which must already bear the memory's id.

    It takes the place of a check of an earlier edit, whose old wording the facts still follow.
    """
    user.db.execute(
        """
        WITH wording AS (
            SELECT old.* FROM twotier.claims new JOIN twotier.claims old
                ON old.user_id = new.user_id AND old.wording_of = new.name
            WHERE new.id = %(row)s
        ), superseded AS (
            DELETE FROM twotier.checks WHERE user_id = %(user_id)s AND kind = 'rewording'
                AND (claim_id = %(row)s OR claim_id IN (SELECT id FROM wording))
            RETURNING wording_id
        )
        INSERT INTO twotier.checks (user_id, kind, seq, claim_id, wording_id, agent)
        VALUES (%(user_id)s, 'rewording', %(seq)s, %(row)s, coalesce(
            (SELECT min(wording_id) FROM superseded),
            (SELECT id FROM wording ORDER BY said_at DESC, seq DESC LIMIT 1)
        ), (SELECT agent FROM twotier.claims WHERE id = %(row)s))
        """,
        {"user_id": user.id, "seq": user.version, "row": claim_row},
    )


def queue_old_value(user: LockedUser, fact_row: int) -> None:
    """Has the memories retired that state this value of a fact, which was just replaced."""
    _queue(user, "old_value", None, row=fact_row)


def queue_old_wording(user: LockedUser, memory_row: int, agent: str | None) -> None:
    """Has whatever still states this wording withdrawn, if the new one makes it untrue."""
    _queue(user, "old_wording", agent, row=memory_row)


def due(db: Connection, user_id: int) -> tuple[RepeatSearch | Rewording | None, bool]:
    """The next check, the least tried first, and whether the user has any.

    A check waits for the messages that came before it, so that it also finds what they teach.
    """
    check = db.execute(
        f"""
        SELECT *, {AWAITS_MERGE} OR EXISTS (
            SELECT FROM twotier.messages
            WHERE user_id = k.user_id AND extraction = 'pending' AND seq < k.seq
        ) AS waits
        FROM twotier.checks k WHERE user_id = %s AND NOT failed
        ORDER BY waits, attempts, id LIMIT 1
        """,
        [user_id],
    ).fetchone()
    if check is None or check.waits:
        return None, check is not None
    return _asked(db, check), True


def read(user: LockedUser, row: int) -> RepeatSearch | Rewording | None:
    query = "SELECT * FROM twotier.checks WHERE id = %s AND user_id = %s"
    check = user.db.execute(query, [row, user.id]).fetchone()
    return _asked(user.db, check) if check else None


def _asked(db: Connection, check: Any) -> RepeatSearch | Rewording:
    if check.kind == "repeats":
        return RepeatSearch(check.id, check.attempts, check.text)
    asked = {"rewording": _rewording, "old_value": _old_value, "old_wording": _old_wording}
    # A search for nothing ends at once.
    return asked[check.kind](db, check) or RepeatSearch(check.id, 0, "")


def _rewording(db: Connection, check: Any) -> Rewording | None:
    """None if the memory has been replaced or hidden since."""
    memory = db.execute(
        """
        SELECT *, (
            SELECT text FROM twotier.claims old WHERE id = %s AND NOT twotier.is_hidden(old)
        ) AS old_text
        FROM twotier.claims WHERE id = %s AND replaced_by IS NULL
        """,
        [check.wording_id, check.claim_id],
    ).fetchone()
    if memory is None:
        return None
    said = Message(id="wording", role="user", content=memory.text, created_at=rows.said_at(memory))
    wording = StoredMessage(memory.id, memory.seq, "edit", said)
    return Rewording(check.id, check.attempts, memory.old_text or "", wording)


def _old_value(db: Connection, check: Any) -> RepeatSearch | None:
    """None if the value holds again, or has been hidden since."""
    old = read_value(db, check.user_id, check.claim_id)
    if old is None or old.is_hidden:
        return None
    new = read_current(db, check.user_id, old.topic).get(old.topic)
    if not (dropped := without(items_of(old), items_of(new) if new else ())):
        return None
    text = f"{old.topic}: {', '.join(dropped)}"
    return RepeatSearch(check.id, check.attempts, text, new.text if new else None)


def _old_wording(db: Connection, check: Any) -> RepeatSearch | None:
    """None if the wording holds again, or the memory has been hidden since."""
    found = db.execute(
        """
        SELECT old.text, new.text AS now FROM twotier.claims old JOIN twotier.claims new
            ON (new.user_id, new.name) = (old.user_id, old.wording_of)
        WHERE old.id = %s AND old.replaced_by IS NOT NULL AND NOT twotier.is_hidden(new)
        """,
        [check.claim_id],
    ).fetchone()
    return RepeatSearch(check.id, check.attempts, found.text, found.now) if found else None


def close(db: Connection, row: int, *, failed: bool) -> None:
    """Of a check that failed, only the fact that it did is kept."""
    db.execute(f"{_GIVE_UP if failed else 'DELETE FROM twotier.checks'} WHERE id = %s", [row])


def expire(db: Connection) -> None:
    """An outage uses up no attempts, but removed text must not wait for ever."""
    db.execute(f"{_GIVE_UP} WHERE text IS NOT NULL AND queued_at < now() - interval '3 days'")


def retry_failed(db: Connection) -> None:
    """A search for repeats cannot start again, as its text is gone. It no longer counts."""
    db.execute("DELETE FROM twotier.checks WHERE failed AND kind = 'repeats'")
    db.execute("UPDATE twotier.checks SET failed = false, attempts = 0, skipped = 0 WHERE failed")
