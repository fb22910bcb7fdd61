import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from twotier.local import story


def test_the_demo_plays_its_story_and_leaves_no_file(tmp_path):
    command = [Path(sys.executable).with_name("twotier"), "demo"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    _, given = result.stdout.split("would be given")
    assert all(detail in given for detail in ("Ada", "vegetarian", "Lisbon", "kilometres"))
    assert "offline" in result.stdout
    assert not list(tmp_path.iterdir())


def test_no_table_key_or_log_holds_what_the_story_forgot(stack, monkeypatch):
    monkeypatch.setattr(story, "_INTRODUCTION", "Hi, I'm Zebulon. I live in Lisbon.")
    monkeypatch.setattr(story, "_DETAILS", ("Zebulon",))
    keys_before = set(stack.stores.upstash.command("KEYS", "*"))
    story.play(stack.url, stack.api_key)

    with psycopg.connect(stack.settings.require("database_url")) as db:
        tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'twotier'")
        left = [db.execute(f"SELECT t::text FROM twotier.{t} t").fetchall() for (t,) in tables]
    redis = stack.stores.upstash.command
    for key in set(redis("KEYS", "*")) - keys_before:
        read = {"hash": ["HGETALL", key], "list": ["LRANGE", key, 0, -1], "string": ["GET", key]}
        left.append(redis(*read[redis("TYPE", key)]))
    assert "zebulon" not in f"{left}{stack.log.read_text()}".lower()


def test_the_story_fails_if_nothing_is_remembered(stack, monkeypatch):
    monkeypatch.setattr(story, "_INTRODUCTION", "Hello there.")
    with pytest.raises(story.StoryFailed, match="lacks: Ada, vegetarian, Lisbon"):
        story.play(stack.url, stack.api_key)


def test_the_story_fails_if_forget_does_nothing(stack, monkeypatch):
    call = story._call

    def never_delete(client, method, path, **body):
        return call(client, method.replace("DELETE", "GET"), path, **body)

    monkeypatch.setattr(story, "_call", never_delete)
    with pytest.raises(story.StoryFailed, match="Forget left something behind"):
        story.play(stack.url, stack.api_key)
