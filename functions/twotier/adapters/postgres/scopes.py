"""SQL conditions on agents and metadata. Each takes the alias of the row that it is about."""

from typing import Any

from twotier.adapters.postgres.search.filters import as_jsonpath
from twotier.models.scopes import ALL_AGENTS, Selection


def of_agent(row: str) -> str:
    """It is exactly %(agent)s's. Null stands for no agent, and "*" for any."""
    return (
        f"(%(agent)s::text = '{ALL_AGENTS}' OR {row}.agent IS NOT DISTINCT FROM %(agent)s) IS TRUE"
    )


def by_author(row: str) -> str:
    """%(author)s wrote it. Null stands for anyone."""
    return f"(%(author)s::text IS NULL OR {row}.author = %(author)s)"


def seen_by(row: str, agent: str = "%(agent)s") -> str:
    """It is that agent's, or has none."""
    return f"(({row}.agent IS NULL OR {row}.agent = {agent}) IS TRUE)"


def merged(*rows: str) -> str:
    """Their metadata as one object, in which a later row's keys win."""
    return "(" + " || ".join(f"coalesce({row}.metadata, '{{}}')" for row in rows) + ")"


def matches(*rows: str) -> str:
    """Their merged metadata passes %(filter)s."""
    return f"(%(filter)s::jsonpath IS NULL OR {merged(*rows)} @@ %(filter)s::jsonpath)"


def statements_of(claim_row: str) -> str:
    """A FROM and a WHERE for a claim's statements, `t`, each with its session, `s`, if any."""
    return f"""
        FROM twotier.statements t LEFT JOIN twotier.sessions s
            ON s.user_id = t.user_id AND s.name = t.session_name AND t.message_name <> ''
        WHERE t.claim_id = {claim_row}
    """


def is_selected_memory(row: str) -> str:
    """One statement that passes the filter is enough."""
    return f"""{of_agent(row)} AND (%(filter)s::jsonpath IS NULL OR EXISTS (
        SELECT {statements_of(f"{row}.id")} AND {matches("s", "t")}
    ))"""


def selection_values(selection: Selection) -> dict[str, Any]:
    return {
        "agent": selection.agent,
        "filter": as_jsonpath(selection.filter),
        "author": selection.author,
    }
