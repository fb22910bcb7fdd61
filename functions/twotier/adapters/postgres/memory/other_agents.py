"""When a removal in one scope takes something that all agents saw, has the others checked too.

They are searched for the shared thing alone, so none is shown another's words.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from twotier.adapters.postgres.memory.checks import AGENTS
from twotier.adapters.postgres.memory.claims import read_topics_of
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.changes import taken_with
from twotier.core.memory.items import among, items_of

# Each costs the worker a search and a model call for every agent.
_MAX_TEXTS = 20


def shared_texts(
    user: LockedUser, rows: Collection[int], items: Mapping[str, Sequence[str]] | None = None
) -> list[str]:
    """Of the facts, and the memories with no agent, that would go with these claims and items."""
    claims = read_topics_of(user, rows, *(items or {}))
    removal = taken_with(claims, {claim.row for claim in claims if claim.row in rows}, items)
    facts = [
        f"{value.topic}: {item}"
        for value in claims
        if value.kind == "fact" and value.topic in removal.lost
        for item in among(items_of(value), removal.lost[value.topic])
    ]
    named = (c for c in claims if c.kind == "memory" and c.row in rows and c.agent is None)
    return list(dict.fromkeys([*facts, *(c.text for c in named if c.text)]))[:_MAX_TEXTS]


def pass_on_request(user: LockedUser, check: Any, texts: Sequence[str]) -> None:
    """Copies the check of a request to forget to each other agent, for each of these texts."""
    user.db.execute(
        f"""
        INSERT INTO twotier.checks (
            user_id, kind, seq, said_at, speaker, session_name, message_name, in_group, agent, text
        )
        SELECT user_id, kind, seq, said_at, speaker, session_name, message_name, in_group, other.*
        FROM twotier.checks k, (
            SELECT * FROM ({AGENTS}) a, unnest(%(texts)s::text[]) AS text
        ) other
        WHERE k.id = %(check)s AND other.agent IS DISTINCT FROM k.agent AND NOT EXISTS (
            SELECT FROM twotier.checks WHERE (user_id, seq, text) = (k.user_id, k.seq, other.text)
                AND agent IS NOT DISTINCT FROM other.agent
        )
        """,
        {"user_id": user.id, "check": check.id, "texts": list(texts)},
    )
