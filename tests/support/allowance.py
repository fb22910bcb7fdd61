"""A JWT user with a small daily allowance, and a clock for its days."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.issuer import FakeIssuer
from twotier.core import allowance


class Day:
    now = datetime(2030, 1, 1, 18, tzinfo=UTC)

    def end(self):
        self.now += timedelta(days=1)

    def used(self, user, kind="model"):
        key = f"twotier:{user.key}:tokens:{self.now.date()}"
        return int(user.app.upstash.command("HGET", key, kind) or 0)


@pytest.fixture
def day(monkeypatch):
    day = Day()
    monkeypatch.setattr(allowance, "now", lambda: day.now)
    return day


@pytest.fixture
def limited(make_app, day):
    """Builds an app, and gives one user twice: with a JWT, and with the server key."""
    with FakeIssuer() as issuer:

        def make(daily_tokens=1000, **changes):
            jwts = {"jwt_issuer": issuer.name, "jwt_audiences": issuer.audience}
            app = make_app(jwt_daily_tokens=daily_tokens, **jwts, **changes)
            server = app.user()
            return app, app.user_with_token(server.id, issuer.token(server.id)), server

        yield make
