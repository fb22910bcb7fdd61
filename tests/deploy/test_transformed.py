"""The template after SAM's own translator, which is what CloudFormation deploys."""

import json
import re
from collections import Counter

import pytest

from infra.deploy.tools import environment_of
from tests.support.template import CHECKOUT, COMPANY_OPTIONS, EVERY_OPTION, FUNCTIONS, Stack
from twotier.adapters.postgres import migrate
from twotier.handlers.http.app import openapi_json
from twotier.settings import Settings


@pytest.fixture(scope="module", params=[{}, EVERY_OPTION], ids=["defaults", "every option"])
def options(request):
    return request.param


@pytest.fixture(scope="module")
def stack(transformed, options):
    return Stack(transformed(**options), **options)


def test_sam_validates_it(run):
    assert "is a valid SAM Template" in run("sam", "validate", "--lint")


def test_checkov_finds_nothing_that_is_not_explained(run, transformed, workspace):
    variants = {"every.json": EVERY_OPTION, "company.json": EVERY_OPTION | COMPANY_OPTIONS}
    for name, options in variants.items():
        (workspace / name).write_text(json.dumps(transformed(**options), indent=1))
    files = ["template.yaml", *variants]
    checkov = [environment_of("checkov") / "bin/checkov", "--compact", "--skip-download"]
    options = ["--config-file", CHECKOUT / ".checkov.yaml", *(f"--file={name}" for name in files)]
    report = run(*checkov, *options, "--soft-fail", CKV_SKIP_PACKAGE_UPDATE_CHECK="true")
    assert re.findall(r"Check: .*\n.*FAILED.*\n.*", report) == []
    assert re.search(r"Passed checks: \d+, Failed checks: 0", report), report
    counts = Counter(re.findall(r"PASSED.*\n\s*File: /([^:]+):", report))
    assert all(counts[name] >= 10 for name in files), counts


def test_every_route_reaches_the_api_function(stack):
    paths = stack["HttpApi"]["Body"]["paths"]
    assert list(paths) == ["/$default"], "a narrower route would need checking against ours"
    route = paths["/$default"]["x-amazon-apigateway-any-method"]
    integration = route["x-amazon-apigateway-integration"]
    assert route["isDefaultRoute"]
    assert "/functions/ApiFunctionAliaslive/" in integration["uri"]
    assert integration["payloadFormatVersion"] == "2.0"
    [permission] = [
        p for p in stack.of_type("AWS::Lambda::Permission") if p["Principal"].startswith("apigate")
    ]
    assert permission["FunctionName"] == "ApiFunctionAliaslive"
    assert permission["SourceArn"].endswith("HttpApi/*/*")
    [stage] = stack.of_type("AWS::ApiGatewayV2::Stage")
    assert (stage["StageName"], stage["AutoDeploy"]) == ("$default", True)
    assert int(stage["DefaultRouteSettings"]["ThrottlingRateLimit"]) == 100
    assert json.loads(stage["AccessLogSettings"]["Format"])["request_id"] == "$context.requestId"


def test_only_the_configured_origins_get_cors_for_every_method(stack, options):
    api = stack["HttpApi"]["Body"].get("x-amazon-apigateway-cors")
    stream = stack["StreamFunctionUrl"].get("Cors")
    if not options:
        assert (api, stream) == (None, None)
        return
    assert api["allowOrigins"] == stream["AllowOrigins"] == options["AllowedOrigins"].split(",")
    used = {m.upper() for path in json.loads(openapi_json())["paths"].values() for m in path}
    assert set(api["allowMethods"]) == used


def test_the_stream_is_public_streaming_and_capped(stack):
    url = stack["StreamFunctionUrl"]
    assert (url["AuthType"], url["InvokeMode"]) == ("NONE", "RESPONSE_STREAM")
    public = [p for p in stack.of_type("AWS::Lambda::Permission") if p["Principal"] == "*"]
    assert {p["Action"] for p in public} == {"lambda:InvokeFunctionUrl", "lambda:InvokeFunction"}
    assert all(p.get("InvokedViaFunctionUrl") or p.get("FunctionUrlAuthType") for p in public)
    assert int(stack["StreamFunction"]["ReservedConcurrentExecutions"]) == 20


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_transform_adds_no_right_and_drops_no_setting(stack, options, function):
    """tests/integration runs the functions with the source's settings, against its rights."""
    written = Stack(**options)
    assert stack.environment(function) == written.environment(function)
    assert stack.grants(function) == written.grants(function)
    runs_on = stack[function]["Runtime"], stack[function]["Architectures"]
    assert runs_on == ("python3.13", ["arm64"])
    assert "VpcConfig" not in stack[function]


def test_new_code_waits_for_the_migrations(stack):
    for function in set(FUNCTIONS) - {"MigrateFunction"}:
        assert stack.resources[function]["DependsOn"] == "Schema"
    release = stack.resources[stack["Schema"]["Release"]]
    assert release["Type"] == "AWS::Lambda::Version"


def test_an_option_that_changes_the_api_function_publishes_a_version(transformed):
    def version(**options):
        [name] = [n for n in transformed(**options)["Resources"] if "ApiFunctionVersion" in n]
        return name

    changes = [{}, {"Archive": "true"}, {"Bedrock": "true"}, {"SnapStart": "true"}]
    changes += [
        {"StreamConcurrency": "0"},
        {"SubnetIds": "subnet-0a1", "SecurityGroupIds": "sg-0c3"},
    ]
    changes.append({"EmbeddingProvider": "bedrock"})
    assert len({version(**change) for change in changes}) == len(changes)
    # Lambda refuses to publish a version that is the same as the last.
    outside = {name: COMPANY_OPTIONS[name] for name in ("KmsKeyArn", "PermissionsBoundaryArn")}
    assert version(StreamConcurrency="5", LogRetentionDays="7", **outside) == version()


def test_timeouts_agree(stack):
    defaults = Settings()
    route = stack["HttpApi"]["Body"]["paths"]["/$default"]["x-amazon-apigateway-any-method"]
    gateway_seconds = route["x-amazon-apigateway-integration"]["timeoutInMillis"] / 1000
    context_seconds = defaults.embedding_timeout_seconds + defaults.recall_timeout_seconds
    chat_seconds = context_seconds + defaults.chat_timeout_seconds + defaults.store_timeout_seconds
    assert chat_seconds < stack["ApiFunction"]["Timeout"] < gateway_seconds <= 30
    assert stack["StreamFunction"]["Timeout"] > chat_seconds
    worker_seconds = stack["ExtractFunction"]["Timeout"]
    assert worker_seconds >= 2 * defaults.extraction_timeout_seconds
    assert stack["Jobs"]["VisibilityTimeout"] >= 6 * worker_seconds
    assert stack["MigrateFunction"]["Timeout"] > migrate._TIMEOUT_SECONDS + 30
    assert stack["MigrateFunction"]["Timeout"] < stack["Schema"]["ServiceTimeout"]


def test_the_worker_reports_single_failures_under_a_cap(stack):
    [trigger] = stack.of_type("AWS::Lambda::EventSourceMapping")
    assert trigger["EventSourceArn"] == "arn:Jobs"
    assert trigger["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert int(trigger["ScalingConfig"]["MaximumConcurrency"]) == 10
    assert stack["ExtractFunction"]["RecursiveLoop"] == "Allow"
    for queue in stack.of_type("AWS::SQS::Queue"):
        assert (queue["FifoQueue"], queue["SqsManagedSseEnabled"]) == (True, True)
        assert queue["MessageRetentionPeriod"] == 14 * 86_400
