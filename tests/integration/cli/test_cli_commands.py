"""twotier chat, recall, facts and forget, and how they find their service."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.app import KEY
from tests.support.served_app import ServedApp, problem
from twotier.models.chat import Completion, Usage

pytest_plugins = ["tests.support.served_fixtures"]

ESCAPES = "bees \x1b]0;title\x07 \x9b2J \r\u202e \x1b[8m"
NOTHING_SET = {"TWOTIER_URL": None, "TWOTIER_API_KEY": None}


class EscapingModel:
    name = "escaping"

    def stream(self, prompt, timeout_seconds):
        yield from ESCAPES
        yield Completion(ESCAPES, Usage())


@pytest.fixture
def record_stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".twotier").mkdir()

    def record(url, pid=None):
        stack = {"url": url, "api_key": KEY, "pid": pid or os.getpid()}
        (tmp_path / ".twotier/stack.json").write_text(json.dumps(stack))

    return record


def test_chat_labels_the_offline_reply_and_shows_what_a_model_would_get(served):
    served.user.set_fact("diet", "vegetarian")
    served.user.remember("Likes dal for dinner.")
    result = served.cli("chat", "Dinner ideas?")
    assert result.stdout.startswith("No chat model is set")
    assert "[offline" in result.stderr
    assert result.stderr.index("vegetarian") < result.stderr.index("Likes dal for dinner.")
    assert "vegetarian" not in served.cli("chat", "More?", "--no-show-context").output


def test_piped_lines_are_one_conversation(served):
    result = served.cli("chat", "--json", "--show-context", stdin="First\n\nSecond\n")
    first, second = map(json.loads, result.stdout.splitlines())
    assert first["session_id"] == second["session_id"]
    assert second["context"]["messages"][0]["content"] == "First"


def test_an_interactive_chat_carries_on_after_an_error(served):
    ours, theirs = os.openpty()
    named = {"TWOTIER_URL": served.url, "TWOTIER_API_KEY": KEY, "TWOTIER_USER": served.user_id}
    served.user.record("s", [{"role": "user", "content": "Earlier"}])
    served.faults.append(problem(403, "Not now."))
    os.write(ours, b"Refused\nHello\n\x04")
    program = [sys.executable, "-c", "from twotier.cli.main import main; main()"]
    result = subprocess.run(
        [*program, "chat", "--session", "s"],
        stdin=theirs,
        env=named,
        capture_output=True,
        text=True,
        timeout=60,
    )
    os.close(ours), os.close(theirs)
    assert (result.returncode, "Error: Not now." in result.stderr) == (0, True)
    assert [m.text for m in served.user.list_messages("s") if m.role == "user"] == [
        "Earlier",
        "Hello",
    ]


def test_remembered_text_cannot_drive_the_terminal(make_app):
    with ServedApp(make_app, chat_model=EscapingModel()) as served:
        served.user.set_fact("hobby", ESCAPES)
        [memory_id] = served.user.remember(ESCAPES).ids
        served.user.record("s", [{"role": "user", "content": ESCAPES, "name": ESCAPES}])
        for words in (
            ["facts"],
            ["facts", "--json"],
            ["recall", "bees"],
            ["recall", "bees", "--json"],
            ["chat", "bees?", "--session", "s", "--show-context"],
            ["export"],
            ["forget", "--memory", memory_id],
        ):
            output = served.cli(*words, stdin="n\n").output_bytes.decode()
            without_our_styles = re.sub(r"\x1b\[(0|2|33|36)m", "", output)
            assert "bees" in output, words
            assert not set("\x1b\x07\x9b\r\u202e") & set(without_our_styles), words


def test_recall_shows_date_and_id_or_json(served):
    [bees] = served.user.remember({"text": "Keeps bees.", "said_at": "2024-03-09T12:00:00Z"}).ids
    served.user.record("s", [{"role": "user", "content": "The bees swarmed."}])
    shown = served.cli("recall", "any", "bees", "--kind", "memory").stdout
    assert f"2024-03-09, memory {bees}" in shown
    assert "swarmed" not in shown
    assert len(json.loads(served.cli("recall", "bees", "--json").stdout)["results"]) == 2


def test_facts_are_set_listed_and_unset(served):
    served.cli("facts", "set", "diet", "no", "nuts")
    served.cli("facts", "set", "pet", "cat")
    assert served.cli("facts").stdout == "diet: no nuts\npet: cat\n"
    served.cli("facts", "unset", "pet")
    assert json.loads(served.cli("facts", "list", "--json").stdout)["facts"] == {"diet": "no nuts"}
    assert served.cli("facts", "set", "diet").exit_code == 2
    refused = served.cli("facts", "set", "two words", "x")
    assert (refused.exit_code, "key: must be" in refused.stderr) == (1, True)


def test_what_was_learned_is_shown_previewed_and_erased(served):
    served.user.record("a", [{"id": "m", "role": "user", "content": "I live in Lisbon."}])
    served.app.work()
    assert "message m, done, fact location, memory " in served.cli("messages", "a").stdout
    assert "Lisbon" in served.cli("memories", "lisbon").stdout
    assert json.loads(served.cli("memories", "oslo", "--json").stdout) == {"memories": []}
    assert "from message m in session a" in served.cli("facts", "show", "location").stdout
    served.cli("facts", "set", "pets", "--items", "a cat", "a dog")
    assert served.user.get_fact("pets").items == ["a cat", "a dog"]

    preview = served.cli("forget", "--fact", "location", "--dry-run").stdout
    assert "erase fact location: Lisbon" in preview
    assert "withdraw message m in session a" in preview
    assert "Would erase 1 session" in served.cli("forget", "--dry-run", "-y").stdout
    assert served.cli("forget", "--message", "m", "-y").exit_code == 2
    assert served.cli("forget", "--fact", "location", "-y").exit_code == 0
    assert served.cli("facts", "show", "location").exit_code == 1
    assert "1 message" in served.cli("forget", "--session", "a", "--message", "m", "-y").stdout


def test_forget_asks_first_and_never_widens_its_reach(served):
    for session in ("a", "b"):
        served.user.record(session, [{"role": "user", "content": "Hello"}])
    asked = served.cli("forget", stdin="n\n")
    assert "2 sessions, 2 messages" in asked.stderr
    assert served.user_id in asked.stderr
    refused = [asked, served.cli("forget", stdin=""), served.cli("forget", "--session", "", "-y")]
    assert [result.exit_code for result in refused] == [1, 1, 1]
    assert served.cli("forget", "--user", "", "-y").exit_code == 2
    assert (
        json.loads(served.cli("forget", "--session", "a", "-y", "--json").stdout)["messages"] == 1
    )
    assert "Erased 1 session, 1 message" in served.cli("forget", stdin="y\n").stdout
    assert served.user.status().messages == 0


def test_a_running_dev_stack_gives_its_url_and_key(served, record_stack):
    record_stack(served.url)
    assert served.cli("facts", **NOTHING_SET).exit_code == 0
    assert served.cli("facts", "--url", served.url + "/", **NOTHING_SET).exit_code == 0
    assert "--user" in served.cli("facts", TWOTIER_USER=None, **NOTHING_SET).stderr


def test_the_dev_stacks_key_goes_to_no_other_url(served, record_stack):
    record_stack("http://127.0.0.1:1")
    result = served.cli("facts", TWOTIER_API_KEY=None)
    assert (result.exit_code, "TWOTIER_API_KEY" in result.stderr, served.requests) == (2, True, [])


def test_a_stale_or_foreign_record_of_a_stack_is_not_used(served, record_stack):
    ended = subprocess.Popen(["true"])
    ended.wait()
    for url, pid in ((served.url, ended.pid), (f"{served.url}/elsewhere", None)):
        record_stack(url, pid)
        assert "No `twotier dev` is running" in served.cli("facts", TWOTIER_URL=None).stderr
    assert served.requests == []
