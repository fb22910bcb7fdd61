"""A list is a list because items were given. No comma and no substring decides anything."""

import random

import pytest

from tests.support.app import ScriptedExtractor
from tests.support.transfer import export_pages, exported, import_pages
from twotier.adapters.postgres.memory.removals import hide_claims, request_in
from twotier.adapters.postgres.users import lock_user
from twotier.models.memories import Source


def propose(request):
    """`k=v` sets a plain value, and `k+a+b` adds items. Each has a memory, spelt backwards."""
    facts, memories = [], []
    for message in (m for m in request.messages if m.is_new and m.role == "user"):
        cited = {"sources": [message.number]}
        if "=" in message.text:
            key, value = message.text.split("=")
            facts.append({"key": key, "value": value, **cited})
            memories.append({"text": value[::-1], "fact": key, **cited})
        elif "+" in message.text:
            key, *added = message.text.split("+")
            items = [*request.items.get(key, []), *added]
            facts.append({"key": key, "value": ", ".join(items), "items": items, **cited})
            memories += [{"text": i[::-1], "fact": key, "item": i, **cited} for i in added]
    return {"facts": facts, "memories": memories}


@pytest.fixture
def app(make_app):
    return make_app(extractor=ScriptedExtractor(propose))


def learn(user, *texts, **fields):
    for text in texts:
        user.say(text, id=text.encode().hex(), **fields)
        user.app.work()


def about(user, history=False):
    return sorted(text[::-1] for text in user.memories(history))


def path_of(user, item):
    found = user.get("/v1/memories?history=true")["memories"]
    return next(f"/v1/memories/{m['id']}" for m in found if m["text"] == item[::-1])


def hide(user, *, memory=None, items=None):
    request = Source(session_id="asked", message_id=user.say("forget that", "asked"))
    user.app.work()

    def write(db):
        locked = lock_user(db, user.key)
        query = "SELECT id FROM twotier.claims WHERE user_id = %s AND text = %s"
        rows = [row.id for row in db.execute(query, [locked.id, memory and memory[::-1]])]
        sources = hide_claims(locked, rows, request_in(locked, request), items)
        locked.changed(facts=True)
        return [bytes.fromhex(source.message_id).decode() for source in sources]

    return user.app.services.database.transact(write)


@pytest.mark.parametrize(
    ("old", "new"), [("500", "1,500"), ("Perth", "Perth, Australia"), ("tea", "tea and coffee")]
)
def test_a_string_is_one_value_whatever_it_holds(ada, old, new):
    learn(ada, f"k={old}", f"k={new}")
    assert (ada.facts(), about(ada)) == ({"k": new}, [new])

    ada.delete(f"/v1/sessions/s/messages/{f'k={old}'.encode().hex()}")
    assert ada.facts() == {"k": new}


@pytest.mark.parametrize(("together", "gone"), [(False, 0), (False, 2), (True, 1)])
@pytest.mark.parametrize("how", ["delete its memory", "set the others", "hide it"])
def test_one_item_goes_and_the_others_keep_their_memories(ada, together, gone, how):
    items = ["nuts", "coconuts", "fish, raw"]
    learn(ada, *(["+".join(["k", *items])] if together else [f"k+{item}" for item in items]))
    item = items.pop(gone)

    if how == "delete its memory":
        ada.delete(path_of(ada, item))
    elif how == "set the others":
        ada.ok("PUT", "/v1/facts/k", {"value": items})
    else:
        [source] = hide(ada, items={"k": [item]})
        assert item in source.split("+")
    ada.app.work()
    assert (ada.context()["facts"], about(ada)) == ({"k": ", ".join(items)}, sorted(items))

    ada.say(f"k+{item}")
    ada.app.work()
    assert (ada.facts(), about(ada)) == ({"k": ", ".join([*items, item])}, sorted([*items, item]))


@pytest.mark.parametrize("seed", [8, 12])
def test_after_any_changes_a_list_and_its_memories_hold_the_same_items(app, ada, seed):
    chance, listed, hidden, said_in, direct = random.Random(seed), set(), [], {}, set()
    for step in range(14):
        item = chance.choice(sorted(listed)) if listed else None
        action = chance.choice(["add", "add", "add", "memory", "message", "hide", "set", "move"])
        if action == "add" or item is None:
            new = [f"i{step}{letter}" for letter in "ab"[: chance.randint(1, 2)]]
            new += [hidden.pop()] if hidden and chance.random() < 0.5 else []
            learn(ada, text := "+".join(["k", *new]))
            listed |= set(new)
            said_in |= {item: [*said_in.get(item, []), text] for item in new}
        elif action == "memory":
            ada.delete(path_of(ada, item))
            listed.remove(item)
        elif action == "message" and item not in direct and len(said_in[item]) == 1:
            together = said_in[item][0].split("+")[1:]
            if all(len(said_in[other]) == 1 and other not in direct for other in together):
                ada.delete(f"/v1/sessions/s/messages/{said_in[item][0].encode().hex()}")
                listed -= set(together)
        elif action == "hide":
            hide(ada, items={"k": [item]})
            listed.remove(item)
            hidden.append(item)
        elif action == "set" and len(listed) > 1:
            listed.remove(item)
            ada.ok("PUT", "/v1/facts/k", {"value": sorted(listed)})
            direct |= listed
        elif action == "move":
            pages, ada = export_pages(ada, 5), app.user()
            import_pages(ada, pages)
        app.work()
        value = ada.facts().get("k")
        assert sorted(value.split(", ") if value else []) == sorted(listed), (step, action)
        assert about(ada) == sorted(listed), (step, action)


def test_an_earlier_export_does_not_bring_a_deleted_item_back(ada):
    learn(ada, "k+nuts", "k+eggs")
    pages = export_pages(ada)
    ada.delete(path_of(ada, "nuts"))
    import_pages(ada, pages)
    assert (ada.facts(), about(ada, history=True)) == ({"k": "eggs"}, ["eggs"])


def test_a_key_in_another_spelling_is_the_same_fact(app, ada):
    ada.ok("PUT", "/v1/facts/Home-Town", {"value": "Oslo"})
    learn(ada, "home_town=Bergen", "diet=vegan")
    assert ada.facts() == {"Home-Town": "Bergen", "diet": "vegan"}

    ada.ok("PUT", "/v1/facts/Diet", {"value": "keto"})
    assert (ada.facts(), about(ada)) == ({"Home-Town": "Bergen", "diet": "keto"}, ["Bergen"])


def test_keys_that_are_both_stored_stay_apart(ada):
    said = [{"said_at": "2024-03-01T09:00:00Z", "seq": 1}]
    records = [{"type": "fact", "key": k, "value": k, "statements": said} for k in ("Diet", "diet")]
    import_pages(ada, [{"version": 1, "records": records}])
    ada.ok("PUT", "/v1/facts/Diet", {"value": "keto"})
    assert ada.facts() == {"Diet": "keto", "diet": "diet"}


def test_a_hidden_claim_is_kept_but_not_given_until_it_is_said_again(app, ada):
    learn(ada, "city=Oslo", "city=Bergen")
    assert hide(ada, memory="Bergen") == ["city=Bergen"]

    def assert_hidden():
        assert (ada.facts(), ada.context()["facts"], about(ada)) == ({}, {}, [])
        assert about(ada, history=True) == ["Bergen", "Oslo"]
        assert ada.recall("negreB Oslo", kinds=["memory"]) == []

    assert_hidden()
    ada.delete("/v1/sessions/asked")
    ada.say("city=Bergen", "old", created_at="2024-03-01T09:00:00Z")
    app.work()
    request = app.services.extractor.requests[-1]
    assert (request.facts, request.memories) == ({}, [])
    assert_hidden()

    ada.say("city=Bergen", "again")
    app.work()
    assert (ada.facts(), about(ada)) == ({"city": "Bergen"}, ["Bergen"])
    ada.delete("/v1/sessions/again")
    assert_hidden()


@pytest.mark.parametrize("limit", [1, 200])
def test_items_and_hidden_claims_survive_export_and_import(app, ada, limit):
    learn(ada, "k+nuts", "k+eggs+soy", "k+fish", "city=Perth", "city=Perth, Australia", "pet=cat")
    hide(ada, memory="cat", items={"k": ["fish"]})
    app.work()
    bo = app.user()
    import_pages(bo, export_pages(ada, limit))

    assert exported(bo) == exported(ada)
    assert bo.facts() == {"k": "nuts, eggs, soy", "city": "Perth, Australia"}
    assert about(bo) == ["Perth, Australia", "eggs", "nuts", "soy"]
    bo.delete(path_of(bo, "eggs"))
    bo.delete(f"/v1/sessions/s/messages/{b'k+nuts'.hex()}")
    assert (bo.facts()["k"], about(bo)) == ("soy", ["Perth, Australia", "soy"])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"type": "fact", "key": "k", "value": "a", "items": ["b"]}, "joined"),
        ({"type": "check", "kind": "rewording", "seq": 1, "text": "a"}, "memory_id"),
    ],
)
def test_a_record_that_contradicts_itself_is_refused(ada, record, cause):
    said = {"statements": [{"said_at": "2024-03-01T09:00:00Z", "seq": 1}]}
    records = [record | said if record["type"] == "fact" else record]
    reply = ada.call("POST", "/v1/import", {"version": 1, "records": records})
    assert (reply.status, cause in str(reply.body)) == (422, True)


def test_a_list_that_is_sent_back_as_its_text_stays_a_list(ada):
    learn(ada, "k+kiwi+nuts")
    assert ada.ok("PUT", "/v1/facts/k", {"value": ada.facts()["k"]})["items"] == ["kiwi", "nuts"]
    ada.delete(path_of(ada, "kiwi"))
    assert (ada.facts(), about(ada)) == ({"k": "nuts"}, ["nuts"])


@pytest.mark.parametrize(
    ("said", "text", "kept"),
    [
        ("k+kiwi+nuts", "kiwi, nuts, soy", ["kiwi", "nuts"]),
        ("k+kiwi+nuts", "Kiwi, Nuts", ["kiwi", "nuts"]),
        ("k+kiwi+nuts", "nuts,soy", ["nuts"]),
        ("k=kiwi", "kiwi, soy", ["kiwi"]),
        ("k=500", "1,500", []),
    ],
)
def test_a_string_leaves_the_memories_that_it_may_bear_out_to_the_worker(ada, said, text, kept):
    learn(ada, said)
    assert ada.ok("PUT", "/v1/facts/k", {"value": text})["items"] is None
    assert about(ada) == kept
    ada.app.work()
    assert (ada.facts(), about(ada)) == ({"k": text}, kept)
