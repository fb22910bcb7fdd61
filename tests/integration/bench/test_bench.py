"""`make bench` on a tiny made-up file, with a stand-in for the model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bench import answers
from tests.bench.signals import SIGNALS
from tests.support.fake_model import emptiest
from tests.support.providers import FakeAnthropic
from twotier.errors import ModelUnavailable
from twotier.settings import Settings

ROOT = Path(__file__).parents[3]
SAID = {
    "boat": "My sailing boat is called Petrel, and I moor her in the harbour at Falmouth.",
    "food": "I never eat mushrooms, so leave them out of any dinner recipe.",
}
QUESTIONS = [
    ("fact", "What is my sailing boat called?", ["boat"], ["state: Petrel", "state: a ketch"]),
    ("stated_preference", "Can you suggest a dinner recipe?", ["food"], ["avoid: mushrooms"]),
    ("abstention", "What is my shoe size?", [], ["say: it is not known"]),
    ("fact", "Where do I moor my boat?", ["boat"], ["should state: Falmouth"]),
]


@pytest.fixture
def bench(tmp_path):
    said = {"role": "user", "created_at": "2024-03-01T09:00:00Z"}
    sessions = {name: [said | {"id": name, "content": text}] for name, text in SAID.items()}
    fields = ("kind", "question", "evidence", "rubric")
    questions = [dict(zip(fields, question, strict=True)) for question in QUESTIONS]
    users = [{"name": name, "sessions": sessions, "questions": questions} for name in ("ada", "bo")]
    (tmp_path / "chats.json").write_text(json.dumps(users))

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "tests.bench", tmp_path / "chats.json", *arguments]
        env = os.environ | environment
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def claude():
    """Answers with its whole context. A rubric's line is met if the answer holds its end."""

    def structured(system, user, schema):
        if "met" not in schema["properties"]:
            return emptiest(schema, schema)
        case = json.loads(user)
        if "shoe" in case["question"]:
            return {"met": []}
        return {"met": [line.partition(": ")[2] in case["answer"] for line in case["rubric"]]}

    with FakeAnthropic(lambda system, messages: system or "No idea.", structured) as server:
        yield server


def rows(result):
    """Each table row's cells by its first. Of two rows with one name, the last."""
    assert result.returncode == 0, result.stderr
    lines = (line for line in result.stdout.splitlines() if line.startswith("|"))
    cells = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    return {name: rest for name, *rest in cells}


def test_the_chats_section_finds_the_evidence_through_the_routes(bench):
    signal = next(iter(SIGNALS))
    found = rows(bench("--no-peers", "--signal", signal))
    assert found["Evidence in the context, the long chats' questions"][0] == "100.0"
    assert found["The literal answer is in the block"][0] == "100.0"
    assert found["stated_preference"] == ["2", "100.0"]
    assert signal in found


def test_answers_are_judged_by_the_rubric_and_every_call_is_counted(bench, claude, tmp_path):
    env_file = tmp_path / "model.env"
    env_file.write_text(f"ANTHROPIC_API_KEY={claude.key}\nANTHROPIC_BASE_URL={claude.url}")
    limits = ("--users", "1", "--questions", "3", "--prices", "1000", "2000")
    result = bench("--env-file", env_file, *limits, ANTHROPIC_API_KEY="not-this-one")
    found = rows(result)

    assert result.stdout.startswith("About 8 model calls: 2 to extract, 3 to answer and 3 to judge")
    assert found["fact"] == ["1", "50.0", "0"]
    assert found["stated_preference"] == ["1", "100.0", "0"]
    assert found["abstention"] == ["1", "", "1"]
    assert [found[step][1] for step in ("Extraction", "Answers", "Judging")] == ["2", "3", "3"]
    calls, tokens_in, tokens_out, dollars = (
        float(cell.strip("$").replace(",", "")) for cell in found["All"][1:]
    )
    assert calls == len(claude.requests)
    assert 0 < dollars == pytest.approx(tokens_in / 1000 + tokens_out / 500)


@pytest.mark.parametrize("line", ["", "TWOTIER_PROVIDER=bedrock"])
def test_answers_never_use_a_key_from_the_environment(bench, claude, tmp_path, line):
    env_file = tmp_path / "model.env"
    urls = f"ANTHROPIC_BASE_URL={claude.url}\nANTHROPIC_BEDROCK_BASE_URL={claude.url}"
    env_file.write_text(f"{urls}\nAWS_REGION=us-east-1\n{line}")
    result = bench("--env-file", env_file, ANTHROPIC_API_KEY=claude.key)
    assert result.returncode == 1
    assert "holds no key" in result.stderr
    assert not claude.requests


def test_a_busy_model_is_tried_again_but_not_for_ever(claude, monkeypatch):
    monkeypatch.setattr(answers, "RETRY_SECONDS", (0,))
    models = answers.Models(Settings(anthropic_api_key=claude.key, anthropic_base_url=claude.url))
    claude.queue(429)
    assert models.answer("Petrel", "Which boat?") == "Petrel"
    claude.queue(429, 429)
    with pytest.raises(ModelUnavailable):
        models.answer("Petrel", "Which boat?")
