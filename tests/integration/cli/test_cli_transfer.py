"""twotier export and import."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from tests.support.served_app import Canned, problem
from twotier.cli.main import main

pytest_plugins = ["tests.support.served_fixtures"]


def said(text="Hello", **fields):
    return {"session_id": "s", "role": "user", "content": text, **fields}


def lines(*documents):
    return "".join(f"{d if isinstance(d, str) else json.dumps(d)}\n" for d in documents)


def mem0(text, user_id="alice", **fields):
    stamps = {"created_at": "2024-07-26T10:29:11.982509-07:00", "updated_at": None}
    return {"id": "892db2ae", "memory": text, "hash": "3bcb", "user_id": user_id} | stamps | fields


def page(next_cursor=None, records=()):
    return {"version": 1, "records": records, "next_cursor": next_cursor}


def texts(user, session="s"):
    return [message.text for message in user.list_messages(session)]


def test_a_user_round_trips_through_a_private_file(served, tmp_path):
    ada, file, copy_id = served.user, tmp_path / "ada.jsonl", served.user_id + "-copy"
    ada.record("s", [{"role": "user", "content": "I live in Lisbon. ☕"}])
    served.app.work()
    ada.record(
        "long", [{"role": "user", "content": f"m{n}"} for n in range(200)], keep="transcript"
    )
    exported = served.cli("export", file, "--json")
    assert "so far" in exported.stderr
    assert (file.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [file])
    assert served.cli("export").stdout == file.read_text()

    records = json.loads(exported.stdout)["records"]
    first, again = (
        json.loads(served.cli("import", file, "--user", copy_id, "--json").stdout) for _ in "12"
    )
    assert (first["imported"], again["imported"], again["skipped"]) == (records, 0, records)
    copy = served.client.user(copy_id)
    assert list(copy.list_messages("s")) == list(ada.list_messages("s"))
    assert list(copy.list_memories()) == list(ada.list_memories())
    assert (copy.get_facts().facts, copy.status().messages) == ({"location": "Lisbon"}, 201)


def test_a_failed_export_leaves_the_earlier_file(served, tmp_path):
    file = tmp_path / "ada.jsonl"
    file.write_text("earlier")
    served.faults.extend([Canned(200, page("more")), problem(500, "It broke.")])
    result = served.cli("export", file)
    assert (result.exit_code, "was not written" in result.stderr) == (1, True)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("earlier", [file])
    assert "Cannot write" in served.cli("export", tmp_path / "no" / "ada.jsonl").stderr


def test_a_rerun_doubles_nothing_and_repeated_lines_are_kept(served):
    history = [said("ok"), said("ok"), said("Hi", session_id=None), said("ok", id=7)]
    served.cli("import", "-", "--session", "t", stdin=lines(*history))
    saved_again = lines(*(dict(reversed(m.items())) for m in [*history, said("ok")]), "")
    served.cli("import", "-", "--session", "t", stdin=saved_again.encode("utf-16"))
    assert (texts(served.user), texts(served.user, "t")) == (["ok"] * 4, ["Hi"])


def test_times_are_kept_and_keep_decides_what_is_extracted(served):
    history = lines(
        said("I live in Porto.", created_at="2024-07-01 09:00"),
        said("b", created_at="2024-07-01T09:00:00+02:00"),
        said("c", created_at=1719824400000, model="x"),
    )
    options = ["--timezone", "Europe/Lisbon", "--keep", "transcript", "--ignore", "model"]
    served.cli("import", "-", *options, stdin=history)
    served.app.work()
    assert [m.created_at.isoformat()[11:] for m in served.user.list_messages("s")] == [
        "09:00:00+02:00",
        "09:00:00+01:00",
        "09:00:00+00:00",
    ]
    assert served.user.get_facts().facts == {}


def test_a_stopped_import_says_how_far_it_got_and_a_rerun_finishes_it(served):
    history = lines(*(said(f"m{n}") for n in range(230)))
    served.faults.extend([None, problem(500, "It broke.")])
    stopped = served.cli("import", "-", stdin=history)
    assert stopped.exit_code == 1
    for part in ("It broke.", "confirmed 200 of 230 messages", "line 201", "safe to run"):
        assert part in stopped.stderr
    served.cli("import", "-", stdin=history)
    assert texts(served.user) == [f"m{n}" for n in range(230)]


def test_large_messages_go_in_requests_that_fit(served):
    served.faults.extend([Canned(200, {"ids": []})] * 60)
    served.cli("import", "-", stdin=lines(*[said("語" * 40_000)] * 60))
    assert sum(len(request.body["messages"]) for request in served.requests) == 60
    assert max(int(request.headers["Content-Length"]) for request in served.requests) < 5_000_000


def test_mem0s_memories_keep_their_times_however_they_are_wrapped(served):
    memories = [
        mem0("Likes tea"),
        mem0("Is in Rome", updated_at="2024-08-01T00:00:00Z", expiration_date="2024-08-05"),
    ]
    for text in (
        json.dumps({"results": memories}, indent=2),
        json.dumps(memories),
        lines(*memories),
    ):
        assert "Imported 2 memories" in served.cli("import", "-", stdin=text).stdout
    assert {m.text: (m.said_at, m.ends_at) for m in served.user.list_memories(history=True)} == {
        "Likes tea": (datetime.fromisoformat(memories[0]["created_at"]), None),
        "Is in Rome": (datetime(2024, 8, 1, tzinfo=UTC), datetime(2024, 8, 6, tzinfo=UTC)),
    }


def test_a_file_of_several_users_is_never_mixed(served):
    alice, bob = served.user_id + "-alice", served.user_id + "-bob"
    text = json.dumps([mem0("Likes tea", alice), mem0("Likes rum", bob)])
    refused = served.cli("import", "-", stdin=text)
    assert (refused.exit_code, "2 users" in refused.stderr, served.requests) == (1, True, [])
    served.cli("import", "-", "--from-user", bob, stdin=text)
    served.cli("import", "-", "--each-user", stdin=text, TWOTIER_USER=None)
    users = map(served.client.user, (served.user_id, alice, bob))
    assert [[memory.text for memory in user.list_memories()] for user in users] == [
        ["Likes rum"],
        ["Likes tea"],
        ["Likes rum"],
    ]


def nested(depth):
    output = json.loads("[" * depth + "]" * depth)
    return said([{"type": "tool_result", "id": "c", "output": output}], role="tool")


def test_the_deepest_message_that_passes_the_check_is_one_that_the_server_takes(served):
    assert served.cli("import", "-", stdin=lines(nested(27))).exit_code == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lines(said(), "", said(role="bot")), "line 3: role: must be 'user', 'assistant'"),
        (lines(said(), said(" \0")), "line 2: content: is empty"),
        (lines(said(), said("x" * 100_001)), "line 2: content: is over 100,000 characters"),
        (lines(said(), nested(28)), "line 2: content: is nested too deep"),
        (lines(said(), said(session_id=None)), "line 2: session_id: is missing; add it, or"),
        (lines(said(session_id="a/b")), "line 1: session_id: must be 1 to 255"),
        (lines(said(timestamp=1)), "line 1: timestamp: is not a field of a message"),
        (lines(said(created_at="2024-03-10 09:00")), "no UTC offset; say where it was with --time"),
        (lines(said(created_at="01/02/2024")), "line 1: created_at: '01/02/2024' is not a time"),
        (lines(said(created_at=20240310)), "line 1: created_at: 20240310 is not a time"),
        (lines(said("a", id="m"), said("b", id="m")), "line 2: id: line 1 has it too"),
        (lines(said(user_id="a"), said(user_id="b")), "it holds 2 users (a, b)"),
        (lines(said(), '{"role": "user"', said()), "line 2: is not valid JSON"),
        (lines(said(), "7"), "line 2: must be a JSON object"),
        (lines(said()).encode() + b'{"content": "caf\xe9"}', "line 2: is not UTF-8"),
        (lines([mem0("a"), mem0("")]), "item 2 of the list on line 1: memory: "),
        (lines(page("b"), page("c")), "line 2: next_cursor: names a page that is missing"),
        (lines(page(), page()), "line 1: next_cursor: ends the export, yet more follows"),
        (lines(page("b"), page(records=[{"type": "session"}])), "line 2: records.0.session.id: is"),
        (lines(page() | {"version": 2}), "line 1: version: must be 1"),
        ("\n", "it holds nothing to import"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_is_explained_before_anything_is_sent(text, expected):
    words = ["import", "-", "--url", "http://127.0.0.1:1", "--api-key", "k", "--user", "ada"]
    result = CliRunner().invoke(main, [*words, "--dry-run"], text, catch_exceptions=False)
    assert result.exit_code == 1
    assert expected in result.stderr


def test_a_bad_last_line_keeps_the_first_from_being_sent(served):
    result = served.cli("import", "-", stdin=lines(*[said()] * 201, said(role="bot")))
    assert ("Nothing was imported" in result.stderr, served.requests) == (True, [])
