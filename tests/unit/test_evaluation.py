"""`twotier eval`: its case files and its findings."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from twotier.cli.main import main
from twotier.evaluation.cases import Case
from twotier.evaluation.patterns import matches
from twotier.evaluation.scoring import score
from twotier.local.offline import OfflineExtractor
from twotier.models.chat import Usage
from twotier.models.extraction import Extraction, Proposals

DOCS = (Path(__file__).parents[2] / "docs/extraction.md").read_text(encoding="utf-8")
CASE = {
    "name": "città",
    "messages": [{"role": "user", "content": "Abito a Forlì.\u2028Ciao!"}],
    "expect": {"facts": {"location": "forlì"}},
}
LINE = json.dumps(CASE, ensure_ascii=False)


@pytest.fixture
def run(tmp_path):
    def run(content):
        path = tmp_path / "cases.jsonl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(main, ["eval", str(path)])

    return run


class Scripted:
    """Answers each turn with the next of the given proposals, citing that turn."""

    name = "scripted"

    def __init__(self, turns):
        self._turns = iter(turns)

    def extract(self, request, timeout_seconds):
        cited = [{**p, "sources": [request.messages[-1].number]} for p in next(self._turns)]
        facts, memories = [p for p in cited if "key" in p], [p for p in cited if "text" in p]
        return Extraction(Proposals(reason="", facts=facts, memories=memories), Usage())


def play(*turns, days=(1, 2, 3), expect=None):
    times = [f"2024-03-0{day}T12:00:00Z" for day in days[: len(turns)]]
    messages = [{"role": "user", "content": "…", "created_at": time} for time in times]
    case = Case(name="case", messages=messages, expect=expect or {"nothing": True})
    [result] = score([case], Scripted(turns), timeout_seconds=1)
    return result


def lives_in(city):
    return [{"key": "location", "value": city}, {"text": f"Lives in {city}.", "fact": "location"}]


def test_the_packaged_cases_run_offline_whatever_keys_the_environment_has(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from the environment, so never used")
    result = CliRunner().invoke(main, ["eval"])

    assert result.exit_code == 0
    assert result.stdout.startswith("Extractor: offline")
    assert "Score:" in result.stdout


def test_the_example_in_the_docs_passes(run):
    [example] = re.findall(r"```jsonl\n(.*?)```", DOCS, re.S)
    assert "(100%)" in run(example).stdout


def test_a_file_saved_on_windows_reads_like_a_clean_one(run):
    clean = run(f"{LINE}\n{LINE}\n")
    assert "2 of 2" in clean.stdout
    assert run(f"\ufeff{LINE}\r\n\r\n  \r\n{LINE}").stdout == clean.stdout


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (LINE[:-1], "Invalid JSON"),
        (LINE.replace('"user"', '"human"'), "messages.0.role"),
        (LINE.replace('"user"', '"assistant"'), "messages has no user message"),
        (LINE.replace('"facts"', '"fatcs"'), "expect.fatcs"),
        (LINE.replace('"forlì"', '"forlì &"'), "expect.facts.location: has an empty phrase"),
        (json.dumps({**CASE, "expect": {}}), "expect: is empty"),
        (json.dumps({**CASE, "edit": {"fact": "age"}}), "edit: needs delete alone"),
        (json.dumps({**CASE, "edit": {"delete": "Is 9."}}), "edit names a memory that is not"),
    ],
)
def test_a_bad_line_is_named_by_number_and_field_before_any_case_runs(run, line, named):
    result = run(f"{LINE}\n\n{line}\n")
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"line 3: {named}" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"), [(LINE.encode("utf-16"), "not UTF-8"), (b"\n", "holds no cases")]
)
def test_a_file_that_cannot_be_used_says_why(run, content, cause):
    assert cause in run(content).stderr


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("TEA", True),
        ("lik & coffee|tea", True),
        ("tea & coffee", False),
        ("tea & !green|black", False),
        ("een", False),
        ("茶", True),
    ],
)
def test_patterns_join_phrases_that_match_at_the_start_of_a_word(pattern, expected):
    assert matches(pattern, "Likes green teas (绿茶).") is expected


def test_each_kind_of_mistake_is_reported_as_what_it_is():
    memories = [{"text": text} for text in ("Owns a van.", "Likes tea.", "Is fond of tea.")]
    expect = {"facts": {"diet": "vegan"}, "once": ["tea"], "never": ["location:"], "stale": ["van"]}

    result = play([*memories, {"key": "location", "value": "Rome"}], expect=expect)

    assert [(finding.kind, finding.detail) for finding in result.findings] == [
        ("missed", "fact diet: vegan"),
        ("invented", "location: Rome"),
        ("stale", "Owns a van."),
        ("doubled", "Likes tea. / Is fond of tea."),
    ]


@pytest.mark.parametrize(("days", "city"), [((1, 2), "Bari"), ((2, 1), "Rome"), ((1, 1), "Bari")])
def test_the_newest_fact_wins_by_message_time_and_takes_its_memory_along(days, city):
    result = play(lives_in("Rome"), lives_in("Bari"), days=days)
    assert (result.facts, result.memories) == ({"location": city}, [f"Lives in {city}."])


@pytest.mark.parametrize(("days", "current"), [((1, 2), "Sold it."), ((2, 1), "Owns it.")])
def test_a_memory_competes_with_the_one_that_it_replaces(days, current):
    result = play([{"text": "Owns it."}], [{"text": "Sold it.", "replaces": 1}], days=days)
    assert result.memories == [current]


def findings(expect, *texts, **fields):
    messages = [{"role": "user", "content": text, "session": text} for text in texts]
    known = {"facts": {"allergies": ["soy", "rye"], "age": "20"}, "memories": ["I'm 20."]}
    case = Case(name="case", known=known, messages=messages, expect=expect, **fields)
    [result] = score([case], OfflineExtractor(), timeout_seconds=1)
    return [(finding.kind, finding.detail) for finding in result.findings]


def test_a_request_to_forget_takes_its_item_its_repeats_and_itself():
    expect = {"gone": ["soy"], "items": {"allergies": ["rye"]}, "visible": ["tea"]}
    said = "Given my soy allergy, what now?", "I like tea"

    assert findings(expect, *said, "Forget that I'm allergic to soy") == []
    assert {kind for kind, _ in findings(expect, *said, "Forget it")} == {"leaked", "missed"}


def test_a_request_that_the_case_does_not_expect_is_a_loss():
    assert findings({"visible": ["age"]}, "Forget my age") == [
        ("lost", "message: age"),
        ("lost", "taken for a request to forget: my age"),
    ]
    assert findings({"forgets": True}, "Hi") == [("missed", "a request to forget")]


@pytest.mark.parametrize(
    "edit",
    [{"delete": "I'm 20."}, {"memory": "I'm 20.", "to": "I'm 21."}, {"fact": "age", "to": "21"}],
)
def test_after_an_edit_the_fact_and_the_memory_agree(edit):
    assert len(findings({"stale": ["20"]}, "Hi")) == 2
    assert findings({"stale": ["20"]}, edit=edit) == []


def test_identical_text_is_one_memory_and_an_ended_one_is_not_current():
    away = {"text": "Is away.", "ends_on": "2024-03-01"}
    assert play([{"text": "Likes tea."}, away], [{"text": "Likes tea."}]).memories == ["Likes tea."]
