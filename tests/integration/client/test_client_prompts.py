"""Where the Python client puts memory in a prompt, and what that leaves for a provider's cache."""

import json
import runpy
from itertools import pairwise
from pathlib import Path

from tests.support.app import KEY
from tests.support.providers import FakeAnthropic
from twotier.client.replies import Context

pytest_plugins = ["tests.support.served_fixtures"]

EXAMPLE = Path(__file__).parents[3] / "examples/python/add_memory.py"
CONTEXT = Context(
    system="both",
    system_parts={"stable": "facts", "per_turn": "recall"},
    messages=[],
    facts={},
    recalled=[],
    tokens=0,
)


def user(content):
    return {"role": "user", "content": content}


def test_all_before_the_previous_user_message_stays_the_same_byte_for_byte(served, monkeypatch):
    memories = {"oboe": "Plays the oboe.", "tomatoes": "Grows tomatoes."}
    served.user.set_fact("diet", "vegan")
    served.user.remember(*memories.values())
    history, subjects = [], [*memories] * 5  # as many turns as the window holds
    with FakeAnthropic(chat=lambda _, messages: f"Reply {len(messages)}.") as claude:
        monkeypatch.setenv("TWOTIER_URL", served.url)
        monkeypatch.setenv("TWOTIER_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", claude.key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.url)
        example = runpy.run_path(str(EXAMPLE))
        with example["memory"], example["claude"]:
            for turn, subject in enumerate(subjects):
                text = f"What about the {subject}, part {turn}?"
                reply = example["answer"](served.user_id, "s", text)
                history += [user(text), {"role": "assistant", "content": reply}]
                served.app.work()

    prompts = [[r.body["system"], *r.body["messages"]] for r in claude.requests]
    for (*before, _), prompt in pairwise(prompts):
        assert json.dumps(prompt[: len(before)]) == json.dumps(before)
    for subject, (system, *_, question) in zip(subjects, prompts, strict=True):
        assert "vegan" in system
        assert memories[subject] in question["content"]
    assert [m.text for m in served.user.list_messages("s")] == [m["content"] for m in history]


def test_this_turns_part_opens_the_last_question_and_the_apps_messages_are_left_alone():
    messages = [user("One"), user("Two")]
    prompt = CONTEXT.add_to("Be brief.", messages)
    assert prompt == ("Be brief.\n\nfacts", [user("One"), user("recall\n\nTwo")])
    assert messages == [user("One"), user("Two")]


def test_a_tools_result_is_not_taken_for_the_question():
    photo, result = {"type": "image"}, user([{"type": "tool_result"}])
    _, messages = CONTEXT.add_to("", [user([photo]), result])
    assert messages == [user([{"type": "text", "text": "recall"}, photo]), result]


def test_without_a_question_nothing_is_lost():
    assert CONTEXT.add_to("", []) == ("facts\n\nrecall", [])


def test_this_turns_part_takes_the_format_of_the_question():
    asked = {"type": "input_text", "text": "Hi"}
    assert CONTEXT.add_to("", [user([asked])])[1] == [user([asked | {"text": "recall"}, asked])]
    result = user([{"toolResult": {}}])
    _, messages = CONTEXT.add_to("", [user([{"text": "Hi"}]), result])
    assert messages == [user([{"text": "recall"}, {"text": "Hi"}]), result]
