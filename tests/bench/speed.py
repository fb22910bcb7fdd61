"""Recall's latency in a table of 100,000 rows, beside its baselines. Embedding is left out."""

import random
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from statistics import mean, median

import psycopg

from tests.bench.baselines import Cosine, Mem0
from tests.bench.population import interleaved, make_user
from tests.bench.product import Product
from tests.bench.report import at_least, at_most, progress, table
from tests.bench.wire import Wire
from twotier.adapters.postgres.search.ranking import Ranking

_SIZES = (100, 1_000, 10_000)
_OTHERS, _OTHERS_ROWS = 400, 223
_QUERIES = 200
_AUTOVACUUM_SECONDS = 65  # it visits each database once a minute


def measure(bench):
    users = {size: make_user(f"user-{size}", bench.conversations, size) for size in _SIZES}
    others = [make_user(f"other-{n}", bench.conversations, _OTHERS_ROWS, n) for n in range(_OTHERS)]
    with ExitStack() as stack:
        product, cosine, mem0 = _load(bench, stack, interleaved(users.values(), others))
        loaded_at = time.monotonic()
        systems = {"twotier": _twotier(product), "cosine": _cosine(cosine), "mem0": _mem0(mem0)}
        [fresh] = _race(product, [users[10_000]], systems)
        progress("Loading the same users with a tenth of the others")
        sparse = stack.enter_context(
            closing(Product(bench.postgres.create_database(), bench.embed))
        )
        for user_id, rows in interleaved([users[1_000]], others[: _OTHERS // 10]):
            sparse.add(user_id, rows)
        time.sleep(max(_AUTOVACUUM_SECONDS - (time.monotonic() - loaded_at), 0))
        progress("Timing")
        p50 = dict(zip(users, _race(product, list(users.values()), systems), strict=True))
        rows = [
            ["SQL round trips", *at_most(_round_trips(product, users[100]), 1, "{}")],
            *_ratios(p50, fresh),
            [
                "Overlap with the exact top ten",
                *at_least(_overlap(product, users[10_000]), 0.97, "{:.3f}"),
            ],
        ]
        storage = _storage(cosine.db)
        if not bench.quick:
            p50[100_000] = _giant(bench, product, cosine, systems)
        pair = {"many": _twotier(product), "few": _twotier(sparse)}
        [crowd] = _race(product, [users[1_000]], pair)
        rows.append(["10 × the other users' rows", *at_most(crowd["many"] / crowd["few"], 1.3)])
    targets = table(["Measure", "Result", "Target"], rows)
    return {"speed": _latencies(p50, fresh), "speed-targets": targets, "storage": storage}, p50


def _load(bench, stack, writes):
    url = bench.postgres.create_database()
    product = stack.enter_context(closing(Product(url, bench.embed)))
    cosine = stack.enter_context(closing(Cosine(url, bench.embed)))
    progress("Loading 100,000 rows for the baselines")
    cosine.add(writes)
    mem0 = stack.enter_context(closing(Mem0(bench.peer_python, bench.folder, url, cosine)))
    cosine.db.execute("VACUUM ANALYZE cosine, mem0")
    progress("Loading them into twotier, which nobody vacuums by hand")
    for user_id, rows in writes:
        product.add(user_id, rows)
    return product, cosine, mem0


def _giant(bench, product, cosine, systems):
    progress("Adding a user with 100,000 rows")
    user = make_user("user-100000", bench.conversations, 100_000)
    writes = [(user.id, rows) for rows in user.sessions]
    for user_id, rows in writes:
        product.add(user_id, rows)
    loaded_at = time.monotonic()
    cosine.add(writes)
    Mem0.copy(cosine, user.id)
    cosine.db.execute("VACUUM ANALYZE cosine, mem0")
    time.sleep(max(_AUTOVACUUM_SECONDS - (time.monotonic() - loaded_at), 0))
    [medians] = _race(product, [user], systems, _QUERIES // 8)
    return medians


def _race(product, users, systems, queries=_QUERIES):
    """Median milliseconds for each user. Users and systems take turns, as the machine drifts."""
    chance, seconds = random.Random(0), defaultdict(list)
    for _ in range(queries + 5):
        for user in chance.sample(users, len(users)):
            query = product.query(chance.choice(user.questions))
            for name in chance.sample(list(systems), len(systems)):
                seconds[user.id, name].append(systems[name](user.id, query))
    return [{name: 1000 * median(seconds[user.id, name][5:]) for name in systems} for user in users]


def _timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _twotier(product):
    return lambda user_id, query: _timed(product.search, user_id, query)


def _cosine(cosine):
    return lambda user_id, query: _timed(cosine.search, user_id, query.vector)


def _mem0(mem0):
    return lambda user_id, query: mem0.search(user_id, query.text, query.vector)[1]


def _ratios(p50, fresh):
    def ratio(times, baseline):
        return times["twotier"] / times[baseline]

    yield ["twotier / cosine, 10,000 rows", *at_most(ratio(p50[10_000], "cosine"), 0.6)]
    yield ["The same, straight after the load", f"{ratio(fresh, 'cosine'):.2f}", ""]
    for size, target in zip(_SIZES, (0.7, 0.6, 0.3), strict=True):
        yield [f"twotier / mem0, {size:,} rows", *at_most(ratio(p50[size], "mem0"), target)]
    growth = p50[10_000]["twotier"] / p50[1_000]["twotier"]
    yield ["10 × the user's rows, from 1,000", *at_most(growth, 3)]


def _overlap(product, user):
    """A pool that holds every passage makes the ranking exact."""

    def top_ten(query, ranking=None):
        return {(hit.id, *hit.sources) for hit in product.search(user.id, query, ranking)}

    texts = random.Random(1).choices(user.questions, k=_QUERIES // 2)
    queries = map(product.query, texts)
    exact = Ranking(pool=100_000)
    return mean(len(top_ten(query) & top_ten(query, exact)) / 10 for query in queries)


def _round_trips(product, user):
    """Counted on the wire, once the connection is open."""
    with Wire(product.url) as wire, closing(Product(wire.url, product.embed)) as watched:
        before = wire.round_trips
        watched.search(user.id, watched.query(user.questions[0]))
        return wire.round_trips - before


def _latencies(p50, fresh):
    rows = {f"{size:,}": times for size, times in p50.items()}
    rows["10,000, straight after the load"] = fresh
    return table(
        ["The user's rows", "twotier, ms", "Bare cosine, ms", "mem0, ms"],
        [
            [size, *(f"{times[name]:.1f}" for name in ("twotier", "cosine", "mem0"))]
            for size, times in rows.items()
        ],
    )


def _storage(db: psycopg.Connection):
    [[rows]] = db.execute("SELECT count(*) FROM cosine")
    parts = {
        "Text, sessions and sources": ["messages", "sessions", "claims", "statements", "users"],
        "Passages": ["passages", "collections"],
        "Keywords": ["postings"],
        "Vectors of 384 dimensions": ["vectors", "spaces"],
    }
    size = "SELECT sum(pg_total_relation_size(name::regclass)) FROM unnest(%s::text[]) name"
    tables = {part: [f"twotier.{name}" for name in names] for part, names in parts.items()}
    tables["**twotier in all**"] = [name for names in tables.values() for name in names]
    tables |= {"Bare cosine": ["cosine"], "mem0": ["mem0"]}
    sizes = {part: db.execute(size, [names]).fetchone()[0] for part, names in tables.items()}
    return table(["", "Bytes a message"], [[part, f"{n / rows:,.0f}"] for part, n in sizes.items()])
