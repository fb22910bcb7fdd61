"""The functions as the template sets them up: their settings, rights, logs and metrics."""

import io
import json
import uuid

import httpx
import pytest

from infra.deploy import server_keys
from tests.support.app import lambda_context
from tests.support.aws import mock_aws
from tests.support.functions import CloudFormation, Functions, variables_for
from tests.support.providers import REFUSAL, FakeAnthropic, FakeGemini
from tests.support.stream_server import run_stream_server
from tests.support.template import EVERY_OPTION, FUNCTIONS, Stack
from twotier.adapters.aws.parameters import SERVER_KEYS, SETTINGS, Parameters
from twotier.errors import Misconfigured, Unavailable
from twotier.handlers import migrate, telemetry
from twotier.handlers.runtime import FRESH_SECONDS, Runtime
from twotier.models.basics import user_key

# Lambda itself makes these calls with the function's role.
BY_LAMBDA = {"logs:CreateLogStream", "logs:PutLogEvents"}
BY_POLLER = {"sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"}


@pytest.fixture
def claude():
    with FakeAnthropic() as server:
        yield server


@pytest.fixture
def functions(monkeypatch, database_url, upstash, claude):
    with mock_aws(), FakeGemini() as gemini:
        variables = variables_for(database_url, upstash, claude, gemini)
        made = Functions(monkeypatch, variables, Archive="true")
        yield made
        made.close()


@pytest.fixture
def new_database(functions, postgres_server):
    """For what sees every user, as the sweep does."""
    functions.parameters.put("DATABASE_URL", postgres_server.create_database())


@pytest.fixture
def cloudformation(functions):
    """Sends the migrate function an event, and gives its answer."""

    def send(*event):
        with functions.running("MigrateFunction"):
            migrate.handler(server.event(*event), lambda_context())
        return server.answer

    with CloudFormation() as server:
        yield send


@pytest.fixture
def ada(functions, cloudformation):
    """The headers of a user of a stack that has just been created."""
    assert cloudformation("Create")["Status"] == "SUCCESS"
    key = server_keys.current(functions.parameters)
    return {"authorization": f"Bearer {key}", "x-user-id": f"ada-{uuid.uuid4()}"}


@pytest.fixture
def log():
    handler, lines = telemetry.logger().registered_handler, io.StringIO()
    before, handler.stream = handler.stream, lines
    yield lambda: [json.loads(line) for line in lines.getvalue().splitlines()]
    handler.stream = before


def chat(functions, headers, message="I live in Lisbon."):
    return functions.request("POST", "/v1/chat", {"session_id": "s", "message": message}, headers)


def stream(functions, headers):
    services = lambda: functions.services("StreamFunction")  # noqa: E731
    with functions.running("StreamFunction"), run_stream_server(services) as server:
        url = f"http://127.0.0.1:{server.port}/v1/chat/stream"
        body = {"session_id": "s", "message": "I own a kayak."}
        assert "event: done" in httpx.post(url, json=body, headers=headers, timeout=30).text


@pytest.mark.usefixtures("new_database")
def test_each_role_allows_the_calls_that_its_function_makes_and_no_others(functions, ada, claude):
    first = json.loads(chat(functions, ada)["body"])
    stream(functions, ada)
    claude.queue(529, 529, only="structured")
    functions.work()  # fails, and backs off
    functions.dead_letter({"user": user_key(ada["x-user-id"])})
    assert functions.sweep() == {"redriven": 1, "queued": 1}
    functions.work()  # archives
    for method, target in [
        ("DELETE", f"/v1/sessions/s/messages/{first['message_id']}"),
        ("GET", "/v1/export"),
        ("DELETE", "/v1/me"),
    ]:
        assert functions.request(method, target, headers=ada)["statusCode"] == 200

    stack = functions.stack
    for function in FUNCTIONS:
        calls = functions.calls[function]
        assert [call for call in calls if not stack.allows(function, *call)] == []
        unused = {action for action, _ in stack.grants(function)} - {action for action, _ in calls}
        if function == "ExtractFunction":
            # It sends a job only for a long backlog, and finishes a delete only if the API fails.
            unused -= BY_POLLER | {"sqs:SendMessage", "s3:DeleteObject", "s3:GetObject"}
        assert unused == BY_LAMBDA, function


def test_the_request_id_follows_a_turn_into_the_worker(functions, ada, log):
    request_id = chat(functions, ada)["headers"]["X-Request-Id"]
    functions.work()
    events = [line["message"] for line in log() if line.get("request_id") == request_id]
    assert events == ["request", "job"]


@pytest.mark.usefixtures("new_database")
def test_alarms_and_the_dashboard_name_only_metrics_that_are_emitted(
    functions, ada, claude, capsys
):
    stream(functions, ada)
    functions.request("POST", "/v1/context", {"session_id": "s", "query": "boats"}, ada)
    functions.work()
    claude.queue(500, only="chat")
    chat(functions, ada)
    claude.queue(529, 529, *[REFUSAL] * 20, only="structured")
    for _ in range(8):
        functions.sweep()
        functions.work()
    functions.sqs.delete_queue(QueueUrl=functions.urls["Jobs"])
    chat(functions, ada, "Is anyone there?")

    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines() if "_aws" in line]
    emitted = {
        (group["Namespace"], metric["Name"], *group["Dimensions"][0])
        for line in printed
        for group in line["_aws"]["CloudWatchMetrics"]
        for metric in group["Metrics"]
    }
    stack = Stack(**EVERY_OPTION)
    widgets = json.loads(stack["Dashboard"]["DashboardBody"])["widgets"]
    named = {tuple(metric) for widget in widgets for metric in widget["properties"]["metrics"]}
    named |= {
        (alarm["Namespace"], alarm["MetricName"], *map(str, alarm.get("Dimensions", [])))
        for alarm in stack.of_type("AWS::CloudWatch::Alarm")
    }
    assert {metric for metric in named if not metric[0].startswith("AWS/")} == emitted
    assert {metric[0] for metric in emitted} == {f"twotier/{stack.name}"}


@pytest.mark.usefixtures("new_database")
def test_migrating_again_keeps_the_server_key(functions, cloudformation):
    assert cloudformation("Create")["Reason"].startswith("Applied 0001_core")
    key = server_keys.current(functions.parameters)
    again = cloudformation("Update", 2, 1)
    assert (again["Status"], again["Reason"]) == ("SUCCESS", "The schema is up to date.")
    assert server_keys.current(functions.parameters) == key
    assert len(key) > 40


def test_a_failed_migration_fails_the_deploy_but_not_its_rollback_or_a_delete(
    functions, cloudformation, postgres_server
):
    wrong = postgres_server.url().replace(postgres_server.password, "mistyped")
    functions.parameters.put("DATABASE_URL", wrong)
    failed = cloudformation("Update", 10, 9)
    assert failed["Status"] == "FAILED"
    assert failed["Reason"] == "Postgres refused the password. Copy DATABASE_URL again."
    assert cloudformation("Update", 9, 10)["Status"] == "SUCCESS"
    functions.calls.clear()
    assert cloudformation("Delete")["Status"] == "SUCCESS"
    assert functions.calls == {"MigrateFunction": []}


def test_deploying_before_the_settings_are_stored_says_so(functions, cloudformation):
    functions.parameters.store({})
    assert "/twotier/memory/DATABASE_URL is not in" in cloudformation("Create")["Reason"]


def test_a_rotated_key_is_handed_out_only_once_it_works(functions, ada):
    now = [0.0]
    runtime = Runtime(functions.environment("ApiFunction"), clock=lambda: now[0])
    old = server_keys.current(functions.parameters)

    def accepted():
        return {key.get_secret_value() for key in runtime.services().settings.api_keys}

    def wait(seconds):
        assert server_keys.current(functions.parameters) == old
        now[0] += seconds

    assert accepted() == {old}
    new = server_keys.rotate(functions.parameters, wait)
    assert accepted() == {old, new}
    assert server_keys.current(functions.parameters) == new
    assert server_keys.retire(functions.parameters) == 1
    now[0] += FRESH_SECONDS
    assert accepted() == {new}


class TestCachedSettings:
    now = 0.0

    @pytest.fixture
    def parameters(self):
        with mock_aws():
            parameters = Parameters("/twotier/memory", timeout_seconds=10)
            parameters.store({"GEMINI_API_KEY": "first", "TWOTIER_WINDOW_MESSAGES": "4"})
            yield parameters

    @pytest.fixture
    def runtime(self, parameters):
        return Runtime(Stack().environment("ApiFunction"), clock=lambda: self.now)

    def test_services_are_rebuilt_only_when_a_setting_has_changed(self, runtime, parameters):
        first = runtime.services()
        assert first.settings.window_messages == 4
        self.now += FRESH_SECONDS
        assert runtime.services() is first
        parameters.put("GEMINI_API_KEY", "second")
        assert runtime.services() is first
        self.now += FRESH_SECONDS
        assert runtime.services().settings.require("gemini_api_key") == "second"

    @pytest.mark.parametrize("broken", ["not JSON", '{"TWOTIER_WINDOW_MESSAGES": "many"}'])
    def test_a_bad_edit_leaves_a_running_function_as_it_was(self, runtime, parameters, broken):
        first = runtime.services()
        parameters.put(SETTINGS, broken)
        self.now += FRESH_SECONDS
        assert runtime.services() is first
        with pytest.raises(Misconfigured):
            Runtime(Stack().environment("ApiFunction")).services()

    def test_an_outage_is_served_from_the_cache_and_not_asked_about_on_each_event(
        self, runtime, monkeypatch
    ):
        first, reads = runtime.services(), []

        def refuse(names):
            reads.append(names)
            raise Unavailable("Parameter Store is down.")

        monkeypatch.setattr(runtime.parameters, "read", refuse)
        self.now += FRESH_SECONDS
        assert [runtime.services() for _ in range(3)] == [first] * 3
        assert len(reads) == 1

    def test_storing_settings_drops_old_ones_but_never_the_server_keys(self, parameters):
        parameters.put(SERVER_KEYS, "kept")
        parameters.store({"ANTHROPIC_API_KEY": "new"})
        names = [SETTINGS, SERVER_KEYS, "GEMINI_API_KEY", "ANTHROPIC_API_KEY"]
        assert parameters.read(names) == {SERVER_KEYS: "kept", "ANTHROPIC_API_KEY": "new"}
