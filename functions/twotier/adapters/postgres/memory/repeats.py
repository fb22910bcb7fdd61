"""Finds what may repeat a removed text, among the things that its check may touch."""

import json
from collections import Counter
from collections.abc import Collection
from itertools import zip_longest
from typing import Any

from pgvector import HalfVector

from twotier.adapters.postgres.database import Connection
from twotier.adapters.postgres.memory.claims import read_values
from twotier.adapters.postgres.scopes import seen_by
from twotier.adapters.postgres.search.functions import versioned
from twotier.adapters.postgres.search.ranking import CLOSEST
from twotier.core.memory.current import current_values
from twotier.core.memory.items import items_of, own_items, without
from twotier.models.basics import UserKey
from twotier.models.batches import Hit, RepeatSearch
from twotier.models.recall import Vector
from twotier.text.terms import keywords, stems

_PAGE_HITS = 20
_PAGE_SUMMARIES = 5
_KEYWORDS = 64

# The check, as `k`. A request in a chat also needs its author, and which sessions are groups.
_CHECK = """
    k AS MATERIALIZED (
        SELECT *, ARRAY(
            SELECT s.id FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
            WHERE checks.message_name IS NOT NULL AND s.user_id = checks.user_id AND role = 'user'
            GROUP BY s.id HAVING count(DISTINCT m.speaker) > 1
        ) AS groups, (
            SELECT author FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
            WHERE (s.user_id, s.name, m.name) = (checks.user_id, session_name, message_name)
        ) AS author
        FROM twotier.checks WHERE id = %(check)s
    )
"""

# Of something said, `x`: the user said it afterwards, or it is not the asker's own in a group.
# A later reply is within reach, since it may draw on what was removed.
_OUT_OF_REACH = """(
    x.role = 'user' AND CASE WHEN k.said_at IS NULL THEN x.seq > k.seq
        ELSE (x.said_at, x.seq) > (k.said_at, k.seq) END
    OR (k.in_group OR x.session_id = ANY(k.groups))
        AND NOT (x.role = 'user' AND x.author IS NOT DISTINCT FROM k.author AND (
            k.author IS NOT NULL OR x.id IS NOT NULL AND x.speaker IS NOT DISTINCT FROM k.speaker
        ))
) IS TRUE"""

# Of a claim `c`. A direct write counts as the user's, even if it cites a reply.
# The search for an old wording spares the new one.
_CLAIM_OUT_OF_REACH = f"""(NOT {seen_by("c", "k.agent")} OR EXISTS (
    SELECT FROM twotier.claims old WHERE old.id = k.claim_id AND old.wording_of = c.name
) OR EXISTS (
    SELECT FROM (
        SELECT t.said_at, t.seq, m.id, m.session_id, m.speaker, t.author,
            CASE WHEN m.seq = t.seq THEN m.role ELSE 'user' END AS role
        FROM twotier.statements t
        LEFT JOIN twotier.sessions s ON s.user_id = t.user_id AND s.name = t.session_name
        LEFT JOIN twotier.messages m ON m.session_id = s.id AND m.name = t.message_name
        WHERE t.claim_id = c.id
    ) x WHERE {_OUT_OF_REACH}
))"""

# A delete leaves history alone. A request hides that too, so that it cannot become current again.
# An erase also takes the memories that are hidden.
_CLOSEST = f"""
    WITH {_CHECK}, excluded AS MATERIALIZED (
        SELECT p.id FROM k JOIN twotier.sessions s USING (user_id)
        JOIN twotier.messages x ON x.session_id = s.id
        JOIN twotier.passages p ON p.message_id = x.id
        WHERE k.kind <> 'old_value' AND (x.extraction = 'skipped'
            OR x.role || ' ' || x.id = ANY(k.judged) OR {_OUT_OF_REACH})
        UNION ALL
        SELECT p.id FROM k JOIN twotier.claims c USING (user_id)
        JOIN twotier.passages p ON p.claim_id = c.id
        WHERE 'memory ' || c.id = ANY(k.judged) OR CASE WHEN twotier.is_hidden(c) THEN NOT k.erases
            ELSE c.replaced_by IS NOT NULL AND k.message_name IS NULL END OR {_CLAIM_OUT_OF_REACH}
        UNION ALL SELECT unnest(twotier.detached_passages(user_id)) FROM k
    )
    SELECT coalesce(m.role, 'memory') AS role, coalesce(m.id, c.id) AS row, m.speaker,
        coalesce(c.text, p.redacted, substr(m.text, p.start + 1, p.chars)) AS text
    FROM unnest(search.closest(%(request)s, %(vector)s, ARRAY(TABLE excluded)))
        WITH ORDINALITY AS found (id, place)
    JOIN twotier.passages p USING (id)
    LEFT JOIN twotier.messages m ON m.id = p.message_id
    LEFT JOIN twotier.claims c ON c.id = p.claim_id
    ORDER BY place
"""

# A withdrawn message that was still pending may have taught the thing in quite other words.
_LATEST_FROM_WITHDRAWN = f"""
    WITH {_CHECK} SELECT c.id, c.text FROM k JOIN twotier.claims c USING (user_id)
    WHERE c.kind = 'memory' AND c.replaced_by IS NULL AND c.id IN (
        SELECT claim_id FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
        JOIN twotier.statements t
            ON (t.user_id, t.session_name, t.message_name) = (s.user_id, s.name, m.name)
        WHERE s.user_id = k.user_id AND m.muted
    ) AND NOT {_CLAIM_OUT_OF_REACH}
    ORDER BY c.id DESC LIMIT {_PAGE_HITS}
"""


def next_page(
    db: Connection, user: UserKey, search: RepeatSearch, model: str, vector: Vector | None
) -> list[Hit]:
    """The best hits that the extractor has yet to judge."""
    check = db.execute("SELECT * FROM twotier.checks WHERE id = %s", [search.row]).fetchone()
    if check is None or not search.text:
        return []
    only_memories = check.kind == "old_value"
    request = vars(CLOSEST) | {
        "user_key": user,
        "agent": check.agent,
        "model": model,
        "words": " ".join(keywords(search.text)[:_KEYWORDS]),
        "kinds": ["memory"] if only_memories else ["memory", "message"],
        "top_k": _PAGE_HITS,
        "pool": 6 * _PAGE_HITS,
        "vagueness": 0,
        "days": "{}",
        "since": "-infinity",
        "until": "infinity",
        "for_context": False,
        "for_model": False,
    }
    found = db.execute(
        versioned(_CLOSEST),
        {
            "check": check.id,
            "request": json.dumps(request),
            "vector": vector and HalfVector(list(vector)),
        },
    )
    closest = [Hit(row.role, row.row, row.text, row.speaker) for row in found]
    if only_memories:
        return closest
    facts, suspects = [], []
    if check.kind == "repeats":  # after an edit, the facts follow by a check of their own
        # Every context is given the facts, and they have no vectors to search by, so all are shown.
        facts = [Hit("fact", 0, ": ".join(fact), fact=fact) for fact in facts_in_reach(db, check)]
        taught = db.execute(_LATEST_FROM_WITHDRAWN, {"check": check.id})
        suspects = [Hit("memory", row.id, row.text) for row in taught]
    # In turns, so that a page that is cut short has the best of each.
    turns = zip_longest(closest, _summaries(db, check, search.text), suspects)
    hits = dict.fromkeys([*facts, *(hit for turn in turns for hit in turn if hit)])
    return [hit for hit in hits if hit.key not in check.judged]


def claims_in_reach(db: Connection, check_row: int, rows: Collection[int]) -> list[int]:
    found = db.execute(
        f"""
        WITH {_CHECK} SELECT c.id FROM k JOIN twotier.claims c USING (user_id)
        WHERE c.id = ANY(%(rows)s) AND NOT {_CLAIM_OUT_OF_REACH}
        """,
        {"check": check_row, "rows": list(rows)},
    )
    return [row.id for row in found]


def facts_in_reach(db: Connection, check: Any) -> list[tuple[str, str]]:
    """Each current value, or item of a list, with its key."""
    values = read_values(db, check.user_id)
    allowed = set(claims_in_reach(db, check.id, [value.row for value in values]))
    kept: dict[str, list[str]] = {}
    for value in values:
        if value.row not in allowed:
            kept.setdefault(value.topic, []).extend(own_items(value))
    current = sorted(current_values(values).items())
    return [(key, item) for key, v in current for item in without(items_of(v), kept.get(key, ()))]


def _summaries(db: Connection, check: Any, text: str) -> list[Hit]:
    """These are not indexed. Those that share the rarest words with the text come first."""
    found = db.execute(
        f"""
        SELECT id, concat_ws(E'\\n', title, digest, summary) AS text FROM twotier.sessions s
        WHERE user_id = %(user_id)s AND coalesce(title, digest, summary) IS NOT NULL
            AND {seen_by("s")}
        ORDER BY last_seq DESC
        """,
        {"user_id": check.user_id, "agent": check.agent},
    )
    wanted = stems(text)
    shared = {Hit("summary", row.id, row.text): wanted & stems(row.text) for row in found}
    holders = Counter(stem for common in shared.values() for stem in common)
    hits = [hit for hit, common in shared.items() if common and hit.key not in check.judged]
    hits.sort(key=lambda hit: -sum(1 / holders[stem] for stem in shared[hit]))
    return hits[:_PAGE_SUMMARIES]
