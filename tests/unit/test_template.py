"""What can be read off template.yaml. tests/deploy checks it again once SAM has transformed it."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.template import CHECKOUT, EVERY_OPTION, FUNCTIONS, TEMPLATE, Stack
from twotier.adapters.aws.parameters import PROVIDER_SECRETS, SERVER_KEYS
from twotier.adapters.providers.table import LanguageModel
from twotier.settings import Settings, variable_name

SETTINGS = {variable_name(field): info for field, info in Settings.model_fields.items()}


@pytest.fixture(scope="module")
def stack():
    return Stack(**EVERY_OPTION)


def test_cfn_lint_finds_nothing():
    command = [Path(sys.executable).with_name("cfn-lint"), "-c", "I", "-t", TEMPLATE]
    linted = subprocess.run(command, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_every_secret_setting_has_a_parameter_of_its_own():
    secret = {name for name, info in SETTINGS.items() if "SecretStr" in str(info.annotation)}
    assert secret == {*PROVIDER_SECRETS, SERVER_KEYS}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_no_secret_is_in_an_environment(stack, function):
    environment = stack.environment(function)
    assert {environment[name] for name in (*PROVIDER_SECRETS, SERVER_KEYS)} == {""}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_an_environment_sets_only_what_the_code_reads(stack, function):
    ours = {name for name in stack.environment(function) if name.startswith("TWOTIER_")}
    reading = {"TWOTIER_PARAMETER_PATH", "TWOTIER_PARAMETERS", "TWOTIER_SETTINGS"}
    assert ours - SETTINGS.keys() - {"TWOTIER_PARAMETER_KMS_KEY"} == reading


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_role_can_read_just_the_parameters_that_its_function_asks_for(stack, function):
    readable = {arn for action, arn in stack.grants(function) if action == "ssm:GetParameters"}
    environment = stack.environment(function)
    prefix = f"arn:aws:ssm:us-east-1:123456789012:parameter{environment['TWOTIER_PARAMETER_PATH']}"
    assert readable == {f"{prefix}/{name}" for name in environment["TWOTIER_PARAMETERS"].split(",")}


def test_each_function_has_its_own_role_with_no_blanket_rights(stack):
    assert len({stack[function]["Role"] for function in FUNCTIONS}) == len(FUNCTIONS)
    for function in FUNCTIONS:
        assert not [grant for grant in stack.grants(function) if "*" in grant[0] or grant[1] == "*"]


@pytest.mark.parametrize("function", ["ApiFunction", "StreamFunction", "ExtractFunction"])
def test_bedrock_is_allowed_only_when_chosen(stack, function):
    profile = LanguageModel(Settings(provider="bedrock", aws_region="us-east-1")).name
    model = profile.partition(".")[2]
    needed = [
        (action, arn)
        for action in ("bedrock:InvokeModel", "bedrock:InvokeModelWithResponseStream")
        for arn in (
            f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/{profile}",
            f"arn:aws:bedrock:us-west-2::foundation-model/{model}",
            f"arn:aws:bedrock:::foundation-model/{model}",
        )
    ]
    assert all(stack.allows(function, *call) for call in needed)
    assert stack.environment(function)["TWOTIER_PROVIDER"] == "bedrock"
    assert not any(Stack().allows(function, *call) for call in needed)
    for model in ("amazon.titan-embed-text-v2:0", "cohere.embed-multilingual-v3"):
        call = "bedrock:InvokeModel", f"arn:aws:bedrock:us-east-1::foundation-model/{model}"
        assert Stack(EmbeddingProvider="bedrock").allows(function, *call)
        assert not Stack(Bedrock="true").allows(function, *call)


def test_the_archive_outlives_the_stack_and_keeps_no_old_versions(stack):
    assert stack.resources["ArchiveBucket"]["DeletionPolicy"] == "Retain"
    assert "VersioningConfiguration" not in stack["ArchiveBucket"]
    assert all(stack["ArchiveBucket"]["PublicAccessBlockConfiguration"].values())
    assert "ArchiveBucket" not in Stack().resources


def test_streaming_can_be_left_out():
    stack = Stack(StreamConcurrency="0")
    assert not [name for name in stack.resources if name.startswith("Stream")]
    assert stack.environment("ApiFunction")["TWOTIER_STREAM_URL"] == ""


def test_the_pins_are_within_the_ranges():
    lines = (CHECKOUT / "functions/requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    server = map(Requirement, project["optional-dependencies"]["server"])
    shared = [r for r in map(Requirement, project["dependencies"]) if r.name in pins]
    for wanted in (*server, *shared):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted
