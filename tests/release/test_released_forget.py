"""The released code knows nothing of checks or detached rows. Its forget must leave none."""

from tests.release.test_deploy_overlap import checkout, released  # noqa: F401
from tests.support.app import User
from tests.support.judge import memory_id
from twotier.models.basics import now
from twotier.models.jobs import Job


def test_a_forget_by_the_released_code_leaves_no_removed_text(released, app):  # noqa: F811
    bob = app.user()
    bob.post("/v1/memories", memories=[{"text": "keeps a wombat"}])
    bob.delete(f"/v1/memories/{memory_id(bob, 'wombat')}")
    assert app.traces_of("wombat") == ["checks"]

    User(released, bob.id, bob.headers).delete("/v1/me")
    assert app.traces_of("wombat") == []


def test_the_released_code_cannot_reach_a_detached_session(released, app, monkeypatch):  # noqa: F811
    monkeypatch.setattr("twotier.adapters.postgres.lifecycle.detached._ROWS_AT_ONCE", 1)
    monkeypatch.setattr("twotier.core.lifecycle.eraser._REQUEST_SECONDS", 0)
    bob = app.user()
    old = User(released, bob.id, bob.headers)
    bob.record("s", "a quokka", "another quokka")
    assert bob.delete("/v1/sessions/s")["degraded"] == ["store"]
    assert old.recall("quokka") == old.transcript() == old.get("/v1/export")["records"] == []

    job = Job(user=bob.key, forget_at=now()).model_dump_json()
    assert released.ask("deliver", job) == {"batchItemFailures": []}
    assert "messages" in app.traces_of("quokka")
    old.delete("/v1/me")
    assert app.traces_of("quokka") == []
