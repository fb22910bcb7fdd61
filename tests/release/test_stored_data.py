"""All that a release stored opens whole. make_fixtures.py tells the story behind these words."""

import gzip
import hashlib
import json

from tests.release.jobs import deliver
from tests.support.transfer import export_pages, import_pages

DELETED_WORDS = ("smuggler", "zeppelin")


def cut_to(shape, value):
    """`value` without the fields that replies have gained since `shape` was one."""
    if isinstance(shape, dict) and isinstance(value, dict):
        return {
            key: value[key] if key in ("facts", "state") else cut_to(shape[key], value[key])
            for key in shape.keys() & value.keys()
        }
    if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
        return list(map(cut_to, shape, value))
    return value


def assert_holds(value, released):
    assert cut_to(released, value) == released


def assert_same_records(pages, released_pages):
    records, released = ([r for p in ps for r in p["records"]] for ps in (pages, released_pages))
    assert [old for old in released if all(cut_to(old, new) != old for new in records)] == []
    assert len(records) == len(released)


def found(user, query, **more):
    return [hit["text"] for hit in user.recall(query, **more)]


def memory_path(user, text):
    [memory] = [m for m in user.get("/v1/memories?limit=200")["memories"] if m["text"] == text]
    return f"/v1/memories/{memory['id']}"


def archived(s3, settings):
    return "".join(s3.objects(settings["archive_bucket"]).values())


def test_released_migrations_are_unchanged(release):
    today = {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in release.migrations()}
    assert today == release.json("migrations.json")


def test_every_route_reads_what_it_read_in_the_release(release, app, ada):
    for path, reply in release.json("replies.json").items():
        assert_holds(ada.get(path), reply)
    assert_same_records(export_pages(ada), release.lines("export.jsonl"))
    for session, context in release.json("contexts.json").items():
        assert_holds(ada.context(session), context)
        app.upstash.command("DEL", *app.redis_keys(ada))
        assert_holds(ada.context(session), context)


def test_redis_alone_serves_the_window_and_the_facts(
    release, app, make_app, settings, database_url
):
    without_postgres = make_app(database_url=database_url.replace("/db_", "/absent_"), **settings)
    context = without_postgres.user("release-ada").context("home", "kayak")

    assert context["degraded"]
    assert_holds(context, release.json("contexts.json")["home"])


def test_old_rows_are_found(ada):
    assert "has a kayak" in found(ada, "canoe"), "by its vector alone"
    assert "plays the cello" in found(ada, "cello")
    assert "mascot=walrus" in found(ada, "walrus")
    assert "grew up by a lighthouse" in found(ada, "lighthouse"), "its message is only archived"
    context = ada.context("new", "green tea")
    assert "likes green tea" in [hit["text"] for hit in context["recalled"]]
    assert "likes green tea" in context["system"]
    assert "Portland, Oregon" in context["system"]


def test_queued_jobs_are_done_and_respect_later_deletes(release, app, s3, settings):
    bo, cy = app.user("release-bo"), app.user("release-cy")
    assert cy.me()["pending"] > 0

    deliver(app, release.text("jobs.jsonl").splitlines())

    assert cy.me()["pending"] == 0
    assert cy.transcript() == cy.window() == ["diet=vegan", "+rides a tandem"]
    assert cy.facts() == {"diet": "vegan"}
    assert cy.memories() == ["collects stamps", "diet is vegan", "rides a tandem"]
    assert "diet=vegan" in archived(s3, settings)
    assert not any(bo.me().values())
    for word in ("doubloon", "trebuchet", "falconry"):
        assert app.traces_of(word) == []


def test_deletes_stay_deleted(release, app, ada):
    facts, memories = ada.facts(), ada.memories(history=True)

    ada.say("job=smuggler", "edits", id="e5")
    ada.say("+hides a zeppelin", "secret", id="s1")
    ada.say("+fears moths", "edits", id="e2")
    import_pages(ada, release.lines("export-before-deletes.jsonl"))
    app.work()

    assert (ada.facts(), ada.memories(history=True)) == (facts, memories)
    for word in DELETED_WORDS:
        assert app.traces_of(word) == []


def test_one_can_go_on_writing_and_deleting(app, ada, s3, settings):
    ada.say("+has a kayak", "home", id="h5")
    assert len(ada.transcript("home")) == 8, "a resend is recognised"
    kayak = memory_path(ada, "has a kayak")
    [same] = ada.post("/v1/memories", memories=[{"text": "has a kayak"}])["ids"]
    assert kayak.endswith(same), "and so is a duplicate"

    ada.say("location=Lisbon;+sold the kayak>has a kayak", "home", id="h9")
    app.work()
    assert ada.facts()["location"] == "Lisbon"
    assert ada.get(kayak)["outdated"]
    assert ada.window("home")[-1].startswith("location=Lisbon")
    summary = ada.context("home")["summary"]
    assert "Oslo" in summary
    assert "kayak" in summary

    for message in ("h9", "h4", "h3"):
        ada.delete(f"/v1/sessions/home/messages/{message}")
    assert (ada.facts()["location"], ada.facts()["allergies"]) == ("Oslo", "nuts")
    assert not ada.get(kayak)["outdated"]
    ada.ok("PATCH", kayak, {"text": "has a red kayak"})
    assert "has a red kayak" in ada.memories()
    ada.delete(memory_path(ada, "plays the cello"))
    assert not {"plays the cello", "plays the viola"} & set(ada.memories(history=True))

    ada.delete("/v1/sessions/old/messages/o2")
    app.work()
    assert "lighthouse" in archived(s3, settings)
    for word in ("kept bees", "Portland", "shellfish"):
        assert app.traces_of(word) == []
        assert word not in archived(s3, settings)

    ada.delete("/v1/me")
    assert app.traces_of("lighthouse") == app.traces_of("kayak") == []
    assert archived(s3, settings) == ""


def test_an_export_and_the_archives_objects_import_whole(release, app):
    restored, pages = app.user(), release.lines("export.jsonl")
    assert import_pages(restored, pages) == sum(len(page["records"]) for page in pages)
    app.work()

    replies = release.json("replies.json")
    for path in replies.keys() - {"/v1/me", "/v1/sessions", "/v1/sessions/old/messages"}:
        reply, released = restored.get(path), replies[path]
        for listing in (reply, released):
            listing.get("memories", []).sort(key=lambda memory: memory["id"])
        assert_holds(reply, released)
    assert restored.transcript("old") == ["+grew up by a lighthouse", "+kept bees"]
    assert restored.context("home")["summary"] == release.json("contexts.json")["home"]["summary"]

    from_archive = app.user()
    objects = [json.loads(gzip.decompress(p.read_bytes())) for p in release.folder.rglob("*.gz")]
    import_pages(from_archive, objects)
    for session in ("old", "home", "tools"):
        assert from_archive.transcript(session) == restored.transcript(session)
