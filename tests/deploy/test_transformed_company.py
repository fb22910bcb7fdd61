"""The options for a company's account, and an upgrade, on the output of SAM's translator."""

import json
import os
import re
import shutil
import subprocess
from fnmatch import fnmatchcase

import pytest
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from tests.support.template import (
    ACCOUNT,
    CHECKOUT,
    COMPANY_OPTIONS,
    EVERY_OPTION,
    FUNCTIONS,
    KMS_KEY,
    REGION,
    Stack,
)

RELEASES = [folder.name for folder in sorted(CHECKOUT.glob("tests/release/releases/*/"))]
BOTH = {"kms:Decrypt", "kms:GenerateDataKey"}
# What each call asks of the key, by the services' manuals.
KEY_RIGHTS = {
    "logs:PutLogEvents": BOTH,
    "s3:GetObject": {"kms:Decrypt"},
    "s3:PutObject": {"kms:GenerateDataKey"},
    "sqs:ReceiveMessage": {"kms:Decrypt"},
    "sqs:SendMessage": BOTH,
    "ssm:GetParameters": {"kms:Decrypt"},
    "ssm:PutParameter": {"kms:Encrypt", "kms:GenerateDataKey"},
}


@pytest.fixture(scope="module")
def stack(transformed):
    options = EVERY_OPTION | COMPANY_OPTIONS
    return Stack(transformed(**options), **options)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_joins_the_vpc_with_rights_that_its_code_cannot_use(stack, function):
    wanted = {"SubnetIds": ["subnet-0a1", "subnet-0b2"], "SecurityGroupIds": ["sg-0c3"]}
    assert stack[function]["VpcConfig"] == wanted
    [blanket] = [found for found in stack.statements(function) if found["Resource"] == "*"]
    assert "ec2:CreateNetworkInterface" in blanket["Action"]
    assert blanket["Condition"] == {"Null": {"lambda:SourceFunctionArn": "true"}}


def test_every_role_has_the_boundary_and_no_more_policies_than_iam_allows(stack):
    roles = stack.of_type("AWS::IAM::Role")
    boundary = COMPANY_OPTIONS["PermissionsBoundaryArn"]
    assert [role["PermissionsBoundary"] for role in roles] == [boundary] * len(FUNCTIONS)
    assert max(len(role["ManagedPolicyArns"]) for role in roles) <= 10


def test_the_key_encrypts_the_queues_the_logs_and_the_bucket(stack):
    queues, logs = stack.of_type("AWS::SQS::Queue"), stack.of_type("AWS::Logs::LogGroup")
    assert [(q["KmsMasterKeyId"], q["SqsManagedSseEnabled"]) for q in queues] == [
        (KMS_KEY, False)
    ] * 2
    assert [group["KmsKeyId"] for group in logs] == [KMS_KEY] * 2
    [rule] = stack["ArchiveBucket"]["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    wanted = {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": KMS_KEY}
    assert rule["ServerSideEncryptionByDefault"] == wanted


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_role_may_use_the_key_just_as_its_calls_need(stack, function):
    needed = {
        (right, f"{action.partition(':')[0]}.{REGION}.amazonaws.com")
        for action, _ in stack.grants(function)
        for right in KEY_RIGHTS.get(action, ())
    }
    given = {
        (right, found["Condition"]["StringEquals"]["kms:ViaService"])
        for found in stack.statements(function)
        if found["Resource"] == KMS_KEY
        for right in re.findall(r"kms:\w+", str(found["Action"]))
    }
    assert given == needed


def test_the_key_policy_in_the_manual_covers_both_log_groups(stack):
    page = (CHECKOUT / "docs/company-account.md").read_text(encoding="utf-8")
    text = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]
    for blank, value in {"ACCOUNT": ACCOUNT, "REGION": REGION, "STACK_NAME": stack.name}.items():
        text = text.replace(blank, value)
    _, for_logs = json.loads(text)["Statement"]
    patterns = for_logs["Condition"]["ArnLike"]["kms:EncryptionContext:aws:logs:arn"]
    for group in stack.of_type("AWS::Logs::LogGroup"):
        arn = f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:{group['LogGroupName']}"
        assert any(fnmatchcase(arn, pattern) for pattern in patterns)


def test_a_stack_without_these_options_shows_no_sign_of_them(transformed):
    resources = json.dumps(Stack(transformed(**EVERY_OPTION), **EVERY_OPTION).resources)
    assert not re.findall(r"kms:|Kms|KMSMaster|ec2:|Vpc|PermissionsBoundary", resources)


@pytest.fixture(scope="module", params=RELEASES)
def released_template(request, workspace):
    path, command = (
        workspace / f"{request.param}.yaml",
        ["git", "show", f"{request.param}:template.yaml"],
    )
    with path.open("w") as file:
        if not shutil.which("git") or subprocess.run(command, cwd=CHECKOUT, stdout=file).returncode:
            missing = f"This needs git, and a clone with the commit {request.param} in its history."
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    return path


@pytest.mark.parametrize(
    ("had", "added"),
    [({}, {}), (EVERY_OPTION, {}), (EVERY_OPTION, COMPANY_OPTIONS)],
    ids=["defaults", "every option", "with a company's options"],
)
def test_an_upgrade_replaces_no_resource(transformed, released_template, had, added):
    known = transformed(released_template)["Parameters"]
    before = {name: value for name, value in had.items() if name in known}
    old = Stack(transformed(released_template, **before), **before)
    new = Stack(transformed(**had | added), **had | added)
    compared = 0
    for name, resource in old.resources.items():
        if resource["Type"] == "AWS::Lambda::Version":  # each release publishes its own
            continue
        assert new.resources[name]["Type"] == resource["Type"]
        schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema(REGION, resource["Type"]).schema
        for kind in ("createOnlyProperties", "conditionalCreateOnlyProperties"):
            for fixed in {pointer.split("/")[2] for pointer in schema.get(kind, [])}:
                assert new[name].get(fixed) == old[name].get(fixed), (name, fixed)
                compared += fixed in old[name]
    assert compared > 10
