"""Queues what only the extractor can judge, in the transaction of the delete or the edit."""

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.users import LockedUser

# Both count for the user whose row is %(id)s.
PENDING_CHECKS = "(SELECT count(*) FROM twotier.checks WHERE user_id = %(id)s AND NOT failed)"
FAILED_CHECKS = "(SELECT count(*) FROM twotier.checks WHERE user_id = %(id)s AND failed)"


def queue_repeat_search(user: LockedUser, text: str) -> None:
    """Has whatever else states this deleted text withdrawn. A fact is given as `key: value`."""
    user.db.execute(
        "INSERT INTO twotier.checks (user_id, kind, seq, text) VALUES (%s, 'repeats', %s, %s)",
        [user.id, user.version, text],
    )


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
        INSERT INTO twotier.checks (user_id, kind, seq, claim_id, wording_id)
        VALUES (%(user_id)s, 'rewording', %(seq)s, %(row)s, coalesce(
            (SELECT min(wording_id) FROM superseded),
            (SELECT id FROM wording ORDER BY said_at DESC, seq DESC LIMIT 1)
        ))
        """,
        {"user_id": user.id, "seq": user.version, "row": claim_row},
    )


def queue_old_value(user: LockedUser, fact_row: int) -> None:
    """Has the memories retired that state this value of a fact, which was just replaced."""
    user.db.execute(
        "INSERT INTO twotier.checks (user_id, kind, seq, claim_id)"
        " VALUES (%s, 'old_value', %s, %s)",
        [user.id, user.version, fact_row],
    )


def expire(db: Connection) -> None:
    """An outage uses up no attempts, but removed text must not wait for ever."""
    db.execute(
        "UPDATE twotier.checks SET failed = true, text = NULL"
        " WHERE text IS NOT NULL AND queued_at < now() - interval '3 days'"
    )
