"""The benchmark's own arithmetic, on made-up chats."""

import gzip
import json

import click
import pytest

from tests.bench.assistant_chats import read_chats, sample
from tests.bench.data import CHATS, LOCOMO, read_data
from tests.bench.signals import SIGNALS, gains
from twotier.adapters.postgres.search.ranking import Ranking

SHED = (
    "The shed roof needs new felt before winter, and the gutter on its north side has come loose."
)
POND = "Dig the pond at least sixty centimetres deep, so that it does not freeze solid in January."
FOOTER = "Let me know if you would like me to go into more detail on any of the steps listed above."


def user(*texts, rubric=("",), kinds=("fact",)):
    """Each question's evidence is the first text."""
    messages = [
        {"id": f"m{n}", "role": "user", "content": text, "created_at": "2024-03-01T09:00:00Z"}
        for n, text in enumerate(texts)
    ]
    asked = [{"kind": k, "question": "?", "evidence": ["m0"], "rubric": rubric} for k in kinds]
    return {"name": "ada", "sessions": {"s": messages}, "questions": asked}


@pytest.mark.parametrize(
    ("texts", "block", "is_shown"),
    [
        ([SHED], f"<memory>\n- 1 March, user: {SHED}\n</memory>", True),
        ([SHED], SHED.upper().replace(" ", "\n  > ").replace(",", ""), True),
        ([f"{POND} {SHED} {FOOTER}"], f"… {SHED} …", True),
        (["ab" * 100], "ab" * 30, True),
        (["ab" * 100], "ab" * 29 + "a", False),
        ([SHED], POND, False),
        (["I keep bees."], "user: I keep bees", True),
        (["I keep bees."], "user: I keep", False),
        ([f"{SHED} {FOOTER}", f"{POND} {FOOTER}"], f"{POND} {FOOTER}", False),
        ([SHED, SHED], SHED[:80], True),
    ],
)
def test_a_message_is_shown_by_sixty_letters_of_its_own_in_any_layout(texts, block, is_shown):
    [chat] = read_chats([user(*texts)])
    assert chat.evidence.shown(chat.questions[0], block) == {"m0": is_shown}


def test_literal_answers_are_the_short_ones_that_the_evidence_states():
    counted = ["should state: 4,700 words", "should state: March 29"]
    ignored = ["should state: 29", "should state: April 2", "should mention: words"]
    rubric = [*counted, *ignored, f"should state: {SHED}"]
    [chat] = read_chats([user(f"I wrote 4700 words by March 29. {SHED}", rubric=rubric)])
    block = "March 28: I wrote 4700\nwords"
    assert chat.evidence.literal_answers(chat.questions[0], block) == [True, False]


def test_a_gain_that_rests_on_one_user_vanishes_when_they_are_left_out():
    signal = next(iter(SIGNALS))

    def score(ranking):
        lucky = 80 if ranking == Ranking() else 20
        return {"Evidence": {"ada": [lucky], "bo": [50], "cy": [50]}}

    assert gains([signal], score).endswith(f"| `{signal}` | +20.0 | 0 +30.0 +30.0 | 1, 0 |")


@pytest.mark.parametrize("signal", SIGNALS)
def test_turning_a_signal_off_changes_the_ranking(signal):
    assert Ranking(**SIGNALS[signal]) != Ranking()


def test_a_sample_takes_each_kind_of_question_in_turn():
    chats = read_chats([user(SHED, kinds="aaabbc")] * 2)
    [chat] = sample(chats, users=1, questions=4)
    assert [question.kind for question in chat.questions] == list("abca")


def test_files_are_told_apart_by_what_they_hold(tmp_path):
    talk = {"sample_id": "one", "conversation": {}, "observation": {}, "qa": []}
    (tmp_path / "a").write_bytes(gzip.compress(json.dumps([user(SHED)]).encode()))
    (tmp_path / "b").write_text(json.dumps([talk]))
    data = read_data([tmp_path / "a", tmp_path / "b"])
    assert (data[CHATS][0].name, data[LOCOMO][0].name) == ("ada", "one")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{}", "must be a list"),
        (gzip.compress(b"[]")[:12], "ended before"),
        (json.dumps([user()]).encode(), "the evidence m0 names no message"),
    ],
    ids=["no list", "cut short", "unknown evidence"],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(click.UsageError, match=cause):
        read_data([tmp_path / "data"])
