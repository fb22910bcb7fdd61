"""A session's messages as they are listed: each with what was learned from it."""

from typing import Any

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.scopes import matches
from twotier.adapters.postgres.users import USER_ID
from twotier.models.basics import MAX_ITEMS
from twotier.models.messages import ListedMessage, MessageExtraction

# A memory that was reworded has passed its id on to the new wording.
MESSAGES = f"""
    SELECT m.id, m.name, m.role, m.speaker, m.text, m.parts, m.said_at, m.utc_offset, m.metadata,
        m.extraction, m.failure, m.muted, m.incognito, m.seq AS place, taught.*,
        m.size_bytes + octet_length(concat(to_json(taught), to_json(m.failure), m.metadata))
            + 250 AS size_bytes
    FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id, LATERAL (
        SELECT (array_agg(DISTINCT c.topic) FILTER (WHERE kind = 'fact'))[:{MAX_ITEMS}] AS facts, (
            array_agg(DISTINCT coalesce(c.wording_of, c.name)) FILTER (WHERE kind = 'memory')
        )[:{MAX_ITEMS}] AS memories
        FROM twotier.statements t JOIN twotier.claims c ON c.id = t.claim_id
        WHERE (t.user_id, t.session_name, t.message_name) = (m.user_id, %(session)s, m.name)
    ) taught
    WHERE m.session_id = (
        SELECT id FROM twotier.sessions WHERE user_id = {USER_ID} AND name = %(session)s
    ) AND (%(system)s OR m.role <> 'system') AND {matches("s", "m")}
"""


def listed_message(row: Any) -> ListedMessage:
    extraction = MessageExtraction(
        state=row.extraction,
        facts=row.facts or [],
        memories=row.memories or [],
        reason=row.failure or _reason(row),
        withdrawn=row.muted,
    )
    return ListedMessage(
        **dict(rows.message(row)), metadata=row.metadata or {}, extraction=extraction
    )


def _reason(row: Any) -> str | None:
    if row.extraction == "failed":
        return "The worker gave up on it. `twotier retry` has it tried again."
    if row.facts or row.memories:
        return None
    if row.incognito:
        return "It is incognito, so the extractor never sees it."
    if row.role == "system":
        return "Nothing is learned from a system message."
    if row.extraction == "skipped":
        return "It was recorded with `keep: transcript`, so the extractor never sees it."
    if row.extraction == "pending":
        return None
    if row.muted:
        return "It is withdrawn, so nothing more is learned from it."
    if row.role != "user":
        return "It is not the user's own words."
    return "The extractor found nothing in it to keep, or what it taught has been deleted."
