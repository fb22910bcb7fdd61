"""What a query is after, and which part of a passage answers it."""

import pytest

from twotier.text.excerpts import excerpt, sentences
from twotier.text.intents import is_pleasantry, read_intent


@pytest.mark.parametrize(
    "text",
    [
        "Thanks a lot!",
        "ok cool",
        "Cheers, it works!",
        "Good morning :)",
        "see you later",
        "ありがとう",
        "Спасибо",
    ],
)
def test_a_pleasantry(text):
    assert is_pleasantry(text)


@pytest.mark.parametrize(
    "text", ["", "yes", "which one?", "is it good?", "Thanks, and my flight", "hi Jo"]
)
def test_no_pleasantry(text):
    assert not is_pleasantry(text)


@pytest.mark.parametrize(
    ("query", "intents"),
    [
        ("Remind me what we covered in our last conversation", {"last_session"}),
        ("Worüber haben wir letztes Mal gesprochen?", {"last_session"}),
        ("When was the last time I went swimming?", set()),
        ("Give me a recap of my job search", {"overview"}),
        ("Summarise this article: my cat is ill", set()),
        ("Which hotel did you recommend?", {"assistant"}),
        ("Can you recommend a film?", set()),
        ("and the other one?", {"points_back"}),
        ("So what did you propose?", {"assistant", "points_back"}),
        ("Can we carry on from where we stopped?", {"last_session"}),
    ],
)
def test_what_a_query_is_after(query, intents):
    assert {name for name, value in vars(read_intent(query)).items() if value is True} - {
        "has_subject",
        "looks_back",
    } == intents


@pytest.mark.parametrize("text", ["One. Two!\n\n3. Three", "a```x. y\n```b```open", "好。好", "\n"])
def test_sentences_lose_nothing(text):
    assert "".join(sentences(text)) == text


def test_an_excerpt_keeps_the_list_that_its_best_sentence_opens():
    options = "Your options:\n1. Walk there. It is near.\n2. Take a bus.\n3. Stay in."
    text = "Rain is due. " * 20 + options + "\n" + "Mind the gap. " * 20

    assert excerpt(text, {"option": 1}, 60, 100) == f"Rain is due. {options}"


def test_an_excerpt_never_holds_a_part_of_fenced_code():
    text = "Intro. ```\n" + "needle = 1\n" * 50 + "```"

    assert excerpt(text, {"needl": 1}, 20, 50) == ""
    assert excerpt(text, {"intro": 1}, 20, 50) == "Intro."


def test_a_sentence_that_is_too_long_is_cut_around_the_word():
    assert "needle" in excerpt("hay " * 150 + "needle " + "hay " * 150, {"needl": 1}, 20, 40)
