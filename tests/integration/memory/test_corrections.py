"""After a memory is reworded or a fact is set, the two agree. The offline extractor judges."""

from dataclasses import replace

import pytest

from tests.support.transfer import export_pages, exported, import_pages
from twotier.local.offline import OfflineExtractor
from twotier.models.extraction import FactProposal


def tell(user, text, reply="Noted."):
    user.record("s", text, {"role": "assistant", "content": reply})
    user.app.work()


def reword(user, text):
    [memory] = user.get("/v1/memories")["memories"]
    return user.ok("PATCH", f"/v1/memories/{memory['id']}", {"text": text})


@pytest.mark.parametrize(
    ("said", "wording", "before", "after"),
    [
        (
            "I'm allergic to peanuts",
            "has a severe peanut allergy",
            {"allergies": "peanuts"},
            None,
        ),
        ("I am vegetarian.", "is not vegetarian", {"diet": "vegetarian"}, {}),
        ("I live in Oslo.", "Lives in Bergen", {"location": "Oslo"}, {"location": "Bergen"}),
        ("I live in Oslo.", "Is fond of the place", {"location": "Oslo"}, None),
    ],
)
def test_facts_stay_until_the_worker_has_read_a_new_wording(app, ada, said, wording, before, after):
    tell(ada, said)
    reword(ada, wording)
    assert (ada.facts(), ada.memories()) == (before, [wording])
    assert ada.me()["pending"]

    app.work()
    assert ada.context()["facts"] == (before if after is None else after)
    assert (ada.memories(), ada.me()["pending"]) == ([wording], 0)


def test_a_salary_follows_and_the_old_one_reaches_no_model(make_app):
    class WithSalary(OfflineExtractor):
        def extract(self, request, timeout_seconds):
            found = super().extract(request, timeout_seconds)
            if request.facts or not found.proposals.memories:
                return found
            [memory] = found.proposals.memories
            fact = FactProposal(key="salary", value="50,000", sources=memory.sources)
            linked = {"facts": [fact], "memories": [memory.model_copy(update={"fact": "salary"})]}
            return replace(found, proposals=found.proposals.model_copy(update=linked))

    app = make_app(extractor=WithSalary())
    ada = app.user()
    tell(ada, "My salary is 50,000.", "A salary of 50,000, noted.")
    reword(ada, "My salary is 60,000.")
    assert ada.facts() == {"salary": "50,000"}
    assert "50,000" not in str(ada.recall("salary"))
    app.work()
    assert ada.facts() == {"salary": "60,000"}
    for query in ("What is my salary?", "What did we talk about last time?"):
        assert "50,000" not in ada.context("other", query)["system"]
    assert ada.transcript()[0] == "My salary is 50,000."


def test_a_change_of_spelling_withdraws_and_queues_nothing(app, ada):
    tell(ada, "I live in Oslo.")
    [text] = ada.memories()
    reword(ada, text.upper())
    assert ada.recall("Oslo", kinds=["message"])
    assert exported(ada, "check") == []


@pytest.mark.parametrize("then", ["delete the memory", "set the fact"])
def test_a_reworded_memory_is_linked_to_the_value_that_it_gave(app, ada, then):
    tell(ada, "I live in Oslo.")
    edited = reword(ada, "I live in Bergen.")
    app.work()

    if then == "delete the memory":
        ada.delete(f"/v1/memories/{edited['id']}")
    else:
        ada.ok("PUT", "/v1/facts/location", {"value": "Turin"})
    assert ada.facts() == ({} if then == "delete the memory" else {"location": "Turin"})
    assert ada.memories() == []


def test_a_fact_that_is_set_after_a_rewording_outranks_it(app, ada):
    tell(ada, "I live in Oslo.")
    reword(ada, "I live in Bergen.")
    ada.ok("PUT", "/v1/facts/location", {"value": "Turin"})
    app.work()
    assert (ada.facts(), ada.memories()) == ({"location": "Turin"}, [])


def test_setting_a_fact_retires_the_memories_that_state_its_old_value(app, ada):
    tell(ada, "I am vegetarian.")
    ada.post("/v1/memories", memories=[{"text": "Is a strict vegetarian"}, {"text": "Has a dog"}])
    ada.ok("PUT", "/v1/facts/diet", {"value": "keto"})
    assert ada.memories() == ["Has a dog", "Is a strict vegetarian"]

    app.work()
    assert (ada.memories(), len(ada.memories(history=True))) == (["Has a dog"], 3)


def test_waiting_checks_survive_export_and_import(app, ada):
    tell(ada, "I live in Oslo.")
    ada.ok("PUT", "/v1/facts/diet", {"value": "vegetarian"})
    app.work()
    reword(ada, "I live in Bergen.")
    texts = ["Is a strict vegetarian", "Is allergic to shellfish"]
    _, allergy = ada.post("/v1/memories", memories=[{"text": text} for text in texts])["ids"]
    ada.record("t", {"role": "assistant", "content": "Since you are allergic to shellfish, no."})
    ada.ok("PUT", "/v1/facts/diet", {"value": "keto"})
    ada.delete(f"/v1/memories/{allergy}")

    bo, pages = app.user(), export_pages(ada, limit=2)
    import_pages(bo, pages)
    assert import_pages(ada, pages) == 0
    app.work()

    assert bo.facts() == {"diet": "keto", "location": "Bergen"}
    assert bo.memories() == ["I live in Bergen."]
    assert "shellfish" not in str(bo.recall("allergic to shellfish"))
    assert import_pages(bo, pages) == 0


@pytest.mark.parametrize(("gone", "left"), [("nuts", "shellfish"), ("shellfish", "nuts")])
def test_each_item_goes_with_its_message_though_both_were_read_at_once(app, ada, gone, left):
    ada.say("I am allergic to nuts.", id="nuts")
    ada.say("I am also allergic to shellfish.", id="shellfish")
    app.work()
    ada.delete(f"/v1/sessions/s/messages/{gone}")
    assert ada.facts() == {"allergies": left}
