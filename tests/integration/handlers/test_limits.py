"""The rate limit, and large requests. Plain refusals are in test_bad_input.py."""

import json
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.support.app import KEY, http_event
from tests.support.issuer import FakeIssuer
from twotier.adapters.postgres.database import Database

MESSAGES = "/v1/sessions/s/messages"


def with_content(content):
    return {"messages": [{"role": "user", "content": content}]}


def test_the_rate_limit_is_for_each_jwt_user_and_spares_the_server_key(make_app, monkeypatch):
    # The last quarter of a minute, held still so that the window cannot roll over.
    frozen = time.time() // 60 * 60 + 45
    monkeypatch.setattr(time, "time", lambda: frozen)
    with FakeIssuer() as issuer:
        app = make_app(
            jwt_issuer=issuer.url, jwt_audiences=(issuer.audience,), requests_per_minute=3
        )
        server = app.user()
        ada, ben = (
            app.user_with_token(name, issuer.token(name, iat=None))
            for name in (server.id, app.user().id)
        )
        replies = [ada.call("POST", MESSAGES, with_content("hi")) for _ in range(4)]

        assert [reply.status for reply in replies] == [200, 200, 200, 429]
        assert replies[-1].headers["Retry-After"] == "15"
        assert ben.call("GET", "/v1/me").status == 200
        assert server.me()["messages"] == 3


_UNDER_A_CAP = """
import json, re, resource, sys
from pathlib import Path
from tests.support.app import KEY, lambda_context
from twotier.bootstrap import Services
from twotier.handlers.api import create_handler
from twotier.settings import Settings

handler = create_handler(Services(Settings(api_keys=(KEY,))))
used = int(re.search(r"VmData:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (200 << 20),) * 2)
for line in sys.stdin:
    print(handler(json.loads(line), lambda_context())["statusCode"], file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_the_worst_bodies_are_refused_within_200_megabytes(pytestconfig):
    unknown_keys = dict.fromkeys(map(str, range(2_000)), 0)
    source = {"session_id": "s", "message_id": "m", **dict.fromkeys("abcdefgh", 0)}
    refusals = [
        (413, MESSAGES, with_content("x" * 5_000_000)),
        (413, MESSAGES, with_content([{}] * 1_200_000)),
        (413, MESSAGES, dict.fromkeys(map(str, range(380_000)), 0)),
        (422, MESSAGES, with_content([unknown_keys | {"type": "text"}] * 200)),
        (422, MESSAGES, {"messages": [unknown_keys] * 200}),
        (422, MESSAGES, "[" * 5_000_000),
        (422, "/v1/memories", {"memories": [{"text": "a", "sources": [source] * 200}] * 200}),
    ]
    headers = {"authorization": f"Bearer {KEY}", "x-user-id": "ada"}
    events = [json.dumps(http_event("POST", path, body, headers)) for _, path, body in refusals]
    result = subprocess.run(
        [sys.executable, "-c", _UNDER_A_CAP],
        input="\n".join(events),
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert result.stderr.split() == [str(status) for status, _, _ in refusals]


def test_a_large_write_gets_more_time_but_never_more_than_a_request_has(database_url):
    with closing(Database(database_url, timeout_seconds=4)) as database:
        allowed = [database.time_to_store(["x" * size]) for size in (0, 1_000_000, 5_000_000)]
    assert allowed == [4, 14, 24]
