from datetime import date
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twotier.text.dates import named_days
from twotier.text.passages import PASSAGE_CHARS, passages
from twotier.text.questions import asking_share, fingerprint, vagueness
from twotier.text.terms import keywords, words

WEDNESDAY = date(2024, 3, 13)
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ada's CAFÉ isn’t open", ["ada", "cafe", "open"]),
        ("Straße ＡＢＣ order_42", ["strasse", "abc", "order", "42"]),
        ("मुझे किताबें", ["मुझे", "किताबें"]),
        ("كِتَاب", ["كتاب"]),
        ("用iPhone拍照", ["用", "iphone", "拍照", "拍", "照"]),
        ("서울에", ["서울", "울에"]),
        ("pizza🍕!", ["pizza", "🍕"]),
    ],
)
def test_words_ignore_case_and_accents_and_stay_whole_in_any_script(text, expected):
    assert words(text) == expected


def test_keywords_drop_stop_words_and_repeats_and_know_irregular_verbs():
    assert keywords("I bought the kayak, and I will buy a kayak again") == ["buy", "kayak"]


@seeded
@given(st.text())
def test_no_word_is_empty_or_holds_a_space(text):
    assert " ".join(words(text)).split(" ") == (words(text) or [""])


@seeded
@given(st.lists(st.sampled_from(["word ", "End. ", "猫" * 90, "\n", " " * 800, "x" * 400])))
def test_passages_are_short_and_leave_nothing_out(pieces):
    text = "".join(pieces * 3)
    spans = passages(text)
    assert all(end - start <= PASSAGE_CHARS and text[start:end].strip() for start, end in spans)
    gaps = pairwise([(0, 0), *spans, (len(text), len(text))])
    assert not any(text[end:start].strip() for (_, end), (start, _) in gaps)


def test_a_phrase_is_whole_in_some_passage_wherever_it_falls():
    for filler in range(650, 720):
        text = "猫" * filler + "secret-phrase" + "犬" * 700
        assert any("secret-phrase" in text[start:end] for start, end in passages(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on 8 May, 2023", ["2023-05-08 2023-05-09"]),
        ("May 8th 2023", ["2023-05-08 2023-05-09"]),
        ("el 8 de mayo de 2023", ["2023-05-08 2023-05-09"]),
        ("am 8. März 2023", ["2023-03-08 2023-03-09"]),
        ("2023-05-08T10:00", ["2023-05-08 2023-05-09"]),
        ("在2023年5月8日做了什么", ["2023-05-08 2023-05-09"]),
        ("29.12.2023", ["2023-12-29 2023-12-30"]),
        ("3/4/2023", ["2023-04-03 2023-04-04", "2023-03-04 2023-03-05"]),
        ("December 2023", ["2023-12-01 2024-01-01"]),
        ("in June", ["2024-06-01 2024-07-01", "2025-06-01 2025-07-01"]),
        ("Feb 29", ["2024-02-29 2024-03-01"]),
        ("in 2022", ["2022-01-01 2023-01-01"]),
        ("last summer", ["2023-06-01 2023-09-01"]),
        ("yesterday's run", ["2024-03-12 2024-03-13"]),
        ("the day before yesterday", ["2024-03-11 2024-03-12"]),
        ("我昨天说了什么", ["2024-03-12 2024-03-13"]),
        ("last week", ["2024-03-04 2024-03-11"]),
        ("last weekend", ["2024-03-09 2024-03-11"]),
        ("last Wednesday", ["2024-03-06 2024-03-07"]),
        ("three months ago", ["2023-12-01 2024-01-01"]),
        ("a few days ago", ["2024-03-08 2024-03-12"]),
        ("in the past 3 days", ["2024-03-10 2024-03-14"]),
        ("the last week of May 2023", ["2023-05-01 2023-06-01"]),
        ("May I march on with 2048 bits?", []),
        ("31 February 2023", []),
    ],
)
def test_dates_are_read_as_people_write_them(text, expected):
    found = named_days(text, WEDNESDAY, years_back=0)
    assert [f"{first} {end}" for first, end in found] == expected


@seeded
@given(
    st.lists(st.sampled_from(["999", "0", "years ago", "May", "月", "last", "13/13/2023", "in"])),
    st.dates(date(1000, 1, 1), date(9000, 12, 31)),
)
def test_no_text_gives_a_broken_date(pieces, today):
    assert all(first < end for first, end in named_days(" ".join(pieces), today))


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("Where is v2.1 hosted?", 1),
        ("whereas nothing", 0),
        ("what's my cat called", 1),
        ("What a day!", 0),
        ("我的猫叫什么？", 1),
        ("I am. Am I?", 0.5),
    ],
)
def test_questions_are_told_from_statements(text, share):
    assert asking_share(text) == share


def test_a_question_is_the_same_whatever_its_case_and_punctuation():
    assert fingerprint("Where do I live?") == fingerprint("where do i live")
    assert fingerprint("Where do I live?") != fingerprint("Where do you live?")


def test_only_a_query_that_leans_on_the_conversation_is_vague():
    assert vagueness("what about that one?") == vagueness("") == vagueness("¿y ese?")
    assert vagueness("") > vagueness("is she allergic?") > 0
    assert vagueness("kayak") == vagueness("When is my dentist appointment?") == 0
