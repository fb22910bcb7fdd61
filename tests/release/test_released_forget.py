"""The released code knows nothing of checks, and its forget must leave none."""

from tests.release.test_deploy_overlap import checkout, released  # noqa: F401
from tests.support.app import User
from tests.support.judge import memory_id


def test_a_forget_by_the_released_code_leaves_no_removed_text(released, app):  # noqa: F811
    bob = app.user()
    bob.post("/v1/memories", memories=[{"text": "keeps a wombat"}])
    bob.delete(f"/v1/memories/{memory_id(bob, 'wombat')}")
    assert app.traces_of("wombat") == ["checks"]

    User(released, bob.id, bob.headers).delete("/v1/me")
    assert app.traces_of("wombat") == []
