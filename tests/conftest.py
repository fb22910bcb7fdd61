"""Real stores for the tests. Each starts on first use, once for each test process."""

import os
from contextlib import closing

import pytest

from twotier.local.aws.environment import DUMMY_AWS

# Whatever an SDK or our settings would pick up, so that no test can reach a real service.
FOREIGN = (
    "ANTHROPIC_",
    "AWS_",
    "DATABASE_",
    "GEMINI_",
    "GOOGLE_",
    "OPENAI_",
    "PG",
    "TWOTIER_",
    "UPSTASH_",
)

# These wait on processes and deadlines, or load many rows. `make test` leaves them to CI.
SLOW = (
    "tests/e2e/",
    "tests/integration/bench/",
    "tests/integration/chat/test_long_chats.py",
    "tests/integration/chat/test_stream.py",
    "tests/integration/cli/test_cli_import.py::test_the_estimate",
    "tests/integration/cli/test_cli_scopes.py::test_commands_keep",
    "tests/integration/client/test_client_scopes.py::test_ids_of_any_script",
    "tests/integration/extraction/test_background.py",
    "tests/integration/extraction/test_bad_days.py",
    "tests/integration/faults/",
    "tests/integration/handlers/test_deployed_functions.py",
    "tests/integration/handlers/test_limits.py",
    "tests/integration/lifecycle/test_archive.py",
    "tests/integration/lifecycle/test_large_deletes.py",
    "tests/integration/lifecycle/test_members.py",
    "tests/integration/local/",
    "tests/integration/memory/test_agents.py::test_an_agents_delete",
    "tests/integration/memory/test_heavy_users.py",
    "tests/integration/memory/test_model_of_",
    "tests/integration/recording/test_incognito.py::test_a_turn_in_the_queue",
    "tests/release/test_deploy_overlap.py",
    "tests/release/test_released_lists.py",
    "tests/unit/test_formats.py::test_any_window",
)


def pytest_addoption(parser):
    parser.addoption(
        "--pooled",
        action="store_true",
        help="run the tests that use Postgres, through pgbouncer in transaction mode",
    )


@pytest.hookimpl(tryfirst=True)  # before -m reads the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.nodeid.startswith(SLOW):
            item.add_marker("slow")
    if config.getoption("--pooled"):
        config.hook.pytest_deselected(items=[item for item in items if not runs_pooled(item)])
        items[:] = filter(runs_pooled, items)


def runs_pooled(item):
    return "postgres_server" in item.fixturenames and not item.get_closest_marker("unpooled")


def pytest_configure():
    isolate_environment()


def isolate_environment():
    for name in list(os.environ):
        if name.startswith(FOREIGN) and name != "TWOTIER_CACHE_DIR":
            del os.environ[name]
    os.environ.update(DUMMY_AWS)
    # First-run downloads may need a proxy. Calls to loopback must not go through it.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    direct = ",".join(filter(None, [direct, "127.0.0.1", "localhost"]))
    os.environ.update(NO_PROXY=direct, no_proxy=direct)


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory, pytestconfig):
    """`.create_database()` gives the URL of a new, empty database."""
    from tests.support.pooler import run_pooler
    from twotier.local.stores.postgres import run_postgres

    with run_postgres(tmp_path_factory.mktemp("postgres"), durable=False) as server:
        if pytestconfig.getoption("--pooled"):
            with run_pooler(server, tmp_path_factory.mktemp("pgbouncer")) as pooled:
                yield pooled
        else:
            yield server


@pytest.fixture(scope="session")
def database_url(postgres_server):
    """A migrated database that all tests share. Each keeps to users of its own."""
    from twotier.adapters.postgres.database import Database
    from twotier.adapters.postgres.migrate import migrate

    url = postgres_server.create_database()
    with closing(Database(url, timeout_seconds=30)) as database:
        migrate(database)
    return url


@pytest.fixture(scope="session")
def upstash(tmp_path_factory):
    """`.url`, `.token`, `.command(*words)`, and the totals `.round_trips`, `.billed_commands`."""
    from twotier.local.stores.upstash import run_upstash

    with run_upstash(tmp_path_factory.mktemp("upstash")) as bridge:
        yield bridge


@pytest.fixture(scope="session")
def embedder():
    from twotier.local.embedder import LocalEmbedder

    return LocalEmbedder()


@pytest.fixture(scope="session")
def sqs():
    """`.url`, `.create_queues()` for a FIFO queue and its dead-letter queue, and `.call()`."""
    from twotier.local.aws.sqs import run_sqs

    with run_sqs() as server:
        yield server


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """The whole local stack, offline. tests/support/stack.py has a client for it."""
    from twotier.local.stack import run_stack

    with run_stack(tmp_path_factory.mktemp("stack"), durable=False) as running:
        yield running
