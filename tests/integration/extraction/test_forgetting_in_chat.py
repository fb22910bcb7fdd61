"""A request in a chat to forget something hides it, until it is said again."""

from dataclasses import replace

import pytest

from tests.support.judge import given, judging_extractor, progress, reply, shown


@pytest.fixture
def app(make_app):
    return make_app(extractor=judging_extractor("divorce", "nuts"))


def by(name, text):
    return {"role": "user", "name": name, "content": text}


def test_it_hides_the_memory_what_was_only_said_the_request_and_the_replies(app, ada):
    ada.record("a", "+is going through a divorce; +has a kayak", reply("Sorry about the divorce"))
    ada.record("b", "The divorce keeps me awake", reply("Try tea"), "Lunch?")
    app.work()
    ada.record("c", "Please forget divorce", reply("I will not mention the divorce"))
    app.work()
    app.services.extractor.requests.clear()
    for session in "abc":
        ada.say("Where were we?", session=session)
    app.work()

    assert "divorce" not in given(ada, "my divorce") + shown(app.services.extractor.requests)
    assert ada.memories() == ["has a kayak"]
    assert "is going through a divorce" in ada.memories(history=True)
    assert "Lunch?" in given(ada, "lunch")
    assert (ada.window("c")[0], progress(ada)) == ("Please forget divorce", (0, 0))

    ada.say("+is going through a divorce", session="d")
    app.work()
    assert ada.memories() == ["has a kayak", "is going through a divorce"]


def test_a_reply_that_is_recorded_later_is_withdrawn_too(app, ada):
    ada.say("forget divorce")
    app.work()
    ada.record("s", reply("No more talk of the divorce"))
    assert "divorce" not in given(ada, "divorce")


def test_within_one_batch_only_what_came_before_the_request_is_hidden(app, ada):
    ada.record("s", "status=divorce", "forget divorce", "+wrote a book on divorce")
    app.work()
    assert (ada.facts(), ada.memories()) == ({}, ["wrote a book on divorce"])


def test_a_request_in_an_old_chat_does_not_reach_what_was_said_since(app, ada):
    ada.say("+is going through a divorce")
    app.work()
    ada.say("forget divorce", session="imported", created_at="2020-01-01T12:00:00Z")
    app.work()
    assert ada.memories() == ["is going through a divorce"]


def test_one_item_of_a_list_can_be_forgotten(app, ada):
    app.services.editor.set_fact(ada.key, "allergies", ["nuts", "cats"])
    ada.say("forget nuts")
    app.work()
    assert ada.facts() == {"allergies": "cats"}


def test_the_call_that_read_the_request_leaves_no_memory_summary_or_digest_of_it(make_app):
    # It finds no repeats, so nothing is mended afterwards.
    extractor = judging_extractor()
    propose = extractor.script

    def script(request):
        answer = propose(request)
        if answer["forget"]:
            asked = answer["forget"][0]["source"]
            answer["summary"] = "About a divorce"
            answer["digests"] = [digest | {"text": "A divorce"} for digest in answer["digests"]]
            answer["memories"] = [
                {"text": "Wants the divorce forgotten", "sources": [asked]},
                {"text": "Will drop the divorce", "sources": [asked + 1], "kind": "assistant"},
            ]
        return answer

    extractor.script = script
    ada = make_app(extractor=extractor, window_messages=2).user()
    ada.record("long", "one", "two", "three")
    ada.record("s", "forget divorce", reply("Done"))
    ada.app.work()

    assert "divorce" not in given(ada, "divorce")
    assert (ada.context("long")["summary"], ada.memories(history=True)) == ("one", [])


def test_a_value_that_the_same_message_gives_instead_is_learned(app, ada):
    ada.say("status=divorce")
    app.work()
    ada.say("forget divorce; status=single")
    app.work()
    assert (ada.facts(), ada.memories()) == ({"status": "single"}, ["status is single"])


def test_a_list_that_grows_in_the_same_batch_does_not_carry_the_item_along(make_app):
    ada = make_app().user()
    ada.record("s", "I'm allergic to nuts.", "I'm also allergic to dust.")
    ada.app.work()
    ada.record("s", "Forget that I'm allergic to nuts.", "I'm also allergic to cats.")
    extractor = ada.app.services.extractor
    extract = extractor.extract

    def carrying_along(request, seconds):
        extraction = extract(request, seconds)
        facts = [
            f.model_copy(update={"items": ["nuts", "dust", "cats"]})
            for f in extraction.proposals.facts
        ]
        return replace(
            extraction, proposals=extraction.proposals.model_copy(update={"facts": facts})
        )

    extractor.extract = carrying_along
    ada.app.work()
    assert ada.facts() == {"allergies": "dust, cats"}


@pytest.mark.parametrize("asked_in", ["group", "alone"])
def test_in_a_group_it_reaches_only_the_askers_own_words(app, ada, asked_in):
    ada.record(
        "group", by("Ann", "+Ann had a divorce"), by("Bob", "+Bob had a divorce; case=divorce")
    )
    app.work()
    ada.record(asked_in, by("Ann", "forget divorce"))
    app.work()

    assert ada.memories() == ["Bob had a divorce", "case is divorce"]
    assert [h["name"] for h in ada.recall("divorce", kinds=["message"])] == ["Bob"]


def test_one_request_withdraws_only_so_much(app, ada):
    ada.record("s", *(f"Day {n} of the divorce" for n in range(60)), "forget divorce")
    app.work()
    left = ada.recall("divorce", top_k=50)
    assert 10 <= len(left) <= 15
    assert progress(ada) == (0, 1)


def test_it_can_be_switched_off(make_app):
    ada = make_app(extractor=judging_extractor("divorce"), forget_in_chat=False).user()
    ada.record("s", "+had a divorce", "forget divorce")
    ada.app.work()
    assert ada.memories() == ["had a divorce"]
    assert not any(request.may_forget for request in ada.app.services.extractor.requests)


def test_with_the_offline_extractor(make_app):
    ada = make_app().user()
    ada.record("a", "I live in Oslo.", "My divorce was finalised in May.", reply("That is hard."))
    ada.record("b", "Forget it, let's do pasta", "Don't forget my keys")
    ada.app.work()
    ada.record("c", "Please forget what I said about my divorce", reply("The divorce? Forgotten."))
    ada.app.work()

    everything = given(ada, "my divorce, pasta and keys")
    assert "divorce" not in everything
    assert all(word in everything for word in ("Oslo", "pasta", "keys"))
