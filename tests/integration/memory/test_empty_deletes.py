"""A delete costs a summary only if that can hold what went, and nothing if nothing went."""

import pytest

from tests.support.digests import give_digests
from tests.support.given import assistant, memory_path
from tests.support.notation import notation_extractor
from twotier.core.extraction.job_run import JobRun

MESSAGES = "/v1/sessions/s/messages"


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor(), window_messages=4)


def chat(user, **fields):
    texts = ["pet=cat; +has a boat; +has a bike", "one", "two", "three", "four", "five"]
    for n, text in enumerate(texts):
        said = {"id": f"m{n}", "role": "user", "content": text}
        user.record("s", said | fields, assistant("ok", **fields))
    user.app.work()
    return user


def notes(user):
    """All that a needless rewrite would change, and what makes the worker drop a result."""
    return user.app.sql(
        """
        SELECT summary, summary_seq, title, digest, digest_seq, s.version, erased_version,
            (SELECT count(*) FROM twotier.checks WHERE user_id = u.id)
        FROM twotier.users u JOIN twotier.sessions s ON s.user_id = u.id
        WHERE key = %s AND s.name = 's'
        """,
        [user.key],
    )[0]


def assert_changes_nothing(user, path):
    user.app.work()
    give_digests(user)
    before = notes(user)
    assert before[0]
    user.call("DELETE", path)
    assert (notes(user), user.app.queue.jobs) == (before, [])


@pytest.mark.parametrize(
    "path",
    [
        f"{MESSAGES}/m0",
        f"{MESSAGES}/m5?and_later=true",
        "/v1/sessions/other",
        "/v1/facts/pet",
        "/v1/facts/pet?erase=true",
        "memory",
    ],
)
def test_a_second_delete_changes_nothing(ada, path):
    chat(ada).say("Hello", session="other")
    path = memory_path(ada, "boat") if path == "memory" else path
    ada.delete(path)
    assert_changes_nothing(ada, path)


def test_deleting_what_never_was_changes_nothing(ada):
    chat(ada)
    for path in ("sessions/s/messages/x", "sessions/s/messages/x?and_later=true", "sessions/x"):
        assert_changes_nothing(ada, f"/v1/{path}")
    for path in ("facts/x", "facts/x", "facts/y?erase=true", "memories/x"):
        assert_changes_nothing(ada, f"/v1/{path}")


def test_a_message_that_a_cut_took_counts_as_deleted(ada):
    chat(ada).delete(f"{MESSAGES}/m4?and_later=true")
    assert_changes_nothing(ada, f"{MESSAGES}/m5")


def test_a_summary_that_cannot_hold_the_message_stays(ada):
    ada.record("s", {"id": "aside", "role": "user", "content": "psst"}, keep="transcript")
    chat(ada).delete(memory_path(ada, "boat"))
    ada.app.work()
    summary = notes(ada)[:2]
    assert summary[0].startswith("one")
    for path in (memory_path(ada, "bike"), *(f"{MESSAGES}/{m}" for m in ("m0", "aside", "m5"))):
        ada.delete(path)
        assert notes(ada)[:2] == summary


def test_a_message_that_retention_removed_costs_the_summary_once(make_app):
    app = make_app(extractor=notation_extractor(), window_messages=4, retention_days=30)
    ada = app.user()
    ada.say("long ago", id="old", created_at="2020-01-01T00:00:00Z")
    chat(ada)
    app.services.retention.archive_and_expire(ada.key, JobRun.lasting(120))
    assert "long ago" not in ada.transcript()
    assert "long ago" in notes(ada)[0]
    ada.delete(f"{MESSAGES}/old")
    assert notes(ada)[0] is None
    assert_changes_nothing(ada, f"{MESSAGES}/old")
