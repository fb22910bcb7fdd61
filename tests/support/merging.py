"""Merges, and what must be true of the search index afterwards."""

from contextlib import contextmanager
from unittest.mock import patch

from twotier.errors import StoreUnavailable

_FAULTS = {
    "a row is under another user than its session or claim": """
        SELECT 1 FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
        LEFT JOIN twotier.passages p ON p.message_id = m.id
        WHERE s.user_id = {id} AND (m.user_id <> s.user_id OR p.user_id <> s.user_id)
        UNION ALL SELECT 1 FROM twotier.claims c JOIN twotier.passages p ON p.claim_id = c.id
        JOIN twotier.statements t ON t.claim_id = c.id
        WHERE c.user_id = {id} AND (t.user_id <> c.user_id OR p.user_id <> c.user_id)
    """,
    "a total is wrong": """
        SELECT 1 FROM twotier.collections c
        WHERE passages <> (SELECT count(*) FROM twotier.passages WHERE user_id = c.user_id)
        UNION ALL SELECT 1 FROM twotier.spaces s
        WHERE vectors <> (SELECT count(*) FROM twotier.vectors WHERE space_id = s.id)
    """,
    "a text is indexed twice": """
        SELECT 1 FROM twotier.passages WHERE user_id = {id}
        GROUP BY message_id, claim_id, start HAVING count(*) > 1
    """,
}


def merge(user, guest):
    return user.post("/v1/merge", from_user_id=guest.id)


def index_faults(app, user):
    owner = f"(SELECT id FROM twotier.users WHERE key = '{user.key}')"
    return [fault for fault, query in _FAULTS.items() if app.sql(query.format(id=owner))]


@contextmanager
def riding(app):
    """Turns that are recorded meanwhile wait in the queue."""
    with patch.object(app.services.database, "run", side_effect=StoreUnavailable("It is down.")):
        yield
