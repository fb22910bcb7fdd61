"""Many memories, a fact with many values, and a claim that was stated very often."""

import json
import random

from tests.support import heavy
from tests.support.transfer import export_pages, exported, import_pages
from twotier.adapters.postgres.lifecycle.exports import RECORD_STATEMENTS
from twotier.adapters.postgres.memory.claims import store_claims, update_current
from twotier.adapters.postgres.memory.edits import store_fact
from twotier.adapters.postgres.users import lock_user
from twotier.core.memory import items
from twotier.models.basics import MAX_TEXT_CHARS, now
from twotier.models.claims import FactClaim, MemoryClaim, Statement

PAGE_LIMIT = 2_000_000
_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(c.oid)) AS total FROM pg_class c
    WHERE relnamespace = 'twotier'::regnamespace AND relname ~ '^(claims|statements)'
"""


def write(user, work):
    """Gives how many rows of claims and statements, or of their indexes, it read."""

    def counted(db):
        [[before]] = db.execute(_ROWS_READ)
        work(lock_user(db, user.key))
        [[after]] = db.execute(_ROWS_READ)
        return after - before

    return user.app.services.database.transact(counted)


def learn(locked, value, text, **more):
    said = [Statement(now(), locked.version)]
    fact = FactClaim("home", value, said)
    return store_claims(locked, [fact], [MemoryClaim(text, said, restates=fact, **more)])[1]


def size(body):
    return len(json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode())


def test_a_write_reads_few_rows_of_a_user_whom_the_planner_has_not_seen(make_app, postgres_server):
    app = make_app(database_url=postgres_server.create_database())
    app.services.migrate()
    app.sql("ALTER TABLE twotier.claims SET (autovacuum_enabled = off)")
    heavy.load(app.user(), heavy.notes(1_000) + heavy.values("home", 2))
    app.sql("ANALYZE")
    ada = app.user()
    heavy.load(ada, heavy.notes(1_000) + heavy.values("home", 1_000))
    heavy.load(ada, [heavy.fact("drink", "tea", heavy.statements(1_000))])
    app.sql("VACUUM")

    assert write(ada, lambda locked: store_fact(locked, "home", "Oslo")) < 900
    assert write(ada, lambda locked: store_fact(locked, "drink", "tea")) < 900
    assert write(ada, lambda locked: learn(locked, "Bergen", "Lives in Bergen.")) < 900
    assert ada.facts() == {"drink": "tea", "home": "Bergen"}


def test_deciding_recent_claims_leaves_current_what_deciding_all_would(ada):
    chance, rows = random.Random(0), []
    heavy.load(ada, heavy.values("home", 60))
    current = "SELECT id FROM twotier.claims WHERE replaced_by IS NULL AND user_id = %s"

    def step(locked):
        n = chance.randrange(80)
        more = {"replaces": chance.choice([None, *rows[-1:]]), "pinned": chance.random() < 0.1}
        if chance.random() < 0.3:
            store_fact(locked, "home", f"town {n}")
        else:
            rows.append(learn(locked, f"town {n}", f"Has town {n} as home.", **more).id)
        found = set(locked.db.execute(current, [locked.id]))
        update_current(locked, [], ["home"])
        assert set(locked.db.execute(current, [locked.id])) == found

    for _ in range(40):
        write(ada, step)


def test_a_memory_of_an_item_holds_until_the_item_goes_however_often_the_list_changed(ada):
    def add_nuts(locked):
        said = [Statement(now(), locked.version)]
        fact = items.list_fact("avoid", ["nuts", "fad"], said)
        memory = MemoryClaim("Avoids nuts.", said, restates=fact, items=("nuts",))
        store_claims(locked, [fact], [memory])

    write(ada, add_nuts)
    for n in range(30):
        ada.ok("PUT", "/v1/facts/avoid", {"value": ["nuts", f"fad {n}"]})
    assert ada.memories() == ["Avoids nuts."]
    ada.ok("PUT", "/v1/facts/avoid", {"value": ["eggs"]})
    assert ada.memories() == []


def test_a_new_topic_and_a_pin_reach_all_of_a_long_history(ada):
    cars = [heavy.memory(f"m{n}", f"Car {n}.", [heavy.statement(n)], topic="m0") for n in range(40)]
    heavy.load(ada, cars)
    bike = []
    write(ada, lambda locked: bike.append(learn(locked, "Oslo", "Has a bike.", pinned=True).id))
    write(ada, lambda locked: learn(locked, "Oslo", "Car 39.", replaces=bike[0]))
    assert len({(m["topic"], m["pinned"]) for m in exported(ada, "memory")}) == 1


def test_erasing_a_fact_compares_each_of_its_values_only_a_few_times(ada, monkeypatch):
    heavy.load(ada, heavy.values("home", 300))
    compared, plain = [], items.plain
    monkeypatch.setattr(items, "plain", lambda text: compared.append(text) or plain(text))
    ada.delete("/v1/facts/home?erase=true")
    assert exported(ada, "fact") == exported(ada, "memory") == []
    assert len(compared) < 50 * 300


def test_claims_that_were_stated_very_often_are_exported_in_parts_that_import_whole(app, ada):
    said = heavy.statements(4 * RECORD_STATEMENTS, id_chars=128)
    longest = "\x01" * (MAX_TEXT_CHARS - 4) + " tea"
    # The order of arrival is against that of time, as it is after an import of old chats.
    old = [s | {"seq": 9_999 - n} for n, s in enumerate(said[: RECORD_STATEMENTS + 500])]
    records = [
        heavy.fact("drink", "tea", said[: RECORD_STATEMENTS + 1]),
        heavy.fact("home", "Oslo", said[:1]),
        heavy.memory("old", "Likes tea.", old, topic="tea", wording_of="tea"),
        heavy.memory("tea", longest, said, restates={"key": "drink", "value": "tea"}),
        *heavy.notes(2),
    ]
    heavy.load(ada, records)
    pages, copy = export_pages(ada), app.user()

    assert max(map(size, pages)) < PAGE_LIMIT
    assert import_pages(copy, pages) == len(records)
    parts = exported(copy)
    assert parts == sorted((r for page in pages for r in page["records"]), key=str)
    assert sum(len(r["statements"]) for r in parts) == sum(len(r["statements"]) for r in records)


def test_a_delete_during_an_export_loses_no_other_statement(ada):
    said = heavy.statements(2 * RECORD_STATEMENTS + 1)
    heavy.load(ada, [heavy.memory("tea", "Likes tea.", said), *heavy.notes(1)])
    pages = [ada.get("/v1/export")]
    gone = pages[0]["records"][0]["statements"][0]["source"]
    ada.delete("/v1/sessions/{session_id}/messages/{message_id}".format(**gone))
    while cursor := pages[-1]["next_cursor"]:
        pages.append(ada.get(f"/v1/export?cursor={cursor}"))
    found = [s["seq"] for page in pages for r in page["records"] for s in r["statements"]]
    assert sorted(found) == [1, *(s["seq"] for s in said)]


def test_one_memory_and_what_it_replaced_share_the_size_of_a_page(ada):
    said, text = heavy.statements(201, id_chars=128), "\x01" * (MAX_TEXT_CHARS - 2)
    earlier = [heavy.memory(f"m{n}", f"{text[:30_000]} {n}", said[n : n + 1]) for n in range(9)]
    records = [*earlier, heavy.memory("last", f"{text} z", said)]
    heavy.load(ada, [record | {"topic": "m0"} for record in records])

    for memory in (
        ada.get("/v1/memories/last"),
        ada.ok("PATCH", "/v1/memories/last", {"pinned": True}),
    ):
        assert size(memory) < PAGE_LIMIT
        assert memory["replaced"]
        assert memory["sources"] == [s["source"] for s in said[:200]]


def test_recall_of_a_very_old_value_brings_the_current_one(ada):
    source = {"session_id": "s", "message_id": ada.say("I am settling in Timbuktu.")}
    heavy.load(ada, [heavy.fact("home", "Timbuktu", [heavy.statement(0, source)])])
    for n in range(25):
        write(ada, lambda locked, n=n: learn(locked, f"town {n}", f"Dwells at number {n}."))
    ada.record("other", *(f"Timbuktu has {n} libraries and many old books." for n in range(3)))
    [best] = ada.recall("settling in Timbuktu", top_k=1)
    assert best["text"] == "Dwells at number 24."
