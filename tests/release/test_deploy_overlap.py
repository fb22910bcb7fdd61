"""During a deploy, and after a rollback, the released code serves from today's stores."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.jobs import deliver
from tests.support.app import Reply, User
from tests.support.digests import digests, give_digests
from tests.support.recording_embedder import RecordingEmbedder

HERE = Path(__file__).parent


class ReleasedApp:
    """Has serve_release.py do what is asked of it."""

    def __init__(self, process):
        self._process = process

    def ask(self, *request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, "The released code crashed. See its stderr."
        return json.loads(answer)

    def call(self, *request):
        return Reply(**self.ask("call", *request))


@pytest.fixture
def checkout(release, tmp_path):
    folders = ["functions", "infra/local", "tests/support"]
    archive = ["git", "archive", "--output", tmp_path / "release.tar", release.commit, *folders]
    if not shutil.which("git") or subprocess.run(archive, cwd=HERE.parents[1]).returncode:
        missing = f"This needs git, and a clone with the commit {release.commit} in its history."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    subprocess.run(["tar", "-xf", "release.tar"], cwd=tmp_path, check=True)
    (tmp_path / "infra/local").rename(tmp_path / "functions/twotier/local")
    return tmp_path


@pytest.fixture
def released(checkout, database_url, upstash, settings):
    arguments = json.dumps([database_url, {"url": upstash.url, "token": upstash.token}, settings])
    with subprocess.Popen(
        [sys.executable, HERE / "serve_release.py", arguments],
        env=os.environ | {"PYTHONPATH": f"{checkout / 'functions'}{os.pathsep}{checkout}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield ReleasedApp(process)


def found(user, query):
    return [hit["text"] for hit in user.recall(query)]


def test_both_serve_one_user_from_the_same_stores(released, checkout, app, ada):
    old = User(released, ada.id, ada.headers)

    def assert_both_see(location, window):
        for user in (old, ada):
            context = user.context("both", "Where is my canoe?")
            assert context["degraded"] == []
            assert context["facts"]["location"] == location
            assert [message["content"] for message in context["messages"]] == window
            assert "has a kayak" in context["system"]
        assert old.facts() == ada.facts()
        assert old.memories() == ada.memories()

    # Today's code writes and extracts.
    said = ["location=Lisbon", "+juggles torches"]
    ada.record("both", *said)
    app.work()
    assert_both_see("Lisbon", said)
    assert "juggles torches" in found(old, "torches")

    # The released code does.
    said.append("location=Turin;+whittles spoons")
    turin = old.say(said[-1], "both")
    released.ask("work")
    assert_both_see("Turin", said)
    assert "whittles spoons" in found(old, "spoons")
    assert "whittles spoons" in found(ada, "spoons")

    # Each works off the other's job, and the window moves on.
    said.append("+breeds newts")
    ada.say(said[-1], "both")
    while app.queue.jobs:
        body = app.queue.jobs.pop(0).model_dump_json()
        assert released.ask("deliver", body) == {"batchItemFailures": []}
    assert "breeds newts" in ada.memories()
    said.append("+paints icons")
    old.say(said[-1], "both")
    deliver(app, released.ask("take_jobs"))
    assert "paints icons" in old.memories()
    assert_both_see("Turin", said[1:])
    assert old.context("both")["summary"] == ada.context("both")["summary"] == said[0]

    # Each edits and deletes what the other wrote.
    ids = {memory["text"]: memory["id"] for memory in old.get("/v1/memories")["memories"]}
    old.ok("PATCH", f"/v1/memories/{ids['juggles torches']}", {"text": "juggles knives"})
    old.ok("PUT", "/v1/facts/name", {"value": "Adaline"})
    old.delete(f"/v1/memories/{ids['paints icons']}")
    ada.delete(f"/v1/sessions/both/messages/{turin}")
    old.say(said.pop(2), "both", id=turin)
    released.ask("work")
    app.work()
    assert_both_see("Lisbon", said)
    assert "juggles knives" in found(ada, "knives")
    assert "paints icons" not in ada.memories(history=True)
    assert ada.facts()["name"] == "Adaline"
    assert app.traces_of("spoons") == []

    old.delete("/v1/sessions/both")
    assert_both_see("Portland, Oregon", [])
    assert app.traces_of("Lisbon") == app.traces_of("newts") == []
    old.delete("/v1/me")
    assert not any(ada.me().values())
    assert app.traces_of("kayak") == app.traces_of("Adaline") == []

    files = released.ask("loaded_files")
    assert files
    assert [file for file in files if not Path(file).is_relative_to(checkout)] == []


def test_a_delete_by_the_released_code_drops_a_title_and_digest(released, app):
    ada = app.user()
    old = User(released, ada.id, ada.headers)
    for session in ("message", "cut", "memory", "untouched"):
        ada.record(session, "hello", {"id": "m", "role": "user", "content": f"+likes {session}"})
    app.work()
    give_digests(ada)
    ids = {memory["text"]: memory["id"] for memory in ada.get("/v1/memories")["memories"]}

    old.delete("/v1/sessions/message/messages/m")
    old.delete("/v1/sessions/cut/messages/m?and_later=true")
    old.delete(f"/v1/memories/{ids['likes memory']}")

    assert list(digests(ada)) == ["untouched"]


def test_the_release_counts_tool_traffic_that_was_not_embedded_as_done(released, app):
    bob = app.user()
    old = User(released, bob.id, bob.headers)
    bob.record("s", "Any news?", {"role": "tool", "content": "Hail due."}, keep="transcript")
    app.work()
    assert old.me()["pending"] == 0
    assert "Hail due." in found(old, "hail")
    old.record("s", "Thanks.", keep="transcript")
    released.ask("work")
    assert old.me()["pending"] == bob.me()["pending"] == 0


def test_what_the_release_indexed_is_embedded_without_secrets_or_tool_traffic(
    released, app, make_app, settings, embedder
):
    bob = app.user()
    pem = "-----BEGIN PRIVATE" + " KEY-----\n" + "MIIEvQ7x" * 200
    result = {"type": "tool_result", "id": "1", "output": "a known fraudster"}
    User(released, bob.id, bob.headers).record(
        "s",
        f"Is this valid?\n{pem}",
        {"role": "tool", "content": "Another fraudster."},
        {"role": "assistant", "content": [{"type": "text", "text": "I looked it up."}, result]},
    )
    model = RecordingEmbedder(embedder)
    upgraded = make_app(embedder=model, **settings)
    list(upgraded.services.reindex.fill(1))
    sent = {text for call in model.calls for text in call}
    assert {"Is this valid?\n[redacted]", "I looked it up."} <= sent
    assert "MIIE" not in model.sent
    assert "fraudster" not in model.sent
    assert upgraded.services.vectors.users_lacking(model.name) == []


def test_each_finds_the_chinese_and_japanese_that_either_indexed(released, app):
    bob = app.user()
    old = User(released, bob.id, bob.headers)
    texts = {
        "猫": "我家的猫很可爱",
        "すし": "きのうすしを食べた",
        "狗": "他的狗很大",
        "北京": "我住在北京",
    }
    for user, text in zip((old, old, bob, bob), texts.values(), strict=True):
        user.say(text, session=f"s{len(text)}")
    bob.say("京都の北")
    for user in (old, bob):
        assert {word: found(user, word)[0] for word in texts} == texts


def test_the_release_deletes_text_that_is_not_yet_indexed_whole(released, app):
    bob = app.user()
    old = User(released, bob.id, bob.headers)
    messages = [
        {"id": f"m{n}", "role": "user", "content": "天" * 90_000 + f" yak{n}"} for n in range(4)
    ]
    assert bob.record("s", *messages, keep="transcript")["degraded"] == ["index"]
    assert len(old.transcript()) == 4
    old.delete("/v1/sessions/s/messages/m1?and_later=true")
    app.services.recorder.index_rest(bob.key, lambda: True)
    assert "yak0" in found(old, "yak0")[0]
    assert app.traces_of("yak1") == []
    old.delete("/v1/me")
    assert app.traces_of("yak0") == []
