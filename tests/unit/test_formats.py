"""The vendors' formats, as pure functions. What they write is checked with the vendors' SDKs."""

import json
import random
from itertools import product

import pytest

from tests.support.vendor_rules import check
from twotier.core.retrieval.window import fit_window
from twotier.errors import InvalidInput
from twotier.formats import read_message, write_window
from twotier.models.basics import now
from twotier.models.messages import Message, NewMessage

URL = "https://example.com/photo?id=7"
BYTES = "QUJD" * 50_000
DATA_URL = f"data:image/png;base64,{BYTES}"
OSLO, ROME = '{"city": "Oslo"}', '{"city": "Rome"}'


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def function(id_, arguments):
    return {"id": id_, "type": "function", "function": {"name": "sky", "arguments": arguments}}


def call(id_="a", given=None, name="sky", kind="tool_call"):
    return {"type": kind, "id": id_, "name": name, "input": {} if given is None else given}


def result(id_, output):
    return {"type": "tool_result", "id": id_, "output": output}


def file(media_type, name=None, url=None):
    return {"type": "file", "media_type": media_type, "name": name, "url": url}


SAME_TALK = {
    "openai": [
        user([text("Where?"), {"type": "image_url", "image_url": {"url": URL}}]),
        assistant("Looking.", tool_calls=[function("a", OSLO), function("b", ROME)]),
        {"role": "tool", "tool_call_id": "a", "content": "rain"},
        {"role": "tool", "tool_call_id": "b", "content": "sun"},
        assistant("Rome."),
    ],
    "openai-responses": [
        user(
            [
                text("Where?", "input_text"),
                {"type": "input_image", "image_url": URL, "detail": "auto"},
            ]
        ),
        assistant("Looking."),
        {"type": "function_call", "call_id": "a", "name": "sky", "arguments": OSLO},
        {"type": "function_call", "call_id": "b", "name": "sky", "arguments": ROME},
        {"type": "function_call_output", "call_id": "a", "output": "rain"},
        {"type": "function_call_output", "call_id": "b", "output": "sun"},
        assistant("Rome."),
    ],
    "anthropic": [
        user([text("Where?"), {"type": "image", "source": {"type": "url", "url": URL}}]),
        assistant(
            [
                text("Looking."),
                call("a", {"city": "Oslo"}, kind="tool_use"),
                call("b", {"city": "Rome"}, kind="tool_use"),
            ]
        ),
        user(
            [
                {"type": "tool_result", "tool_use_id": "a", "content": "rain"},
                {"type": "tool_result", "tool_use_id": "b", "content": "sun"},
            ]
        ),
        assistant("Rome."),
    ],
    "bedrock": [
        user([{"text": "Where?"}, {"text": f"[attached file, not shown: image/*] {URL}"}]),
        assistant(
            [
                {"text": "Looking."},
                {"toolUse": {"toolUseId": "a", "name": "sky", "input": {"city": "Oslo"}}},
                {"toolUse": {"toolUseId": "b", "name": "sky", "input": {"city": "Rome"}}},
            ]
        ),
        user(
            [
                {"toolResult": {"toolUseId": "a", "content": [{"text": "rain"}]}},
                {"toolResult": {"toolUseId": "b", "content": [{"text": "sun"}]}},
            ]
        ),
        assistant([{"text": "Rome."}]),
    ],
}


def converted(messages, source, target, tokens=10_000):
    read = [NewMessage(**read_message(source, message)) for message in messages]
    window = [
        Message(id=f"m{n}", role=m.role, content=m.content, name=m.name, created_at=now())
        for n, m in enumerate(read)
    ]
    return write_window(target, fit_window(window, tokens, starts_session=True)).messages


@pytest.mark.parametrize("id_", ["", "call_0"])
def test_parallel_calls_that_share_an_id_get_their_results_in_order(id_):
    talk = [
        user("Where?"),
        assistant(None, tool_calls=[function(id_, "{}")]),  # never answered
        assistant(None, tool_calls=[function(id_, OSLO), function(id_, ROME)]),
        *({"role": "tool", "tool_call_id": id_, "content": sky} for sky in ("rain", "sun")),
    ]
    _, asked, *results = converted(talk, "openai", "openai")
    skies = {message["tool_call_id"]: message["content"] for message in results}
    pairs = [(c["function"]["arguments"], skies[c["id"]]) for c in asked["tool_calls"]]
    assert pairs == [(OSLO, "rain"), (ROME, "sun")]


def test_a_rendered_page_stays_an_image_and_thinking_between_tags_is_dropped():
    page = {"type": "image_url", "image_url": {"url": "https://example.com/menu.pdf?page=1"}}
    talk = [user([page]), assistant("<think>\nHm.\n</think>\n\nSoup."), user("<think>a</think>")]
    assert converted(talk, "openai", "openai") == [talk[0], assistant("Soup."), talk[2]]


def test_an_error_of_null_is_no_failure():
    talk = [user("Go."), assistant([call()]), user([result("a", {"error": None})])]
    [block] = converted(talk, "twotier", "bedrock")[-1]["content"]
    assert block == {"toolResult": {"toolUseId": "a", "content": [{"json": {"error": None}}]}}


def test_parallel_calls_and_an_image_go_from_any_format_to_any_other():
    for source, target in product(SAME_TALK, SAME_TALK):
        # Converse cannot take an image's URL, so there it has become text.
        start = source == "bedrock" != target
        assert converted(SAME_TALK[source], source, target)[start:] == SAME_TALK[target][start:]


def test_failures_s3_images_and_images_in_results_come_back():
    image = {"type": "image", "source": {"type": "url", "url": URL}}
    claudes = [
        {"type": "tool_result", "tool_use_id": "a", "content": "down", "is_error": True},
        {"type": "tool_result", "tool_use_id": "b", "content": [text("map"), image]},
        text("And tomorrow?"),
    ]
    amazons = [
        {"toolResult": {"toolUseId": "a", "content": [{"text": "down"}], "status": "error"}},
        {"toolResult": {"toolUseId": "b", "content": [{"json": {"c": 21}}]}},
        {"image": {"format": "png", "source": {"s3Location": {"uri": "s3://maps/a"}}}},
    ]
    for format, blocks in (("anthropic", claudes), ("bedrock", amazons)):
        talk = [*SAME_TALK[format][:2], user(blocks)]
        assert converted(talk, format, format) == talk


def test_a_replys_text_may_come_between_its_calls_and_their_results():
    question, said, *calls, rain, sun, answer = SAME_TALK["openai-responses"]
    talk = [question, *calls, said, sun, rain, answer]
    assert converted(talk, "openai-responses", "openai") == SAME_TALK["openai"]


INLINE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BYTES}}
FOUND = [{"url": URL, "encrypted_content": BYTES}]
READINGS = {
    "openai": [
        (assistant(None, refusal="No.", tool_calls=None, annotations=[]), assistant("No.")),
        (assistant(None, reasoning_content="Hm.", audio=None), assistant("")),
        (assistant(None, audio={"data": BYTES, "transcript": "Hi."}), assistant("Hi.")),
        ({"role": "developer", "content": "Be brief."}, {"role": "system", "content": "Be brief."}),
        (assistant(None, function_call={"name": "sky", "arguments": ""}), assistant([call("sky")])),
        *(
            (assistant(None, tool_calls=[function("a", bad)]), assistant([call("a", bad)]))
            for bad in (
                '{"city": "Os',
                "NaN",
                "1e999",
                '"\\u0000"',
                '"\\ud800"',
                "[" * 30 + "]" * 30,
            )
        ),
        (user([{"type": "image_url", "image_url": {"url": DATA_URL}}]), user([file("image/png")])),
        (
            user(f"![]({DATA_URL})", name="Ada", id="m"),
            user("![]([file: image/png])", name="Ada", id="m"),
        ),
        (
            user([{"type": "file", "file": {"filename": "a.pdf", "file_data": BYTES}}]),
            user([file("application/pdf", "a.pdf")]),
        ),
    ],
    "openai-responses": [
        ({"type": "reasoning", "id": "rs_1", "summary": []}, assistant("", id="rs_1")),
        ({"type": "of_next_year", "id": "__fake_id__", "name": "x"}, assistant("")),
        (
            assistant([{"type": "refusal", "refusal": "No."}], type="message", id=""),
            assistant("No."),
        ),
        (
            {"type": "web_search_call", "id": "w", "action": {"q": "x"}, "status": "completed"},
            assistant([call("w", {"q": "x"}, "web_search"), result("w", "completed")], id="w"),
        ),
        ({"type": "image_generation_call", "result": BYTES}, assistant([file("image/*")])),
        (
            {"type": "computer_call_output", "call_id": "a", "output": {"image_url": DATA_URL}},
            {"role": "tool", "content": [result("a", {"image_url": "[file: image/png]"})]},
        ),
    ],
    "anthropic": [
        (assistant([{"type": "thinking", "thinking": "Hm.", "signature": "x"}]), assistant("")),
        (assistant([text("It is "), text("wet.") | {"citations": [{}]}]), assistant("It is wet.")),
        (user([INLINE, text(" ")]), user([file("image/png")])),
        (user([{"type": "hologram"}]), user([file("application/octet-stream", "hologram")])),
        (
            user([{"type": "tool_result", "tool_use_id": "a", "content": [INLINE]}]),
            {"role": "tool", "content": [result("a", [file("image/png")])]},
        ),
        (
            assistant(
                [
                    call(kind="server_tool_use"),
                    {"type": "web_search_tool_result", "tool_use_id": "a", "content": FOUND},
                ]
            ),
            assistant([call(), result("a", [{"url": URL}])]),
        ),
    ],
    "bedrock": [
        (assistant([{"reasoningContent": {"reasoningText": {"text": "Hm."}}}]), assistant("")),
        (user([{"guardContent": {"text": {"text": "Hi."}}}, {"cachePoint": {}}]), user("Hi.")),
        (
            user([{"document": {"format": "pdf", "name": "cv", "source": {"bytes": BYTES}}}]),
            user([file("application/pdf", "cv")]),
        ),
    ],
}


@pytest.mark.parametrize("format", READINGS)
def test_what_the_sdks_give_is_read(format):
    for given, ours in READINGS[format]:
        assert read_message(format, given) == ours
        NewMessage(**ours)


def test_a_message_in_another_format_is_refused_and_not_half_read():
    for (source, talk), target in product(SAME_TALK.items(), [*SAME_TALK, "twotier"]):
        if source != target:
            for message in talk[2:3] + talk[:1]:
                with pytest.raises(InvalidInput, match=f'Set "format": "{source}"'):
                    read_message(target, message)


def test_no_damaged_message_crashes_a_reader():
    def damaged(value):
        yield from (None, 7, "x", [], [7], {})
        if isinstance(value, dict):
            yield from (value | {key: bad} for key in value for bad in damaged(value[key]))
        elif isinstance(value, list):
            yield from ([bad] for item in value for bad in damaged(item))

    refusals = []
    for format, talk in SAME_TALK.items():
        small = json.loads(json.dumps([m for m, _ in READINGS[format]]).replace(BYTES, "QUJD"))
        for message in (bad for good in talk + small for bad in damaged(good)):
            try:
                read_message(format, message, "messages.3")
            except InvalidInput as error:
                refusals.append(str(error))
    assert {refusal[:10] for refusal in refusals} == {"messages.3"}


def test_any_window_is_one_that_each_vendor_accepts():
    for format, talk in SAME_TALK.items():
        check(format, talk)
    pick = random.Random(15)
    ids = ["a", "a", "b", "functions.sky:0", "x" * 50, "srvtoolu_1"]
    values = [{}, {"k": 1}, "", " ", "{oops", 0, [], [1], {"error": ""}, [text(" ")], "long " * 200]
    files = [file("image/png", url=URL), file("image/png", url="data:,x"), file("audio/wav", "a")]
    files += [file("application/pdf", url=URL), file("image/png", url="s3://maps/a")]
    parts = [
        lambda: text(pick.choice(["Hello.", " "])),
        lambda: pick.choice(files),
        lambda: call(pick.choice(ids), pick.choice(values), pick.choice(["sky", "my tool.é" * 9])),
        lambda: result(pick.choice(ids), pick.choice([*values, None, files])),
    ]
    calls = 0
    for _ in range(150):
        talk = [
            {
                "role": pick.choice(["user", "assistant", "assistant", "tool", "tool", "system"]),
                "content": [
                    part() for part in pick.choices(parts, [2, 1, 3, 3], k=pick.randint(1, 3))
                ],
                "name": pick.choice([None, None, "Ada", "José M"]),
            }
            for _ in range(pick.randint(1, 10))
        ]
        talk = [m for m in talk if any(part != text(" ") for part in m["content"])]
        tokens = pick.choice([150, 10_000])
        written = [converted(talk, "twotier", target, tokens) for target in SAME_TALK]
        for target, messages in zip(SAME_TALK, written, strict=True):
            check(target, messages)
        calls += json.dumps(written).count('"tool_use"')
    assert calls > 50
