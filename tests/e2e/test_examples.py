"""The examples in examples/python, the README and the docs, against the whole stack."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.fake_tool_user import FakeToolUser
from tests.support.providers import FakeAnthropic, breakpoints
from twotier import Client
from twotier.cli.main import main

ROOT = Path(__file__).parents[2]
# As the message or, once the worker has read it, as a fact.
THE_ALLERGY = "allergic to nuts|allergies: nuts"


def code_in(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def memory(stack, monkeypatch):
    monkeypatch.setenv("TWOTIER_URL", stack.url)
    monkeypatch.setenv("TWOTIER_API_KEY", stack.api_key)
    with Client(stack.url, stack.api_key) as client:
        yield client


@pytest.fixture
def run(memory, monkeypatch, capsys):
    def run(name, claude=None):
        if claude:
            monkeypatch.setenv("ANTHROPIC_API_KEY", claude.key)
            monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.url)
        runpy.run_path(str(ROOT / "examples/python" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_tour_streams_remembers_and_forgets(run):
    output = run("tour.py")
    for part in ("No chat model is set", "'diet': 'vegetarian'", "Forgot 2 messages."):
        assert part in output


def test_an_apps_own_model_is_told_what_was_said_in_another_session(run):
    def chat(system, messages):
        before_the_question = f"{system}\n{messages[-1]['text']}".splitlines()[:-1]
        return "Knows." if "vegetarian" in str(before_the_question) else "Does not know."

    with FakeAnthropic(chat=chat) as claude:
        assert run("add_memory.py", claude) == "Does not know.\nKnows.\n"


def test_claude_saves_a_memory_with_its_tools(run, memory):
    with FakeToolUser(lambda _: ("remember", {"text": "Has a cat called Miso."})) as claude:
        assert run("claude_tools.py", claude) == "Done.\n"
    assert memory.user("example-tools").status().memories == 1


def test_the_readmes_lines_add_memory(stack):
    [code] = code_in("README.md", "python")
    prompts = []
    names = {"url": stack.url, "api_key": stack.api_key, "user_id": "readme"}
    names["your_model"] = lambda **prompt: prompts.append(str(prompt)) or "Noted."
    exec(code, names | {"session_id": "first", "text": "I am allergic to nuts."})
    for session in ("first", "second"):
        exec(code, names | {"session_id": session, "text": "Any snack ideas?"})
        assert re.search(THE_ALLERGY, prompts[-1])


def test_the_mcp_example_recalls_what_it_saved(memory, capsys):
    [code] = code_in("docs/mcp.md", "python")
    exec(code.replace('"ada"', '"docs-mcp"'), {})
    assert capsys.readouterr().out == "Ada's cat is called Miso.\n"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("api", THE_ALLERGY),
        ("auth", '"facts"'),
        ("recall", '"results"'),
        ("streaming", "done"),
    ],
)
def test_the_curl_examples_work(memory, stack, page, shown):
    script = code_in(f"docs/{page}.md", "sh")[0].replace("http://127.0.0.1:8282", stack.url)
    script = script.replace("X-User-Id: ada", f"X-User-Id: docs-{page}")
    assert re.search(shown, subprocess.check_output(["sh", "-ec", script], text=True))


def test_the_code_in_the_docs_runs(memory, monkeypatch, capsys):
    names = {
        "user_id": "docs-python",
        "session_id": "s",
        "text": "I live in Lisbon.",
        "your_model": lambda system, messages: "Noted.",
    }
    with FakeToolUser(lambda _: ("recall", {"query": "Lisbon"})) as claude:
        monkeypatch.setenv("ANTHROPIC_API_KEY", claude.key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.url)
        for block in code_in("docs/python.md", "python"):
            exec(block, names)
    assert "I live in Lisbon." in str(claude.results)
    assert "No chat model is set" in capsys.readouterr().out


def test_the_examples_of_scopes_hold(memory):
    blocks = code_in("docs/scopes.md", "python")
    assert "assert" in blocks[-1]
    exec("".join(blocks), {})


def test_the_recipes_hold(memory, monkeypatch):
    prompts = []

    def chat(system, messages):
        prompts.append([system, *(message["text"] for message in messages)])
        return f"Reply {len(prompts)}."

    with FakeAnthropic(chat=chat) as claude:
        monkeypatch.setenv("ANTHROPIC_API_KEY", claude.key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", claude.url)
        exec("".join(code_in("docs/recipes.md", "python")), {})
    _, second, third = prompts
    assert "cello" in second[-1]
    assert third[:3] == second[:-1]
    assert [breakpoints(r.body) for r in claude.requests] == [[], ["Reply 1."], ["Reply 2."]]


def test_the_commands_and_sample_files_in_the_docs_work(memory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, user = (ROOT / "docs/cli.md").read_text(), {"TWOTIER_USER": "docs-cli"}
    commands = re.findall(r"^twotier (.+)", page, re.MULTILINE)
    runs = [(shlex.split(command), None) for command in commands]
    samples = [text for kind in ("json", "csv") for text in code_in("docs/importing.md", kind)]
    runs += [(["import", "-"], text) for text in samples]
    for words, stdin in runs:
        result = CliRunner().invoke(main, words, stdin, user, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert memory.user("ada-restored").get_facts().facts["pet"] == "cat"
    assert memory.user("docs-cli").status().messages == 4
