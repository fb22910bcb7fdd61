"""What `make settings`, and so `make deploy`, refuses and stores."""

import os
import re
from unittest.mock import patch

import boto3
import pytest
from click.testing import CliRunner

from infra.deploy import release, server_keys
from infra.deploy.__main__ import main
from infra.deploy.plan import option_variable
from tests.support.aws import mock_aws
from tests.support.functions import variables_for, write_env_file
from tests.support.providers import FakeAnthropic, FakeGemini
from tests.support.template import COMPANY_OPTIONS, KMS_KEY, Stack, source
from twotier.adapters.aws.deployment import Deployment
from twotier.adapters.aws.parameters import PROVIDER_SECRETS, SERVER_KEYS, SETTINGS
from twotier.cli.main import main as twotier
from twotier.handlers.runtime import Runtime

DEFAULTS = {name: str(rule["Default"]) for name, rule in source()["Parameters"].items()}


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

    def run(on_sam=lambda command: None, **changes):
        def sam(*given):
            arguments.extend(given)
            on_sam(given[0])

        assert store(**changes) is None
        arguments = []
        monkeypatch.setattr(release, "sam", sam)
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


def kms_keys():
    return {found.get("KeyId") for found in boto3.client("ssm").describe_parameters()["Parameters"]}


@pytest.mark.parametrize("is_new", [True, False], ids=["a new stack", "a running stack"])
def test_parameters_come_under_a_key_once_the_functions_may_use_it(deploy, monkeypatch, is_new):
    deployed = {} if is_new else dict(DEFAULTS)
    monkeypatch.setattr(Deployment, "options", lambda self: deployed)
    Deployment("twotier").parameters.put(SERVER_KEYS, "a-server-key")

    def on_sam(command):
        if command == "deploy":
            assert (KMS_KEY in kms_keys()) == is_new
            deployed.update(DEFAULTS | COMPANY_OPTIONS)

    chosen = {option_variable(name): value for name, value in COMPANY_OPTIONS.items()}
    _, arguments = deploy(on_sam, STACK_TAGS="team=memory", **chosen)

    assert {f'{name}="{value}"' for name, value in COMPANY_OPTIONS.items()} <= set(arguments)
    assert kms_keys() == {KMS_KEY}
    for name in (SETTINGS, SERVER_KEYS):
        asked = {"ResourceType": "Parameter", "ResourceId": f"/twotier/twotier/{name}"}
        tags = boto3.client("ssm").list_tags_for_resource(**asked)["TagList"]
        assert tags == [{"Key": "team", "Value": "memory"}]
    server_keys.rotate(Deployment("twotier").parameters, lambda seconds: None)
    assert kms_keys() == {KMS_KEY}


def test_the_first_server_key_is_made_under_the_key_too(store):
    stack = Stack(KmsKeyArn=KMS_KEY)
    Runtime(stack.environment("MigrateFunction")).parameters.put(SERVER_KEYS, "a", overwrite=False)
    assert kms_keys() == {KMS_KEY}


def test_a_key_of_another_region_is_named(store):
    said = str(store(STACK_KMS_KEY_ARN=KMS_KEY, AWS_REGION="eu-west-1"))
    assert (said, stored()) == ("STACK_KMS_KEY_ARN must name a key in eu-west-1.", {})


def test_retention_waits_until_the_archive_exists(store, monkeypatch):
    wanted = {"STACK_ARCHIVE": "true", "TWOTIER_RETENTION_DAYS": "30"}
    assert store(**wanted) is None
    assert "TWOTIER_RETENTION_DAYS" not in stored()
    described = {"Outputs": [{"OutputKey": "ArchiveBucket", "OutputValue": "archive"}]}
    monkeypatch.setattr(Deployment, "describe", lambda self: described)
    assert store(**wanted) is None
    assert stored()["TWOTIER_RETENTION_DAYS"] == "30"


def test_an_option_that_needs_a_deploy_is_named(store, monkeypatch, tmp_path):
    monkeypatch.setattr(Deployment, "options", lambda self: DEFAULTS)
    store(STACK_SNAP_START="true", STACK_TAGS="team=memory")
    result = CliRunner().invoke(main, ["--env-file", str(tmp_path / "env"), "settings"])
    assert "Not in effect until `make deploy`: STACK_SNAP_START, STACK_TAGS." in result.output


def test_another_provider_is_not_stored_before_the_stack_has_its_rights(store, monkeypatch):
    monkeypatch.setattr(Deployment, "options", lambda self: {"EmbeddingProvider": "bedrock"})
    assert (store() is None, stored()) == (False, {})


@pytest.mark.parametrize(
    ("described", "said"),
    [
        ({"StackStatus": "ROLLBACK_COMPLETE"}, "make destroy"),
        ({"Parameters": [{"ParameterKey": "Archive", "ParameterValue": "true"}]}, "STACK_ARCHIVE"),
        ({"Parameters": [{"ParameterKey": "KmsKeyArn", "ParameterValue": KMS_KEY}]}, KMS_KEY),
    ],
)
def test_a_stack_that_a_deploy_would_fail_on_or_harm_is_left_alone(
    store, monkeypatch, described, said
):
    monkeypatch.setattr(Deployment, "describe", lambda self: described)
    assert said in str(store())
    assert stored() == {}
