"""A context with an agent, a filter and two groups, beside a plain one over as many rows."""

import random
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from tests.bench.population import make_user
from tests.bench.product import Product, run_apps
from tests.bench.report import at_most, progress, table
from tests.bench.wire import Wire
from twotier.models.basics import group_key

_SIZES = (1_000, 10_000)
_QUERIES = 60
_PROJECTS = 10
# Each line of the table, and its filter.
_FILTERS = {
    "A tenth of the sessions": {"project": 0},
    "Half of the sessions": {"project": [0, 1, 2, 3, 4]},
    "Every session": {"project": list(range(_PROJECTS))},
    "A tenth of the messages, each by its own metadata": {"topic": 0},
}

_BY_SESSION = [
    """
    UPDATE twotier.sessions SET metadata = jsonb_build_object('project', n %% %(projects)s),
        agent = (ARRAY[NULL, 'coach', 'coach', 'tutor'])[1 + (n + n / 20) %% 4]
    FROM (
        SELECT id, row_number() OVER (ORDER BY id) AS n FROM twotier.sessions
        WHERE user_id = ANY(%(ids)s)
    ) numbered WHERE sessions.id = numbered.id
    """,
    """
    UPDATE twotier.claims c SET agent = s.agent FROM twotier.statements t, twotier.sessions s
    WHERE c.user_id = ANY(%(ids)s) AND t.claim_id = c.id
        AND (s.user_id, s.name) = (t.user_id, t.session_name)
    """,
]
_BY_MESSAGE = [
    """
    UPDATE twotier.messages SET metadata = jsonb_build_object('topic', id %% %(projects)s)
    WHERE user_id = ANY(%(ids)s)
    """,
    """
    UPDATE twotier.statements t SET metadata = m.metadata
    FROM twotier.sessions s JOIN twotier.messages m ON m.session_id = s.id
    WHERE t.user_id = ANY(%(ids)s)
        AND (s.user_id, s.name, m.name) = (t.user_id, t.session_name, t.message_name)
    """,
]


def measure(bench):
    url, rows = bench.postgres.create_database(), []
    with closing(Product(url, bench.embed)) as product, run_apps(bench, url) as make_app:
        app = make_app()
        for size in _SIZES:
            progress(f"Loading {size:,} rows for one user, and again for a user and two groups")
            history = make_user(f"plain-{size}", bench.conversations, size)
            plain, member = app.user(history.id), app.user(f"member-{size}")
            groups = [app.group(f"{name}-{size}") for name in ("team", "company")]
            _load(product, history, plain, member, groups)
            scope = {"agent": "coach", "groups": [group.id for group in groups]}
            _tag(app, [member, *groups], _BY_SESSION)
            for name, wanted in _FILTERS.items():
                if "topic" in wanted:
                    _tag(app, [member, *groups], _BY_MESSAGE)
                whole, sql = _race(history, plain, member, scope | {"filter": wanted})
                rows.append([f"{size:,}", name, *at_most(whole, 1.5), f"{sql:.2f}"])
        trips = _round_trips(make_app, url, member.id, history, scope | {"filter": wanted})
    header = ["Rows", "The filter passes", "Scoped / plain", "Target", "The SQL alone"]
    return {
        "scopes": table(header, rows),
        "scopes-trips": table(["Measure", "Result", "Target"], trips),
    }, None


def _load(product, history, plain, member, groups):
    """The member gets half of the sessions, and each group a quarter."""
    for n, rows in enumerate(history.sessions):
        product.add(plain.id, rows)
        if n % 2:
            product.add(member.id, rows)
        else:
            product.add(groups[n // 2 % 2].id, rows, group_key)
    for owner in (plain, member, *groups):
        owner.ok("PUT", "/v1/facts/location", {"value": "Lisbon"})


def _tag(app, owners, updates):
    """A session in four is another agent's. A memory has its source's agent and metadata."""
    keys = [owner.key for owner in owners]
    ids = [row[0] for row in app.sql("SELECT id FROM twotier.users WHERE key = ANY(%s)", [keys])]
    for update in updates:
        app.sql(update, {"ids": ids, "projects": _PROJECTS})
    app.sql("VACUUM ANALYZE")


def _race(history, plain, member, scope):
    """The scoped side's median time over the plain one's: of the request, and of its SQL."""
    chance, whole, sql = random.Random(0), defaultdict(list), defaultdict(list)
    sides = [(member, scope), (plain, {})]
    for query in chance.choices(history.questions, k=_QUERIES):
        plain.app.services.embedder.embed_query(query, 60)  # so that neither side waits for it
        for user, fields in chance.sample(sides, len(sides)):
            start = time.perf_counter()
            context = user.context("now", query, **fields)
            whole[user].append(1000 * (time.perf_counter() - start))
            sql[user].append(context["timings_ms"]["postgres"])
    return [median(times[member]) / median(times[plain]) for times in (whole, sql)]


def _round_trips(make_app, url, user_id, history, scope):
    """Counted on the wire, once the connections are open."""
    with Wire(url) as wire:
        app = make_app(database_url=wire.url)
        app.user(user_id).context("now", history.questions[0], **scope)
        sql, redis = wire.round_trips, app.upstash.round_trips
        app.user(user_id).context("now", history.questions[1], **scope)
        return [
            ["SQL round trips", *at_most(wire.round_trips - sql, 1, "{}")],
            ["Redis round trips", *at_most(app.upstash.round_trips - redis, 1, "{}")],
        ]
