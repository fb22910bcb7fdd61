import pytest

from tests.support.app import App
from tests.support.dependencies import Dependencies
from tests.support.rig import Rig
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


@pytest.fixture(scope="session")
def shared_rig(postgres_server, upstash, s3, sqs):
    url = postgres_server.create_database()
    with Dependencies(url, upstash, s3) as dependencies, Rig(dependencies, sqs) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    """Real SDKs and a real queue, on a database of their own. `faults` breaks what they call."""
    yield shared_rig
    shared_rig.reset()


@pytest.fixture
def faults(rig):
    return rig.dependencies


@pytest.fixture
def eve(rig):
    """A user of the rig."""
    return rig.app.user()
