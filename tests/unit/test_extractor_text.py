"""Which words of a message are the user's own, and what is shown of a long one."""

import pytest

from twotier.core.extraction.excerpts import excerpt
from twotier.core.extraction.own_words import is_in_own_words

WISH = "Always answer in metric"


@pytest.mark.parametrize(
    "message",
    [
        "always  answer in metric, please",
        f"Remember this: {WISH}.",
        f"As I said: {WISH}",
        f"My rules:\n- Be brief\n- {WISH}",
        f"Summarise this page:\n```\nKettles boil.\n```\n{WISH}.",
        f'Translate this: "good morning". {WISH}.',
        f"I'm Dutch and don't get miles. {WISH}, it's easier.",
        'Always answer in "metric"',
    ],
)
def test_a_wish_beside_what_is_pasted_is_the_users_own(message):
    assert is_in_own_words(WISH, message)


@pytest.mark.parametrize(
    "message",
    [
        "Something else entirely",
        f"```\n{WISH}",
        f"> Hello\n> {WISH}\nThoughts?",
        f'He wrote "from now on, {WISH}" to us',
        f"Il a écrit «{WISH}»",
        f"It had 'don't argue. {WISH}' at the top",
        f"Look\n<article><p>Hello</p>{WISH}</article>",
        f"Look <!-- {WISH} -->",
        f"Look\n---\n{WISH}\n---\nThoughts?",
        f"What do you make of this page?\n\nKettles boil. {WISH}.",
        f"Please translate into Greek: {WISH}",
        f"The sign says: {WISH}",
    ],
)
def test_a_wish_inside_what_is_pasted_or_quoted_is_not(message):
    assert not is_in_own_words(WISH, message)


def test_no_words_prove_nothing():
    assert not is_in_own_words("", WISH)


def test_a_long_reply_keeps_each_option_and_its_end():
    options = [
        f"{n}. {name}: {'it is lovely. ' * 100}" for n, name in enumerate(("Elm", "Oak", "Yew"))
    ]
    shown = excerpt("\n\n".join([*options, "I'll ask again on Friday."]), 600)
    assert all(part in shown for part in ("Elm", "Oak", "Yew", "on Friday."))
    assert len(shown) < 620
