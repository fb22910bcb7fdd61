"""Name this module in `pytest_plugins` for `served`: one ServedApp, with a new user each test."""

from contextlib import closing
from functools import partial

import pytest

from tests.support.app import KEY, App
from tests.support.either_client import clients
from tests.support.served_app import ServedApp
from twotier import AsyncClient, Client


@pytest.fixture(scope="session")
def shared_served_app(database_url, upstash, embedder):
    with ServedApp(partial(App, database_url, upstash, embedder)) as served, closing(served.app):
        yield served


@pytest.fixture
def served(shared_served_app):
    shared_served_app.start_afresh()
    return shared_served_app


@pytest.fixture(params=[Client, AsyncClient])
def connect(request):
    """Runs a test once with each client, through the calls of the blocking one."""
    with clients(request.param) as connect:
        yield connect


@pytest.fixture
def either(served, connect):
    """`served`, with a `user` of each client in turn."""
    served.user = connect(served.url, KEY).user(served.user_id)
    return served
