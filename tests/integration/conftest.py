import pytest

from tests.support.app import App
from tests.support.s3 import run_s3


@pytest.fixture
def make_app(database_url, upstash, embedder):
    """Builds an App. Its keyword arguments change settings or parts."""
    apps = []

    def make(**changes):
        url, model = changes.pop("database_url", database_url), changes.pop("embedder", embedder)
        apps.append(App(url, upstash, model, **changes))
        return apps[-1]

    yield make
    for app in apps:
        app.close()


@pytest.fixture
def app(make_app):
    return make_app()


@pytest.fixture
def ada(app):
    return app.user()


@pytest.fixture(scope="session")
def s3():
    with run_s3() as server:
        yield server
