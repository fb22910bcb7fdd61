"""What the offline rules write: digests, the summary and the chat's fixed reply."""

from tests.support.offline import assistant, learn, propose, shown
from twotier.local.offline import OfflineChat
from twotier.models.chat import Prompt
from twotier.models.extraction import (
    ExtractionRequest,
    SummaryRequest,
)


def test_a_digest_keeps_the_opening_a_decision_and_the_latest_in_a_few_lines():
    days = [f"What about day {day} around the old harbour?" for day in range(20)]
    [digest] = learn(
        "Hi!", "Plan a week in Porto.", "Let's go with the river hotel.", *days
    ).digests
    assert digest.startswith("Plan a week in Porto: ")
    assert "river hotel" in digest
    assert "day 19" in digest
    assert len(digest) < 400
    assert learn("Hi!", "thanks").digests == []


def test_a_digest_has_the_whole_request_and_what_was_given_and_no_chatter():
    request = "Help me write to my landlord. The rent went up by 12%."
    offline = OfflineChat().reply(Prompt("", []), 1).text
    reply = assistant("Happy to help! Ask for 5% and offer a longer lease.")
    [digest] = learn(request, reply, "Perfect, sent it.", assistant(offline)).digests
    assert digest == (
        f"Help me write to my landlord: User: {request}"
        " • Assistant: Ask for 5% and offer a longer lease."
    )


def test_the_summary_keeps_the_opening_and_the_latest_within_a_bound():
    summary = None
    for day in range(40):
        messages = shown("ok", f"Thanks. Plan day {day} of the trip around the old harbour.")
        summary = propose(ExtractionRequest([], summary=SummaryRequest(summary, messages))).summary
    assert summary.startswith("User: Plan day 0 of")
    assert "day 39" in summary
    assert "day 10" not in summary
    assert len(summary) <= 1_200


def test_the_chat_says_how_to_set_a_model_and_repeats_nothing():
    prompt = Prompt("diet: vegan", [])
    *deltas, whole = OfflineChat().stream(prompt, 1)
    assert len(deltas) > 1
    assert "".join(deltas) == whole.text == OfflineChat().reply(prompt, 1).text
    assert "--env-file" in whole.text
    assert "vegan" not in whole.text
