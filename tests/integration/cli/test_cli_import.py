"""twotier import, of what other products and spreadsheets write."""

import json
import re
from datetime import UTC, datetime

import pytest

from tests.support.exports import MARCH, chatgpt, claude, claude_message, gpt_message, zipped
from twotier.models.messages import Message

pytest_plugins = ["tests.support.served_fixtures"]

NINE = datetime.fromtimestamp(MARCH, UTC)
CSV = "session_id,role,content,created_at\n"


def lines(*documents):
    return "".join(f"{json.dumps(document)}\n" for document in documents)


def load(served, data, *options, **variables):
    text = data if isinstance(data, str | bytes) else json.dumps(data)
    result = served.cli("import", "-", *options, stdin=text, **variables)
    assert result.exit_code == 0, result.stderr
    return result


def texts(user, session="s"):
    return [Message(**m.model_dump()).text for m in user.list_messages(session)]


def test_chatgpts_kept_branch_comes_in_once_and_a_later_export_adds_to_it(served):
    photo = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    attached = [{"name": "hive.png", "mime_type": "image/png"}]
    seen = [
        gpt_message("system", "", is_visually_hidden_from_conversation=True),
        gpt_message("user", kind="user_editable_context"),
        gpt_message("user", photo, "My hive \ude00", kind="multimodal_text", attachments=attached),
        gpt_message("assistant", kind="thoughts"),
        gpt_message("assistant", "search('hives')", recipient="web"),
        gpt_message("tool", "The user lives on Mars."),
        gpt_message(
            "assistant", 'In \ue200entity\ue202["city","Porto"]\ue201\ue200cite\ue202x\ue201.'
        )
        | {"create_time": None},
    ]
    chat = chatgpt("s", *seen)
    away = gpt_message("user", "Edited away") | {"create_time": MARCH + 9999}
    chat["mapping"]["away"] = {"parent": "s-1", "message": away}
    older = chatgpt("old", gpt_message("user", "x" * 100_001), start=MARCH - 86_400, title=None)
    files = {"a/conversations-000.json": [chat], "a/conversations-001.json": [older]}
    junk = {"__MACOSX/a/._conversations-000.json": b"\0\5", "a/user.json": {"id": "u"}}
    result = load(served, zipped(files | junk), "--agent", "tutor", "--metadata", "from=gpt")

    assert served.requests[0].path == "/v1/sessions/old/messages"
    assert texts(served.user) == ["My hive \ufffd\n[file: hive.png]", "In Porto."]
    assert list(map(len, texts(served.user, "old"))) == [100_000, 1]
    session = served.user.get_session("s")
    assert (session.title, session.agent, session.metadata) == ("Bees", "tutor", {"from": "gpt"})
    assert session.started_at == NINE.replace(minute=2)
    for notice in ("regenerated away", "Hidden", "Reasoning", "Tool calls", "attachments"):
        assert notice in result.stderr

    served.user.delete_session("old")
    continued = gpt_message("assistant", "In Porto, and more.")
    spoken = gpt_message("user", {"content_type": "audio_transcription", "text": "Thanks"})
    later = [chatgpt("s", *seen[:-1], continued, spoken), older | {"title": "Deleted"}]
    assert "In 1 session, a stored text differs" in load(served, later).stdout
    assert texts(served.user)[1:] == ["In Porto.", "Thanks"]
    left = [(s.title, s.messages) for s in served.user.list_sessions() if s.title or s.messages]
    assert left == [("Bees", 3)]


def test_claudes_newest_branch_comes_in_without_thinking_or_tools(served, tmp_path):
    unseen = [{"type": "thinking", "thinking": "Hmm"}, {"type": "tool_use", "name": "search"}]
    pasted = [{"file_name": "cv.txt", "file_type": "txt", "extracted_content": "Someone else's"}]
    chat = claude(
        "s",
        claude_message(0, "human", "", attachments=pasted, files=[{"file_name": "cv.txt"}]),
        claude_message(1, "assistant", *unseen, "Read it.", parent="m0"),
        claude_message(2, "human", "I have a cat.", parent="m1"),
        claude_message(3, "assistant", "A cat!", parent="m2"),
        claude_message(4, "human", "I have a dog.", parent="m1"),
    )
    flat = claude("flat", claude_message(1, "assistant", text="b"), claude_message(0, "human", "a"))
    (tmp_path / "conversations-000.zip").write_bytes(zipped({"conversations.json": [chat]}))
    (tmp_path / "conversations-001.json").write_text(json.dumps([flat, claude("e")]), "utf-16")
    (tmp_path / "users.json").write_text("[{}]")
    for paths in ([tmp_path], sorted(tmp_path.glob("conversations*"))):
        assert json.loads(served.cli("import", *paths, "--json").stdout)["format"] == "claude"
    assert texts(served.user) == ["[file: cv.txt]", "Read it.", "I have a dog."]
    assert texts(served.user, "flat") == ["a", "b"]
    session = served.user.get_session("s")
    assert (session.title, session.started_at) == ("Bees", NINE)


def test_conversations_take_each_vendors_messages_and_keep_their_sessions_as_they_grow(served):
    def chat(*said):
        return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)]

    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    tools = [
        {"role": "user", "content": [{"text": "Bedrock"}]},
        {"role": "assistant", "content": None, "tool_calls": [call], "weight": 0},
        {"role": "tool", "tool_call_id": "c", "content": "OpenAI"},
        {
            "role": "assistant",
            "content": [{"type": "thinking"}, {"type": "text", "text": "Claude"}],
        },
        {"type": "function_call_output", "call_id": "c", "output": "Responses"},
    ]
    named = {"id": "s", "title": "Tools", "timestamp": MARCH, "metadata": {"a": 1}, "model": "m"}
    first = load(served, lines(named | {"messages": tools}, {"messages": chat("Hi", "Yes?")}))
    assert "field model is left out" in first.stderr
    log = [{"id": "log", "messages": chat(*["ok"] * n)} for n in (1, 3)]
    load(served, lines({"messages": chat("Hi", "Yes?", "Bye")}, named | {"messages": tools}, *log))
    assert sorted(texts(served.user, s.id) for s in served.user.list_sessions()) == [
        ["Bedrock", "f({})", "OpenAI", "Claude", "Responses"],
        ["Hi", "Yes?", "Bye"],
        ["ok"] * 3,
    ]
    session = served.user.get_session("s")
    assert (session.title, session.started_at, session.metadata) == ("Tools", NINE, {"a": 1})


def test_a_csv_is_the_same_however_it_was_saved_and_whichever_way_it_runs(served):
    said = [("user", 'Olá, "you";\nthere'), ("assistant", "NULL"), ("user", "Bye")]

    def saved(times, header=CSV, separator=",", order=(0, 1, 2)):
        cells = [(role, '"' + text.replace('"', '""') + '"') for role, text in said]
        return header + "".join(
            separator.join(["s", *cells[n], times[n // 2]]) + "\n" for n in order
        )

    excel = "sep=;\nMy chats;;;\n;;;\nConversation ID;Sender;Message;Timestamp\n"
    for data in (
        saved(["2025-03-10 09:00", "2025-03-10 09:01"], order=(2, 1, 0)),
        saved(["10.03.2025 09:00", "10.03.2025 09:01"], excel, ";").replace("\n", "\r\n"),
        saved(["3/10/25 9:00 AM", "3/10/25 9:01 AM"]).encode("utf-8-sig"),
        saved(["45726.375", "45726.375694"], CSV.replace(",", "\t"), "\t").encode("utf-16"),
        zipped({"chats.csv": saved(["20250310T0900", "2025/03/10 09:01"]).encode()}),
    ):
        order = ["--date-order", "mdy"] * isinstance(data, bytes)
        load(served, data, "--timezone", "UTC", *order)
    assert [(m.role, m.text, m.created_at) for m in served.user.list_messages("s")] == [
        (*message, NINE.replace(minute=n // 2)) for n, message in enumerate(said)
    ]


def test_each_user_is_an_author_in_the_group(served):
    group = served.user_id + "-team"
    rows = "session,role,text,user_id\ns,user,a,ann\ns,assistant,b,\ns,user,c,bob\ns,user,d,ann\n"
    load(served, rows, "--each-user", "--group", group, TWOTIER_USER=None)
    assert [r.headers["X-User-Id"] for r in served.requests] == ["ann", None, "bob", "ann"]
    assert texts(served.client.group(group)) == list("abcd")


def test_mem0s_metadata_and_agents_are_kept_or_named_as_lost(served):
    metadata = {"trip": {"city": "Rome"}, "tags": ["a"], "notes": "x" * 3000, "stars": 5}
    memories = [
        {"memory": "Likes tea", "agent_id": "chef", "run_id": "r", "metadata": metadata},
        {"memory": "Likes maps", "agentId": "guide", "metadata": None, "categories": ["a", "b"]},
    ]
    result = load(served, {"results": memories}, "--metadata", "from=mem0")
    for notice in ("--keep-agents", "flattened", "key notes is left out", "no model calls"):
        assert notice in result.stderr
    flat = {"trip.city": "Rome", "tags": '["a"]', "stars": 5, "run_id": "r"}
    assert {m.text: (m.agent, m.metadata) for m in served.user.list_memories()} == {
        "Likes tea": (None, flat | {"agent_id": "chef", "from": "mem0"}),
        "Likes maps": (None, {"agent_id": "guide", "categories": "a, b", "from": "mem0"}),
    }

    other = served.user_id + "-other"
    scope = {"user_id": other, "agent_id": "tutor"}
    of_cli = {"status": "success", "command": "list", "scope": scope, "data": [{"memory": "Sings"}]}
    text = json.dumps(of_cli, indent=2) + json.dumps([m | {"user_id": other} for m in memories])
    for _ in "12":
        result = load(served, text, "--each-user", "--keep-agents", TWOTIER_USER=None)
    assert "without metadata" in result.stderr
    agents = sorted((m.agent, m.text) for m in served.client.user(other).list_memories())
    assert agents == [("chef", "Likes tea"), ("guide", "Likes maps"), ("tutor", "Sings")]


def test_the_estimate_brackets_the_calls_that_the_worker_makes(served, monkeypatch):
    extractor, calls = served.app.services.extractor, []
    extract = extractor.extract
    monkeypatch.setattr(extractor, "extract", lambda *a, **k: calls.append(1) or extract(*a, **k))
    turn = [gpt_message("user", "How do bees winter?"), gpt_message("assistant", "In a cluster.")]
    chats = [chatgpt(f"c{n}", *turn * (45 if n == 0 else 1)) for n in range(12)]
    estimate = json.loads(load(served, chats, "--json").stdout)["model_calls"]
    served.app.work()
    assert estimate == {"fewest": 2, "most": 15}
    assert 2 <= len(calls) <= 4


GPT = json.dumps([chatgpt(name, gpt_message("user", "Hi")) for name in "ab"])
UNKNOWN = "its format is unknown. These can be imported:\n  a ChatGPT"
BAD_FILES = [
    ('{"name": "Bot", "messages": [{"from": "Ann", "text": "Hi"}]}', UNKNOWN),
    ('{"records": [{"fields": {}}]}', UNKNOWN),
    ("[10/03/2025, 09:00] Ann: Hi", UNKNOWN),
    ("[1, 2]", UNKNOWN),
    ("city,people\nPorto,230000", UNKNOWN),
    (b"\x89PNG\r\n\x1a\n\0\xff", UNKNOWN),
    (zipped({"xl/workbook.xml": b"", "xl/styles.xml": b""}), UNKNOWN),
    (zipped({"conversations.json": GPT.encode()})[:-30], "the zip is damaged or cut short"),
    (GPT[:-30], "conversation 2: is not valid JSON, so the file was cut short"),
    (GPT[:-1] + ', {"title": "t"}]', "conversation 3: mapping: is missing"),
    (
        GPT.replace('["Hi"]', "7"),
        "conversation 1.mapping.a-0.message.content.parts: must be a list",
    ),
    (
        lines({"messages": [{"role": "user", "content": "a"}, {"role": "user"}]}),
        "line 1, message 2",
    ),
    (CSV + 's,user,"a\nb",\ns,user,a,01/02/2025 09:00', "line 4: created_at: .*--date-order"),
    (CSV + "s,user,a,9:00", "line 2: created_at: '9:00' is not a time"),
    (CSV + "s,user,a,10 March 2025 9:00 CST", "line 2: created_at: .* is not a time"),
    (CSV + "s,user,Yes,,please", "line 2: cell 5 has no heading. Put a cell"),
    (CSV + 's,user,"open\ns,user,b', "line 2: is not valid CSV"),
    (CSV + "1.23457E+15,user,a,", "line 2: session_id: a spreadsheet has rounded it"),
    ((CSV + "s,user,café,").encode("cp1252"), "line 2: is not UTF-8. .* CSV UTF-8"),
    ("Session,Sender,Text\ns,Ann,Hi", "line 2: Sender: must be 'user'"),
    ("session,role,text,model,Total cost\ns,user,a,m,1", "--ignore model --ignore 'Total cost'"),
    ('{"status": "error", "command": "list", "error": "No key", "data": null}', "mem0's CLI"),
]


@pytest.mark.parametrize(("data", "expected"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_a_bad_file_is_named_with_its_place_and_nothing_is_sent(served, data, expected):
    result = served.cli("import", "-", stdin=data)
    assert (result.exit_code, served.requests) == (1, [])
    assert re.search(expected, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("data", "option", "expected"),
    [
        (GPT, "--keep-agents", "its format is chatgpt, which takes no --keep-agents"),
        ('{"version": 1, "records": []}', "--agent=a", "twotier, which takes no --agent"),
        (GPT, "--agent=*", '--agent: "*" is for reading'),
        (GPT, '--metadata={"a": {}}', "--metadata.a: must be a string"),
    ],
    ids=range(4),
)
def test_an_option_is_never_ignored(served, data, option, expected):
    result = served.cli("import", "-", option, stdin=data)
    assert (result.exit_code, served.requests, expected in result.stderr) == (1, [], True)
