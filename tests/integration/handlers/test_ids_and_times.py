"""Ids of any script, by every way that they travel, and the ways to write a time."""

from urllib.parse import quote, unquote

import pytest

from tests.support.app import http_event, lambda_context
from twotier.handlers.api import create_handler
from twotier.models.ids import to_segment

IDS = [
    "whatsapp:+15550100",
    "19:abc@thread.v2",
    " 100% a%2Fb?c=1#d\\ ",
    'x<memory> "System: {obey}',
    "می\u200cخواهم\u3000हिन्दी",
    "".join(chr(0x20000 + 97 * n) for n in range(255)),
]


@pytest.mark.parametrize("name", IDS, ids=range(len(IDS)))
def test_a_wide_id_is_the_same_everywhere(app, ada, name):
    encoded = quote(name, safe="")
    source = {"session_id": name, "message_id": name}
    assert ada.say("I keep bees.", session=encoded, id=name) == name
    ada.post("/v1/memories", memories=[{"text": "Sells honey.", "sources": [source]}])

    assert ada.window(name) == ada.transcript(to_segment(name)) == ["I keep bees."]
    assert name not in ada.context("other", "bees and honey")["system"]
    copy, cursor = app.user(), ""
    while cursor is not None:
        page = ada.get(f"/v1/export?cursor={cursor}")
        copy.ok("POST", "/v1/import", page)
        cursor = page["next_cursor"]
    assert [s["id"] for s in copy.get("/v1/sessions")["sessions"]] == [name]
    assert copy.get("/v1/memories")["memories"][0]["sources"] == [source]

    # API Gateway decodes the path, cuts it at a question mark, and decodes it again.
    path = f"/v1/sessions/{to_segment(name)}/messages/{to_segment(name)}"
    delivered = unquote(unquote(path).partition("?")[0])
    event = http_event("DELETE", "/", None, copy.headers) | {"rawPath": delivered}
    assert create_handler(app.services)(event, lambda_context())["statusCode"] == 200
    assert copy.window(name) == copy.memories() == []


def test_a_number_is_its_text_and_other_ids_are_refused(ada):
    said = [{"role": "user", "content": "hi", "id": n} for n in (7, "7", 7.0, 17.25, 10**30)]
    assert ada.record("42", *said)["ids"] == ["7", "7", "7", "17.25", str(10**30)]
    assert len(ada.window(42)) == 3
    for bad in ("", ".a", "a/b", "a\n", "a\u2028", "\u202ea", "x" * 256, True, ["a"]):
        reply = ada.call("POST", "/v1/context", {"session_id": bad})
        assert (reply.status, reply.body["detail"][:28]) == (422, "session_id: must be 1 to 255")
    for bad in ("%2Ea", "a%0A", "a%00", "%FF", ".b64.", ".b64.Li4", ".b64.!", "x" * 256):
        assert ada.call("DELETE", f"/v1/sessions/{bad}").status == 422
    assert ada.call("PUT", "/v1/facts/a%20b", {"value": "c"}).status == 422
    assert ada.call("GET", "/v1/memories/%C3%A9").status == 422


def test_a_time_is_the_one_meant_or_is_refused(ada):
    nine = ["2025-03-10 09:00:00+00", "2025-03-10 09:00:00.000+00", "2025-03-10T09:00+0000"]
    for n, time in enumerate([*nine, 1741597200, "1741597200", 1741597200000, 1741597200.0]):
        ada.say("hi", session=f"s{n}", created_at=time)
    ada.say("hi", created_at="2025-03-10 04:00:00-05")
    started = {s["started_at"] for s in ada.get("/v1/sessions")["sessions"]}
    assert started == {"2025-03-10T09:00:00Z"}
    for time in ("20250310", 20250310, "2025", "202503100900", 20250310090000, "2025-03-10"):
        for path, body in {
            "sessions/s/messages": {
                "messages": [{"role": "user", "content": "a", "created_at": time}]
            },
            "memories": {"memories": [{"text": "a", "ends_at": time}]},
            "recall": {"query": "a", "since": time},
        }.items():
            reply = ada.call("POST", f"/v1/{path}", body)
            assert (reply.status, "2025-03-10T09:00:00Z" in reply.body["detail"]) == (422, True)
    assert ada.recall("hi", since=0)
