"""Titles and digests come from the calls that the worker makes anyway."""

import pytest

from tests.support.app import ScriptedExtractor
from twotier.errors import BadModelOutput


def copy_into_digests(request):
    """Adds each shown text that is not in the digest yet."""
    digests = []
    for old in request.digests:
        shown = [m.text for m in request.messages if m.session == old.session]
        texts = list(dict.fromkeys([*(old.text.split(" | ") if old.text else []), *shown]))
        digests.append(
            {"session": old.session, "title": old.title or texts[0], "text": " | ".join(texts)}
        )
    return {"digests": digests, "summary": request.summary and "summary"}


@pytest.fixture
def model():
    return ScriptedExtractor(copy_into_digests)


@pytest.fixture
def app(make_app, model):
    return make_app(extractor=model)


def reply(text):
    return {"role": "assistant", "content": text}


def digests(user):
    user.app.work()
    assert user.me()["pending"] == 0
    return {session["id"]: session["digest"] for session in user.get("/v1/sessions")["sessions"]}


def test_each_turn_updates_the_digest_in_its_one_call_from_the_first_on(ada, model):
    ada.record("s", "q0", reply("a0"))
    assert digests(ada) == {"s": "q0 | a0"}
    for n in range(1, 6):
        ada.record("s", f"q{n}", reply(f"a{n}"))
        ada.app.work()

    assert digests(ada) == {"s": " | ".join(f"q{n} | a{n}" for n in range(6))}
    assert ada.get("/v1/sessions")["sessions"][0]["title"] == "q0"
    assert len(model.requests) == 6
    assert "q0" not in [message.text for message in model.requests[-1].messages]


def test_a_reply_that_arrives_alone_costs_no_call_and_joins_the_next_in_any_session(ada, model):
    ada.say("question")
    ada.app.work()
    ada.record("s", reply("answer"))
    assert digests(ada) == {"s": "question"}

    ada.say("later", session="t")
    assert digests(ada) == {"s": "question | answer", "t": "later"}
    assert len(model.requests) == 2


def test_a_backlog_of_many_sessions_needs_no_call_just_for_digests(ada, model):
    for n in range(12):
        ada.record(f"s{n}", f"q{n}", reply(f"a{n}"))
    assert digests(ada) == {f"s{n}": f"q{n} | a{n}" for n in range(12)}
    assert [len(request.digests) for request in model.requests] == [10, 2]


def test_after_a_delete_it_is_pending_and_then_rewritten_without_the_message_or_its_reply(ada):
    ids = ada.record("s", "keep", reply("kept"), "divorce", reply("sorry, divorce"))["ids"]
    ada.app.work()
    ada.delete(f"/v1/sessions/s/messages/{ids[2]}")

    assert ada.me()["pending"] == 1
    assert ada.key in ada.app.services.backlog.users_with_work(ada.app.services.embedder.name)
    assert digests(ada) == {"s": "keep | kept"}


def test_an_older_session_waits_for_a_new_message_and_then_starts_from_its_summary(make_app, model):
    app = make_app(extractor=model, window_messages=4)
    ada = app.user()
    ada.record("old", *(f"m{n}" for n in range(10)))
    app.work()
    app.sql(
        "UPDATE twotier.sessions SET title = NULL, digest = NULL, digest_seq = NULL"
        " WHERE user_id = (SELECT id FROM twotier.users WHERE key = %s)",
        [ada.key],
    )
    ada.say("elsewhere", session="new")
    assert digests(ada)["old"] is None

    model.requests.clear()
    ada.say("m10", session="old")
    assert digests(ada)["old"] == "summary | m6 | m7 | m8 | m9 | m10"
    assert len(model.requests) == 1


def test_transcripts_tools_and_secrets_never_reach_it(ada, model):
    result = {"type": "tool_result", "id": "1", "output": "staff only"}
    ada.record("kept", "private", keep="transcript")
    ada.record("s", "private too", keep="transcript")
    ada.record(
        "s",
        "my password is tulip-Harbor7",
        {"role": "tool", "content": "staff only"},
        {"role": "user", "content": [result, {"type": "text", "text": "go on"}]},
    )
    assert digests(ada) == {"kept": None, "s": "my password is [redacted] | go on"}
    assert not [word for word in ("private", "staff", "tulip") if word in str(model.requests)]


def test_a_message_that_was_muted_before_it_was_read_never_reaches_it(ada):
    ada.say("keep")
    source = {"session_id": "s", "message_id": ada.say("divorce")}
    [memory] = ada.post("/v1/memories", memories=[{"text": "Divorced", "sources": [source]}])["ids"]
    ada.delete(f"/v1/memories/{memory}")
    assert digests(ada) == {"s": "keep"}


@pytest.mark.parametrize(
    "given",
    [[], [{"session": 9, "title": "x", "text": "x"}], [{"session": 1, "title": "", "text": " "}]],
)
def test_a_model_that_gives_no_digest_stalls_nothing_and_the_old_one_stays(ada, model, given):
    ada.say("first")
    ada.app.work()
    model.script = lambda _: {"digests": given}
    ada.say("second")
    assert (digests(ada), len(model.requests)) == ({"s": "first"}, 2)


def test_a_rewrite_that_keeps_failing_is_given_up(ada, model):
    ids = ada.record("s", "first", "second")["ids"]
    ada.app.work()

    def refuse(request):
        raise BadModelOutput("scripted")

    model.script = refuse
    ada.delete(f"/v1/sessions/s/messages/{ids[1]}")
    assert (digests(ada), len(model.requests)) == ({"s": None}, 5)


def test_a_digest_that_a_delete_overtakes_is_not_stored(ada, model):
    ids = ada.record("s", "keep", "divorce")["ids"]

    def overtaken(request):
        model.script = copy_into_digests
        ada.delete(f"/v1/sessions/s/messages/{ids[1]}")
        return copy_into_digests(request)

    model.script = overtaken
    assert digests(ada) == {"s": "keep"}
