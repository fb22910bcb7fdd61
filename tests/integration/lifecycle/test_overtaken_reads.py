"""A forget or a merge gives a user's row a new id, also between two statements of a read."""

from unittest.mock import patch

import pytest

from tests.support.merging import merge
from twotier.adapters.postgres.transcript import snapshots


@pytest.mark.parametrize("event", ["forget", "merge"])
def test_a_window_that_is_being_rebuilt_meanwhile_stays_empty(app, ada, event):
    ada.say("I keep bees.")
    ada.ok("PUT", "/v1/facts/hobby", {"value": "bees"})
    app.upstash.command("DEL", *app.redis_keys(ada))
    read_profile = snapshots.read_profile
    events = [lambda: ada.delete("/v1/me") if event == "forget" else merge(app.user(), ada)]

    def overtaken(db, user_id):
        if events:
            events.pop()()
        return read_profile(db, user_id)

    with patch.object(snapshots, "read_profile", overtaken):
        app.services.mirror.restore(ada.key, "s")

    assert not events
    assert "bees" not in str([ada.facts(), ada.window()])
    assert not [place for place in app.traces_of("bees") if ada.key in place]
