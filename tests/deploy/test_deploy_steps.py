"""What `make settings`, and so `make deploy`, refuses and stores."""

import os
import re
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from infra.deploy import release
from infra.deploy.__main__ import main
from tests.support.aws import mock_aws
from tests.support.functions import variables_for, write_env_file
from tests.support.providers import FakeAnthropic, FakeGemini
from twotier.adapters.aws.deployment import Deployment
from twotier.adapters.aws.parameters import PROVIDER_SECRETS, SETTINGS
from twotier.cli.main import main as twotier


@pytest.fixture
def store(database_url, upstash, tmp_path, monkeypatch):
    """Runs `make settings`, and gives its error if it has one."""

    def run(**changes):
        env_file = write_env_file(tmp_path / "env", variables | changes)
        return CliRunner().invoke(main, ["--env-file", env_file, "settings"]).exception

    monkeypatch.setattr(Deployment, "lambda_quota", lambda self: 1000)  # moto has no such call
    with patch.dict(os.environ), mock_aws(), FakeAnthropic() as claude, FakeGemini() as gemini:
        variables = variables_for(database_url, upstash, claude, gemini)
        yield run


def stored():
    return Deployment("twotier").parameters.read([SETTINGS, *PROVIDER_SECRETS])


def test_a_wrong_key_never_replaces_a_working_one(store):
    assert store() is None
    assert "nothing was stored" in str(store(GEMINI_API_KEY="wrong"))
    assert stored()["GEMINI_API_KEY"] == FakeGemini.key


def test_a_new_database_is_migrated_before_the_functions_move_to_it(
    store, postgres_server, tmp_path
):
    new = postgres_server.create_database()
    assert (store(), store(DATABASE_URL=new)) == (None, None)
    migrated = CliRunner().invoke(twotier, ["migrate", "--env-file", str(tmp_path / "env")])
    assert (stored()["DATABASE_URL"], migrated.output) == (new, "The schema is up to date.\n")


def test_a_small_lambda_quota_is_named_with_the_way_round_it(store, monkeypatch):
    monkeypatch.setattr(Deployment, "lambda_quota", lambda self: 10)
    fixes = dict(re.findall(r"(STACK_\w+)=(\d+)", str(store())))
    assert fixes == {"STACK_STREAM_CONCURRENCY": "0", "STACK_WORKER_CONCURRENCY": "5"}
    assert store(**fixes) is None


@pytest.fixture
def deploy(store, tmp_path, monkeypatch):
    """Runs `make deploy`, and gives what it printed and each argument that it gave to `sam`."""

    def run(**changes):
        assert store(**changes) is None
        arguments = []
        monkeypatch.setattr(release, "sam", lambda *given: arguments.extend(given))
        monkeypatch.setattr(Deployment, "outputs", lambda self: {"ApiUrl": "https://api.example"})
        result = CliRunner().invoke(main, ["--env-file", str(tmp_path / "env"), "deploy"])
        assert result.exception is None
        return result.output, arguments

    return run


@pytest.mark.parametrize(
    ("changes", "streams", "is_mentioned"),
    [
        ({"AWS_REGION": "eu-west-1"}, 20, False),
        ({"AWS_REGION": "eu-central-2"}, 0, True),
        ({"AWS_REGION": "eu-central-2", "STACK_STREAM_CONCURRENCY": "5"}, 5, True),
    ],
)
def test_a_region_without_function_urls_gets_no_streaming_unless_asked(
    deploy, changes, streams, is_mentioned
):
    printed, arguments = deploy(**changes)
    assert f'StreamConcurrency="{streams}"' in arguments
    assert ("function URLs in" in printed) == is_mentioned


def test_retention_waits_until_the_archive_exists(store, monkeypatch):
    wanted = {"STACK_ARCHIVE": "true", "TWOTIER_RETENTION_DAYS": "30"}
    assert store(**wanted) is None
    assert "TWOTIER_RETENTION_DAYS" not in stored()
    described = {"Outputs": [{"OutputKey": "ArchiveBucket", "OutputValue": "archive"}]}
    monkeypatch.setattr(Deployment, "describe", lambda self: described)
    assert store(**wanted) is None
    assert stored()["TWOTIER_RETENTION_DAYS"] == "30"


def test_an_option_that_needs_a_deploy_is_named(store, monkeypatch, tmp_path):
    monkeypatch.setattr(Deployment, "options", lambda self: {"SnapStart": "false"})
    store(STACK_SNAP_START="true")
    result = CliRunner().invoke(main, ["--env-file", str(tmp_path / "env"), "settings"])
    assert "Not in effect until `make deploy`: STACK_SNAP_START." in result.output


def test_another_provider_is_not_stored_before_the_stack_has_its_rights(store, monkeypatch):
    monkeypatch.setattr(Deployment, "options", lambda self: {"EmbeddingProvider": "bedrock"})
    assert (store() is None, stored()) == (False, {})


@pytest.mark.parametrize(
    ("described", "said"),
    [
        ({"StackStatus": "ROLLBACK_COMPLETE"}, "make destroy"),
        ({"Parameters": [{"ParameterKey": "Archive", "ParameterValue": "true"}]}, "STACK_ARCHIVE"),
    ],
)
def test_a_stack_that_a_deploy_would_fail_on_or_harm_is_left_alone(
    store, monkeypatch, described, said
):
    monkeypatch.setattr(Deployment, "describe", lambda self: described)
    assert said in str(store())
    assert stored() == {}
