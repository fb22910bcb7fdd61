"""Logs, metrics and errors hold no conversation text and no secret, whatever goes wrong."""

from urllib.parse import urlsplit

import psycopg

from tests.support.providers import FakeAnthropic, FakeGemini, Raw, Status, Stop
from tests.support.stack import client_for, eventually, wait_for_worker
from twotier.local.stack import run_stack

WORD = "zanzibar"
SAID = f"I am moving to {WORD}."
MESSAGES = "/v1/sessions/s/messages"


def fail_in_every_way(client, claude, gemini, database_url):
    """Gives each reply. The providers and Postgres quote the text in their errors."""
    quoting = Status(400, f"Cannot process: {SAID}")
    asked = {"session_id": "s", "message": SAID}
    claude.queue(Stop("end_turn", f'{{"reason": "{SAID}"}}'), only="structured")
    yield client.post(MESSAGES, json={"messages": [{"role": "user", "content": SAID}]})
    wait_for_worker(client)
    gemini.queue(quoting, only="embed")
    yield client.post("/v1/recall", json={"query": SAID, "kinds": ["memory"]})
    claude.queue(quoting, Raw(SAID.encode()), quoting, only="chat")
    for path in ("/v1/chat", "/v1/chat", "/v1/chat/stream"):
        yield client.post(path, json=asked)
    yield client.post(MESSAGES, json={"messages": [{"role": SAID, "content": [{"type": SAID}]}]})
    yield client.post(MESSAGES, content=f'{{"{SAID}')
    yield client.get("/v1/me", headers={"Authorization": f"Bearer {WORD}"})
    wait_for_worker(client)
    with psycopg.connect(database_url, autocommit=True) as db:
        db.execute("ALTER TABLE twotier.claims ADD CHECK (false) NOT VALID")
    yield client.post("/v1/memories", json={"memories": [{"text": SAID}]})


def test_nothing_said_and_no_secret_is_logged_or_repeated(tmp_path):
    with FakeAnthropic() as claude, FakeGemini() as gemini:
        variables = {
            "ANTHROPIC_API_KEY": claude.key,
            "ANTHROPIC_BASE_URL": claude.url,
            "GEMINI_API_KEY": gemini.key,
            "GOOGLE_GEMINI_BASE_URL": gemini.url,
        }
        with (
            run_stack(tmp_path, variables=variables, durable=False) as stack,
            client_for(stack, f"{WORD}@example.com") as client,
        ):
            url = stack.settings.database_url.get_secret_value()
            replies = list(fail_in_every_way(client, claude, gemini, url))
            eventually(lambda: '"crashed"' in stack.log.read_text())
            token = stack.settings.upstash_redis_rest_token.get_secret_value()

    assert [reply.status_code for reply in replies] == [200, 200, 502, 502, 502, 422, 400, 401, 500]
    log = stack.log.read_text()
    for event in ('"extraction_rejected"', '"refused"', "CloudWatchMetrics"):
        assert event in log
    written = "\n".join([log, *(reply.text for reply in replies)])
    for private in (WORD, stack.api_key, claude.key, gemini.key, token, urlsplit(url).password):
        assert private not in written
