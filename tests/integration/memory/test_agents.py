"""Agents and metadata on their way in, in lists, and through edits, exports and deletes."""

import json
from contextlib import contextmanager
from urllib.parse import quote

import pytest

from tests.support.judge import judging_extractor, reply
from tests.support.transfer import export_pages, exported, import_pages
from twotier.core.extraction.job_run import JobRun
from twotier.errors import StoreUnavailable
from twotier.models.basics import now
from twotier.models.jobs import Job

OLD = "2020-01-01T00:00:00Z"
FULL = {f"k{n}": n for n in range(16)}


@pytest.fixture
def app(make_app):
    return make_app(extractor=judging_extractor())


@contextmanager
def postgres_down(app):
    def refuse(*_):
        raise StoreUnavailable("Postgres is not answering.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app.services.database, "transact", refuse)
        yield


def said(text, **fields):
    return {"role": "user", "content": text, **fields}


def where(**wanted):
    return "filter=" + quote(json.dumps(wanted))


def memories(user, query=""):
    found = user.get(f"/v1/memories?{query}")["memories"]
    return sorted(((m["text"], m["agent"]) for m in found), key=str)


def sessions(user, query=""):
    found = user.get(f"/v1/sessions?{query}")["sessions"]
    return {s["id"]: (s["agent"], s["metadata"]) for s in found}


def status(user, session, **body):
    target = f"/v1/sessions/{session}/messages"
    return user.call("POST", target, {"messages": [said("hi")], **body}).status


def test_the_first_messages_fix_the_agent_and_metadata_grows_within_its_limits(ada):
    ada.ok("PUT", "/v1/sessions/s/state", {"state": {"step": 1}})
    ada.ok("PATCH", "/v1/sessions/s", {"metadata": {"a": 1}})
    ada.record("s", said("hello", id="m"), agent="coach", metadata={"b": True})
    ada.delete("/v1/sessions/s/messages/m")
    ada.say("hello", session="plain")

    assert status(ada, "s", agent="chef") == status(ada, "plain", agent="chef") == 409
    assert status(ada, "s", agent="*") == status(ada, "s", metadata=FULL) == 422
    assert status(ada, "new", metadata=dict.fromkeys(FULL, 1e300)) == 422  # 301 digits each
    ada.record("s", "again", metadata={"a": 2})
    assert sessions(ada) == {"s": ("coach", {"a": 2, "b": True}), "plain": (None, {})}
    assert ada.transcript() == ["again"]


def test_lists_and_exports_narrow_by_agent_and_filter(app, ada):
    ada.record("a", "+likes tea", said("+rows", metadata={"p": 2}), agent="x", metadata={"p": 1})
    ada.record("b", "+likes tea", agent="x", metadata={"p": "1", "q": True})
    ada.record("c", "city=Oslo")
    app.work()
    for project in (3, 4):
        ada.post("/v1/memories", memories=[{"text": "skis", "metadata": {"p": project}}])

    assert list(sessions(ada, "agent=x&" + where(p=[1, 9]))) == ["a"]
    assert len(sessions(ada, "agent=*")) == 3
    assert memories(ada, "agent=x") == [("likes tea", "x"), ("rows", "x")]
    assert memories(ada, where(p=1)) == memories(ada, where(p="1", q=True)) == [("likes tea", "x")]
    assert memories(ada, where(p=3)) == memories(ada, where(p=4)) == [("skis", None)]
    assert memories(ada, where(p=1, q=True)) == memories(ada, where(p=True)) == []
    [row] = ada.get(f"/v1/memories?{where(p=2)}")["memories"]
    assert ada.call("GET", f"/v1/memories/{row['id']}?{where(p=1)}").status == 404

    [listed] = ada.get(f"/v1/sessions/a/messages?{where(p=2)}")["messages"]
    ada.record("copy", listed)
    assert ada.get("/v1/sessions/copy/messages")["messages"][0]["metadata"] == {"p": 2}
    records = ada.get(f"/v1/export?agent=x&{where(p=2)}")["records"]
    assert [r["type"] for r in records] == ["session", "message", "fact", "memory"]
    for bad in ("filter=p", "filter=[]", where(p=[]), where(p={}), "agent=a/b"):
        refused = ada.call("GET", f"/v1/memories?{bad}")
        assert (refused.status, refused.body["detail"][:5]) == (422, bad[:5])


def test_a_saved_memory_has_its_sources_agent_and_metadata_and_keeps_them_through_edits(app, ada):
    ada.record("a", said("hi", id="m", metadata=FULL), agent="x", metadata={"s": 1})
    cited = {"text": "rows", "sources": [{"session_id": "a", "message_id": "m"}]}
    assert ada.call("POST", "/v1/memories", {"memories": [cited], "agent": "y"}).status == 409
    [own] = ada.post("/v1/memories", memories=[cited | {"metadata": {"old": 1}}])["ids"]
    [other] = ada.post("/v1/memories", memories=[{"text": "sails"}], agent="y")["ids"]

    tagged = ada.ok("PATCH", f"/v1/memories/{own}", {"metadata": {"new": 1}})
    reworded = ada.ok("PATCH", f"/v1/memories/{own}", {"text": "sails"})
    for memory in (tagged, reworded):
        assert (memory["id"], memory["agent"]) == (own, "x")
        assert memory["metadata"] == FULL | {"s": 1, "new": 1}
    ada.ok("PATCH", f"/v1/memories/{other}", {"metadata": {"p": 1}})
    ada.post("/v1/memories", memories=[{"text": "sails", "metadata": {"p": 2}}], agent="y")
    assert memories(ada, where(p=1)) == memories(ada, where(p=2)) == [("sails", "y")]

    copy = app.user()
    import_pages(copy, export_pages(ada))
    assert exported(copy) == exported(ada)


def test_replace_keeps_a_messages_metadata_unless_it_brings_its_own(app, ada):
    ada.record("s", said("+rows", id="m", metadata={"p": 1}), agent="x")
    ada.record("s", said("+sails", id="m"), replace=True)
    app.work()
    assert memories(ada, where(p=1)) == [("sails", "x")]
    ada.record("s", said("+sails", id="m", metadata={"q": 2}), replace=True)
    assert (memories(ada, where(p=1)), memories(ada, where(q=2))) == ([], [("sails", "x")])
    assert status(ada, "s", agent="y", replace=True, messages=[said("+dives", id="m")]) == 409
    assert ada.transcript() == ["+sails"]


def test_an_import_never_mixes_agents_and_a_plain_export_names_none_of_this(app, ada):
    ada.record("s", "+rows; city=Oslo")
    app.work()
    [page] = export_pages(ada)
    assert not any(name in json.dumps(page) for name in ("agent", "metadata", "author"))
    as_x = [r | {"agent": "x"} for r in page["records"] if r["type"] in ("session", "memory")]
    assert ada.call("POST", "/v1/import", page | {"records": as_x}).status == 409
    ada.ok("POST", "/v1/import", page | {"records": as_x[1:]})
    assert {("rows", None), ("rows", "x")} < set(memories(ada))


def test_riding_turns_are_never_refused_and_never_join_another_agent(app, ada):
    ada.record("taken", said("+rows", id="m"), agent="x", metadata=FULL)
    app.work()
    app.queue.send(Job(user=ada.key))  # so that the later turns are read before these are stored
    with postgres_down(app):
        ada.record("taken", said("+bakes", id="m"), agent="y", replace=True)
        ada.record("taken", said("more", id="m", metadata={"a": 1}), metadata={"b": 2, "k0": 7})
        ada.record("first", "+sails", agent="y", metadata={"p": 1})
        ada.record("raced", "+skis", agent="y")
        ada.record("raced", "+skates")
    ada.record("first", "+dives", metadata={"p": 2})
    ada.record("raced", "+climbs", agent="x")
    app.work()

    of_y = ["bakes", "dives", "sails", "skates", "skis"]
    assert memories(ada, "agent=y") == [(text, "y") for text in of_y]
    assert len(memories(ada)) == len(of_y) + 2
    assert (ada.window("taken"), ada.window("raced")) == (["+rows", "more"], ["+climbs"])
    assert sessions(ada)["first"] == ("y", {"p": 2})
    assert sessions(ada)["taken"] == ("x", FULL | {"k0": 7})
    assert len(ada.get(f"/v1/sessions/taken/messages?{where(a=1, b=2)}")["messages"]) == 1


def test_a_late_forget_keeps_the_agent_and_only_the_newer_metadata(app, ada):
    ada.record("s", "before", agent="x", metadata={"old": 1, "both": 1})
    asked = now()
    ada.record("s", "after", metadata={"both": 1, "new": 1})
    app.services.eraser.forget_late(ada.key, asked)
    assert sessions(ada) == {"s": ("x", {"both": 1, "new": 1})}


def test_an_agents_delete_takes_its_share_from_every_store(
    make_app, postgres_server, s3, monkeypatch
):
    monkeypatch.setattr("twotier.adapters.postgres.lifecycle.detached._ROWS_AT_ONCE", 1)
    monkeypatch.setattr("twotier.core.lifecycle.eraser._REQUEST_SECONDS", 0)
    stores = {"database_url": postgres_server.create_database(), **s3.create_bucket()}
    app = make_app(extractor=judging_extractor(), retention_days=30, **stores)
    app.services.migrate()
    ada, copy = app.user(), app.user()
    ada.record("kept", said("city=Oslo; +rows", created_at=OLD, metadata={"m": 1}), agent="y")
    ada.record("a", said("city=Okapi", created_at=OLD), agent="okapi", metadata={"p": "okapi"})
    ada.record("b", "+saw an okapi; pet=cat", reply("An okapi!"), agent="okapi")
    ada.record("c", "pet=cat")
    [own] = ada.post("/v1/memories", memories=[{"text": "an okapi"}], agent="okapi")["ids"]
    ada.ok("PATCH", f"/v1/memories/{own}", {"text": "job=okapi keeper"})
    app.work()
    app.services.sweep.run(JobRun.lasting(120))
    app.work()
    assert ada.facts() == {"city": "Okapi", "pet": "cat", "job": "okapi keeper"}

    # Retention has left these two to the archive, whose objects can be imported alone.
    archived = ada.get(f"/v1/export?{where(m=1)}")["records"]
    assert [r["id"] for r in archived if r["type"] == "session"] == ["kept"]
    assert [r["metadata"] for r in archived if r["type"] == "message"] == [{"m": 1}]
    import_pages(copy, map(json.loads, s3.objects(stores["archive_bucket"]).values()))
    assert sessions(copy)["a"] == ("okapi", {"p": "okapi"})
    copy.call("DELETE", "/v1/me")

    before = export_pages(ada)
    with postgres_down(app):
        ada.record("new", "a riding okapi", agent="okapi")
        ada.record("new", "an okapi behind it")
    assert ada.call("DELETE", "/v1/agents/*").status == 422
    deleted = ada.delete("/v1/agents/okapi")
    counts = {"sessions": 2, "messages": 3, "memories": 5, "facts": 2}
    assert deleted == counts | {"degraded": ["store"]}
    assert "claims" in app.traces_of("okapi")
    shown = [ada.recall("okapi", agent="*"), ada.context("new"), exported(ada)]
    assert "okapi" not in json.dumps(shown).lower()
    app.work()
    assert app.traces_of("okapi") == []
    assert "okapi" not in json.dumps(s3.objects(stores["archive_bucket"])).lower()
    assert ada.facts() == {"city": "Oslo", "pet": "cat"}
    import_pages(ada, before)
    assert memories(ada) == [("city is Oslo", "y"), ("pet is cat", None), ("rows", "y")]
