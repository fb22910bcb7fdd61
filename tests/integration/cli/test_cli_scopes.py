"""The commands with agents, groups and metadata."""

import json
import uuid

import pytest

from tests.support.served_app import ServedApp

pytest_plugins = ["tests.support.served_fixtures"]


def test_commands_keep_to_an_agent_a_filter_and_groups(served):
    cli, team = served.cli, f"team-{uuid.uuid4()}"
    cli("chat", "--session", "a", "--agent", "coach", "--metadata", "year=2024", "I run uphill.")
    cli("chat", "--session", "b", "--agent", "coach", "--metadata", '{"year": 2024}', "I run far.")
    cli("chat", "--session", "c", "--agent", "chef", "--metadata", "year=2025", "I run a bakery.")
    cli("chat", "--session", "d", "--keep", "window", "I run in secret.")
    cli("chat", "--group", team, "We run a relay.")

    def sessions(*words):
        return sorted(
            s["id"] for s in json.loads(cli("sessions", "--json", *words).stdout)["sessions"]
        )

    assert sessions("--filter", "year=2024") == ["a", "b"]
    assert sessions("--filter", '{"year": 2024}', "--filter", "year=2025") == ["b", "c"]
    assert (
        "session c, 2 messages, agent chef, year=2025" in cli("sessions", "--agent", "chef").stdout
    )
    assert "assistant" in cli("messages", "a", "--order", "desc").stdout.splitlines()[1]
    found = cli("recall", "--agent", "chef", "--with-group", team, "run").stdout
    assert [word in found for word in ("bakery", f"of group {team}", "uphill", "secret")] == [
        1,
        1,
        0,
        0,
    ]
    exported = cli("export", "--agent", "chef").stdout
    assert ("bakery" in exported, "uphill" in exported) == (True, False)

    assert "Erased 2 sessions" in cli("forget", "--agent", "coach", "--yes").stdout
    erased = cli("forget", "--group", team, stdin="y\n")
    assert f"of group {team}" in erased.stderr
    assert served.client.group(team).status().messages == 0
    assert sessions("--agent", "chef") == ["c"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["forget", "--yes", "--group", ""], "cannot be empty"),
        (["forget", "--yes", "--agent", ""], "agent: must be"),
        (["forget", "--yes", "--group", "acme", "--user", "ada"], "not both"),
        (["forget", "--yes", "--agent", "coach", "--session", "s"], "Give one of"),
        (["forget", "--yes", "--agent", "coach", "--dry-run"], "twotier sessions --agent"),
        (["recall", "--agent", "", "tea"], "cannot be empty"),
        (["recall", "--filter", "project=", "tea"], "give KEY=VALUE"),
        (["chat", "--metadata", "{project}", "Hi"], "not valid JSON"),
        (["merge", "--group", "acme", "guest"], "between two users"),
    ],
)
def test_an_unclear_scope_sends_nothing(served, words, advice):
    result = served.cli(*words)
    assert (result.exit_code > 0, advice in result.stderr, served.requests) == (True, True, [])


def test_users_are_listed(make_app):
    with ServedApp(make_app, keep_user_ids=True) as served:
        served.cli("facts", "set", "pet", "cat", "--user", name := f"José {uuid.uuid4()}")
        assert name in served.cli("users").stdout
        assert name in [user.id for user in served.client.list_users()]
