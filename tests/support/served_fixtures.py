"""Name this module in `pytest_plugins` for `served`: one ServedApp, with a new user each test."""

from contextlib import closing
from functools import partial

import pytest

from tests.support.app import App
from tests.support.served_app import ServedApp


@pytest.fixture(scope="session")
def shared_served_app(database_url, upstash, embedder):
    with ServedApp(partial(App, database_url, upstash, embedder)) as served, closing(served.app):
        yield served


@pytest.fixture
def served(shared_served_app):
    shared_served_app.start_afresh()
    return shared_served_app
