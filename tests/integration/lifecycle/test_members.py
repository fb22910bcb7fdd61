"""A user's words in groups: forget and export reach them, and nobody else's."""

import json

import pytest

from tests.support.app import ScriptedExtractor
from tests.support.notation import notation_extractor
from twotier.core.extraction.job_run import JobRun
from twotier.core.lifecycle import eraser
from twotier.errors import CacheUnavailable, StoreUnavailable

OLD = "2020-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def database_url(postgres_server):
    return postgres_server.create_database()


@pytest.fixture
def app(make_app):
    return fresh(make_app(extractor=notation_extractor(), keep_user_ids=True))


def fresh(app):
    app.sql("DROP SCHEMA IF EXISTS twotier CASCADE")
    app.services.migrate()
    return app


def members(app, group="team"):
    """The group with no author, as Ada, and as Bo."""
    return app.group(group), *(app.group(group, app.user(name)) for name in ("adamark", "bo"))


def everything(owner):
    records, cursor = [], ""
    while cursor is not None:
        page = owner.get(f"/v1/export?limit=2&cursor={cursor}")
        records, cursor = records + page["records"], page["next_cursor"]
    return records


def listed(app):
    return [user["id"] for user in app.user().get("/v1/users")["users"]]


def failing(error):
    def fail(*_, **__):
        raise error("It is down.")

    return fail


def test_forget_takes_a_members_words_out_of_every_group_and_leaves_the_others(app):
    team, ada, bo = members(app)
    bo.say("office=Oslo")
    ada.say("office=Adamark", id="m")
    team.record("s", {"role": "assistant", "content": "The office is an echo."})
    ada.say("tool=vim", session="t")
    bo.say("tool=vim", session="t")
    app.work()
    ada.ok("PUT", "/v1/facts/mascot", {"value": "Adamark"})
    [plan, _] = bo.post("/v1/memories", memories=[{"text": "A plan"}, {"text": "Both"}])["ids"]
    ada.post("/v1/memories", memories=[{"text": "Adamark's note"}, {"text": "Both"}])
    ada.ok("PATCH", f"/v1/memories/{plan}", {"text": "plan=Adamark"})
    bo.ok("PUT", "/v1/facts/gone", {"value": "yes"})
    ada.delete("/v1/facts/gone")
    members(app, "other")[1].say("Adamark again")
    app.work()
    assert team.facts()["plan"] == "Adamark"
    app.sql(
        "UPDATE twotier.sessions SET summary = 'Adamark', summary_seq = last_seq, title = 'Adamark'"
    )

    app.user("adamark").delete("/v1/me")

    assert app.traces_of("adamark") == []
    assert team.window() == ["office=Oslo", "The office is an echo."]
    assert "echo" not in str(team.recall("the office is an echo"))
    assert team.facts() == {"office": "Oslo", "tool": "vim"}
    assert {"A plan", "Both"} <= set(team.memories())
    assert listed(app) == ["bo"]
    ada.say("office=Rome", id="m")
    app.work()
    assert (team.facts()["office"], sorted(listed(app))) == ("Rome", ["adamark", "bo"])


@pytest.mark.parametrize("fault", ["time", "redis", "postgres"])
def test_the_worker_finishes_a_forget_and_spares_what_was_written_since(app, monkeypatch, fault):
    team, ada, _ = members(app)
    ada.say("tool=Oldmark")
    ada.ok("PUT", "/v1/facts/mascot", {"value": "Oldmark"})
    app.work()
    with monkeypatch.context() as patch:
        if fault == "time":
            patch.setattr(eraser, "_REQUEST_SECONDS", 0)
        elif fault == "redis":
            patch.setattr(app.services.cache, "purge", failing(CacheUnavailable))
        else:
            patch.setattr(app.services.database, "transact", failing(StoreUnavailable))
        assert app.user("adamark").call("DELETE", "/v1/me").status == 503
    if fault != "postgres":
        app.queue.jobs.clear()
        app.services.sweep.run(JobRun.lasting(60))
    ada.say("office=Rome")
    app.work()

    assert app.traces_of("oldmark") == app.sql("TABLE twotier.departures") == []
    assert (team.window(), team.facts()) == (["office=Rome"], {"office": "Rome"})


def test_a_turn_in_the_queue_brings_back_neither_words_nor_id(app, monkeypatch):
    team, ada, bo = members(app)
    bo.say("Bo's words", session="t", id="m")
    with monkeypatch.context() as patch:
        patch.setattr(app.services.database, "transact", failing(StoreUnavailable))
        for writer in (ada, app.user("adamark")):
            writer.say("Adamark was here")
        bo.say("So was Bo")
        ada.record("t", {"id": "m", "role": "user", "content": "Adamark edits"}, replace=True)

    app.user("adamark").delete("/v1/me")
    assert app.traces_of("adamark") == []
    app.work()

    assert app.traces_of("adamark") == []
    assert (team.window(), listed(app)) == (["So was Bo"], ["bo"])
    assert team.window("t") == ["Bo's words"]


def test_a_members_words_stay_theirs_when_the_app_edits_cites_or_imports_them(app):
    team, ada, _ = members(app)
    own, old = app.user("adamark"), app.user()
    ada.say("Adamark made a tpyo", id="m")
    team.record("s", {"id": "m", "role": "user", "content": "Adamark made a typo"}, replace=True)
    [note] = ada.post("/v1/memories", memories=[{"text": "Adamark's note"}])["ids"]
    team.ok("PATCH", f"/v1/memories/{note}", {"text": "mascot=Adamark"})
    cited = [{"session_id": "s", "message_id": "m"}]
    team.post("/v1/memories", memories=[{"text": "Adamark types fast", "sources": cited}])
    old.say("Adamark, as imported", session="t")
    ada.post("/v1/import", version=1, records=everything(old))
    old.delete("/v1/me")
    app.work()
    exported = str(everything(own))
    assert all(part in exported for part in ("a typo", "mascot=", "types fast", "as imported"))

    own.delete("/v1/me")

    assert app.traces_of("adamark") == []


@pytest.mark.parametrize("archived", [True, False])
def test_forget_reaches_what_retention_has_removed(make_app, request, archived):
    s3 = archived and request.getfixturevalue("s3")
    bucket = s3.create_bucket() if s3 else {}
    app = fresh(make_app(extractor=notation_extractor(), retention_days=30, **bucket))
    team, ada, bo = members(app)
    ada.say("mascot=Adamark", created_at=OLD)
    bo.say("tool=vim", created_at=OLD)
    ada.say("Adamark taught nothing", session="t", created_at=OLD)
    app.work()
    app.services.sweep.run(JobRun.lasting(60))
    app.work()
    app.sql("UPDATE twotier.sessions SET digest = 'Adamark'")
    assert team.transcript() == []
    exported = str(everything(app.user("adamark")))
    assert ("taught nothing" in exported, "vim" in exported) == (archived, False)

    app.user("adamark").delete("/v1/me")

    assert (app.traces_of("adamark"), team.facts()) == ([], {"tool": "vim"})
    if s3:
        objects = str(s3.objects(app.services.settings.archive_bucket))
        assert ("Adamark" in objects, "vim" in objects) == (False, True)


def test_a_members_export_holds_their_part_and_restores_it_only_to_that_group(app):
    team, ada, bo = members(app)
    other, elsewhere, _ = members(app, "other")
    own = app.user("adamark")
    own.say("diary=Private")
    bo.record("s", "office=Bomark", metadata={"by": "Bomark"})
    ada.record("s", "mascot=owl")
    ada.post("/v1/memories", memories=[{"text": "A note"}])
    elsewhere.say("far=Elsewhere")
    app.work()
    app.sql("UPDATE twotier.sessions SET digest = 'Bomark' WHERE metadata IS NOT NULL")
    records, whole = everything(own), everything(team)
    assert "Bomark" not in json.dumps(records)
    assert {record.get("group") for record in records} == {None, "team", "other"}
    ours = [record for record in records if record.get("group") == "team"]
    own.delete("/v1/me")

    reply = own.post("/v1/import", version=1, records=records)
    assert reply["skipped"] == sum("group" in record for record in records)
    assert (own.facts(), other.facts()) == ({"diary": "Private"}, {})
    assert "mascot" not in team.facts()
    reply = team.post("/v1/import", version=1, records=records)
    assert reply["imported"] == len(ours) - 1, "the session was still there"
    assert (team.facts()["mascot"], other.facts()) == ("owl", {})
    assert not any(word in str(everything(team)) for word in ("Private", "Elsewhere"))

    copy = app.group("copy")
    copy.post("/v1/import", version=1, records=whole)
    assert copy.facts() == team.facts()
    own.delete("/v1/me")
    for group in (team, copy):
        assert "mascot" not in group.facts()
        assert "A note" not in group.memories()
        assert group.facts()["office"] == "Bomark"


def test_a_list_is_exported_without_others_items_and_restored_beside_them(make_app):
    app = make_app(extractor=ScriptedExtractor(add_tool))
    team, own = app.group(), app.user()
    for author, tool in ((app.user(), "Bomark"), (own, "vim")):
        app.group(team.id, author).say(tool)
        app.work()
    records = everything(own)
    own.delete("/v1/me")
    assert ("Bomark" in str(records), team.facts()) == (False, {"tools": "Bomark"})

    team.post("/v1/import", version=1, records=records)

    assert (team.facts(), len(team.memories())) == ({"tools": "Bomark, vim"}, 2)


def add_tool(request):
    facts, memories = [], []
    for new in (message for message in request.messages if message.is_new):
        items, cited = [*request.values_of("tools"), new.text], {"sources": [new.number]}
        facts.append({"key": "tools", "value": None, "items": items, **cited})
        memories.append({"text": new.text, "fact": "tools", "item": new.text, **cited})
    return {"facts": facts, "memories": memories}


def test_forgetting_a_group_forgets_no_member(app):
    team, ada, _ = members(app, "teammark")
    namesake = app.user("teammark")
    ada.say("mascot=Owlmark")
    for user in (app.user("adamark"), namesake):
        user.say("mine=yes")
    app.work()
    assert team.call("DELETE", "/v1/me").status == 400
    assert team.call("DELETE", "/v1/groups/other").status == 422

    reply = app.call(
        "DELETE", "/v1/groups/teammark", headers={"authorization": ada.headers["authorization"]}
    )

    assert (reply.body["messages"], app.traces_of("owlmark")) == (1, [])
    assert app.user("adamark").facts() == namesake.facts() == {"mine": "yes"}
    assert app.sql("SELECT name FROM twotier.users WHERE key = %s", [team.key]) == [(None,)]


def test_users_are_listed_from_a_write_of_any_kind_if_their_ids_are_kept(app, make_app):
    unkept = make_app()
    unkept.user("early").say("Hello")
    assert unkept.user().call("GET", "/v1/users").status == 409
    app.user("early").get("/v1/export")
    app.user("deleter").delete("/v1/sessions/s")
    app.user("a").say("Hello")
    app.user("b").ok("PUT", "/v1/facts/k", {"value": "v"})
    app.user("c").post("/v1/memories", memories=[{"text": "A note"}])
    app.user("d").ok("PUT", "/v1/sessions/s/state", {"state": {}})
    app.user("e").post("/v1/import", **app.user("b").get("/v1/export"))
    app.user("f").post("/v1/chat", session_id="s", message="Hello")
    app.group("team", app.user("g")).say("Hello")

    server = {"authorization": app.user().headers["authorization"]}
    first = app.call("GET", "/v1/users?limit=4", headers=server).body
    rest = app.call("GET", f"/v1/users?cursor={first['next_cursor']}", headers=server).body
    assert [user["id"] for user in first["users"] + rest["users"]] == list("abcdefg")
    assert rest["next_cursor"] is None
