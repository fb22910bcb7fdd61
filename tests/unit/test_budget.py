"""A context fits its budget in any script, and keeps what matters most."""

from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twotier.core.retrieval.budget import Material, fit
from twotier.core.retrieval.window import exchanges, paired, tokens_of
from twotier.models.memories import Source
from twotier.models.messages import Message, ToolCall, ToolResult, parts_of
from twotier.models.recall import Found, SearchResult
from twotier.text.tokens import count_tokens

WHEN = datetime(2024, 3, 10, tzinfo=UTC)


def message(content, role="user"):
    return Message(id="m", role=role, content=content, created_at=WHEN)


def hit(text):
    source = Source(session_id="s", message_id="m")
    fields = {"id": text, "kind": "memory", "score": 1, "said_at": WHEN, "outdated": False}
    return Found(**fields, text=text, sources=[source])


def material(facts=None, messages=(), summary=None, hits=(), pinned=()):
    found = SearchResult(hits=list(hits), standing=[("pinned", hit) for hit in pinned])
    return Material(
        date(2024, 3, 10), facts or {}, messages=list(messages), summary=summary, found=found
    )


units = st.sampled_from(["word ", "漢字", "слово ", "😀", "a1B2", "<\n>", '"\\', "    ", "ที่"])
texts = st.builds(lambda unit, times: f"x{unit * times}", units, st.integers(0, 300))
tool_ids = st.sampled_from("abc")
parts = st.one_of(
    st.builds(lambda id, text: ToolCall(id=id, name="f", input={"q": text}), tool_ids, texts),
    st.builds(ToolResult, id=tool_ids, output=texts),
)
contents = texts | st.lists(parts, min_size=1, max_size=3)
messages = st.lists(
    st.builds(message, contents, st.sampled_from(["user", "assistant"])), max_size=8
)
materials = st.builds(
    material,
    st.dictionaries(st.sampled_from("abcde"), texts),
    messages,
    st.none() | texts,
    st.lists(st.builds(hit, texts), max_size=5),
    st.lists(st.builds(hit, texts), max_size=2),
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(materials, st.integers(1, 3000))
def test_anything_fits_and_no_tool_result_is_orphaned(given_material, max_tokens):
    fitted = fit(given_material, max_tokens)

    parts = fitted.system_parts
    text = max(count_tokens(fitted.system), count_tokens(parts.stable + parts.per_turn))
    assert text + tokens_of(fitted.messages) <= fitted.tokens <= max_tokens
    called = set()
    for part in (part for m in fitted.messages for part in parts_of(m.content)):
        if isinstance(part, ToolCall):
            called.add(part.id)
        elif isinstance(part, ToolResult):
            assert part.id in called


def test_as_the_budget_shrinks_the_latest_message_and_the_facts_go_last():
    window = [message(f"older message number {n} " * 8) for n in range(10)] + [message("latest")]
    everything = material({"diet": "vegan"}, window, "earlier " * 30, [hit("recalled " * 10)])

    def kept(max_tokens):
        fitted = fit(everything, max_tokens)
        return len(fitted.messages), bool(fitted.facts), bool(fitted.recalled), bool(fitted.summary)

    assert kept(2000) == (11, True, True, True)
    assert kept(400)[1:] == (True, True, True)
    assert kept(400)[0] < 11
    assert kept(90)[1:] == (True, False, False)
    assert kept(10) == (1, False, False, False)


def test_a_call_that_was_never_answered_is_dropped_unless_it_is_the_last_thing_said():
    call = message([ToolCall(id="c", name="f", input={})], "assistant")
    assert paired([call, message("never mind")]) == [message("never mind")]
    assert paired([message("go"), call]) == [message("go"), call]


@pytest.mark.parametrize(
    ("text", "at_least"),
    [
        ("漢字" * 50, 100),
        ("😀" * 50, 100),
        ("слово" * 20, 50),
        ("aZ3kQ9xP" * 10, 40),
        ("9" * 90, 30),
    ],
    ids=["han", "emoji", "cyrillic", "base64", "digits"],
)
def test_dense_text_is_not_counted_as_four_characters_a_token(text, at_least):
    assert count_tokens(text) >= at_least


def test_a_call_stays_with_a_plain_text_result_and_across_a_system_message():
    call = message([ToolCall(id="c", name="f", input={})], "assistant")
    result, note = message([ToolResult(id="c", output=1)], "tool"), message("Be brief.", "system")
    for answered in ([call, message("42", "tool")], [call, note, result]):
        window = [*answered, message("thanks")]
        assert paired(window) == window
        assert exchanges(window) == [answered, window[-1:]]
