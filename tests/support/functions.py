"""The deployed functions in this process, each with the template's environment, on moto's AWS."""

import json
from contextlib import contextmanager

import boto3
from botocore.client import BaseClient

from tests.support.app import http_event, lambda_context
from tests.support.aws import BUCKET, QUEUES
from tests.support.loopback import LoopbackServer
from tests.support.template import ACCOUNT, REGION, Stack
from twotier.adapters.aws.parameters import Parameters, path_of
from twotier.handlers import api, extract, sweep
from twotier.handlers.runtime import Runtime

# Generous, so that a busy machine does not look like an outage.
PATIENT = {
    f"TWOTIER_{part}_TIMEOUT_SECONDS": "15"
    for part in ("REDIS", "EMBEDDING", "RECALL", "STORE", "QUEUE")
}
_S3_ACTIONS = {"DeleteObjects": "DeleteObject", "ListObjectsV2": "ListBucket"}


def variables_for(database_url, upstash, claude, gemini):
    """An env file's worth of settings."""
    return PATIENT | {
        "DATABASE_URL": database_url,
        "UPSTASH_REDIS_REST_URL": upstash.url,
        "UPSTASH_REDIS_REST_TOKEN": upstash.token,
        "ANTHROPIC_API_KEY": claude.key,
        "ANTHROPIC_BASE_URL": claude.url,
        "GEMINI_API_KEY": gemini.key,
        "GOOGLE_GEMINI_BASE_URL": gemini.url,
    }


def learn_about_ada(system, user, schema):
    learned = {"name": "Ada", "diet": "vegetarian", "location": "Lisbon"} if "Ada" in user else {}
    facts = [{"key": k, "value": v, "sources": [1], "ends_on": None} for k, v in learned.items()]
    return {"reason": "An introduction.", "facts": facts, "memories": [], "summary": None}


def write_env_file(path, variables):
    path.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    return str(path)


class CloudFormation(LoopbackServer):
    """Makes a custom resource's events, and takes its answers."""

    def serve(self, request, exchange):
        exchange.send_body(200, b"", "text/plain")

    def __enter__(self):
        super().__enter__()
        exchange = self._server.RequestHandlerClass
        self._server.RequestHandlerClass = type("Put", (exchange,), {"do_PUT": exchange.do_POST})
        return self

    def event(self, kind, release=1, old_release=None):
        event = {
            "RequestType": kind,
            "ResponseURL": f"{self.url}/answer",
            "StackId": "stack",
            "RequestId": "request",
            "LogicalResourceId": "Schema",
            "ResourceProperties": {"Release": f"arn:aws:lambda:::function:migrate:{release}"},
        }
        if old_release:
            old = {"Release": f"arn:aws:lambda:::function:migrate:{old_release}"}
            event |= {"OldResourceProperties": old, "PhysicalResourceId": "twotier-schema"}
        return event

    @property
    def answer(self):
        return self.requests[-1].body


class Functions:
    """Use it inside `mock_aws()`. `calls` has each function's (action, resource) pairs."""

    def __init__(self, monkeypatch, variables, **options):
        self.stack = Stack(**options)
        self.parameters = Parameters(path_of(self.stack.name), timeout_seconds=10)
        self.parameters.store(variables)
        self.sqs = boto3.client("sqs")
        self.urls = {
            name: self.sqs.create_queue(QueueName=f"{name}.fifo", Attributes={"FifoQueue": "true"})[
                "QueueUrl"
            ]
            for name in QUEUES
        }
        boto3.client("s3").create_bucket(Bucket=BUCKET)
        self.calls = {}
        self._monkeypatch = monkeypatch
        self._runtimes = {}

    def environment(self, function):
        created = self.urls | {"ArchiveBucket": BUCKET}
        return {k: created.get(v, v) for k, v in self.stack.environment(function).items()}

    @contextmanager
    def running(self, function):
        """Gives the function its environment, and notes its calls to AWS."""
        calls, make_call = self.calls.setdefault(function, []), BaseClient._make_api_call

        def note(client, operation, arguments):
            calls.extend(_rights(client.meta.service_model.service_name, operation, arguments))
            return make_call(client, operation, arguments)

        with self._monkeypatch.context() as patch:
            for name, value in self.environment(function).items():
                patch.setenv(name, value)
            patch.setattr(BaseClient, "_make_api_call", note)
            yield

    def services(self, function):
        if function not in self._runtimes:
            self._runtimes[function] = Runtime(self.environment(function))
        return self._runtimes[function].services()

    def request(self, method, target, body=None, headers=None):
        with self.running("ApiFunction"):
            handle = api.create_handler(self.services("ApiFunction"))
            return handle(http_event(method, target, body, headers), lambda_context())

    def work(self):
        """Delivers every waiting job once, as Lambda's poller would."""
        asked = {"MessageSystemAttributeNames": ["All"], "MaxNumberOfMessages": 10}
        url = self.urls["Jobs"]
        while messages := self.sqs.receive_message(QueueUrl=url, **asked).get("Messages"):
            event = {"Records": [_record(message) for message in messages]}
            with self.running("ExtractFunction"):
                handle = extract.create_handler(self.services("ExtractFunction"))
                failed = handle(event, lambda_context())["batchItemFailures"]
            for message in messages:
                self.sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
            if failed:
                return

    def sweep(self, **event):
        with self.running("SweepFunction"):
            return sweep.create_handler(self.services("SweepFunction"))(event, lambda_context())

    def dead_letter(self, job):
        self.sqs.send_message(
            QueueUrl=self.urls["DeadLetters"],
            MessageBody=json.dumps(job),
            MessageGroupId=job["user"],
            MessageDeduplicationId="dead",
        )

    def close(self):
        for runtime in self._runtimes.values():
            runtime.services().database.close()


def _record(message):
    return {
        "messageId": message["MessageId"],
        "receiptHandle": message["ReceiptHandle"],
        "body": message["Body"],
        "attributes": message["Attributes"],
    }


def _rights(service, operation, arguments):
    """What IAM asks of a call, with resources named as tests.support.template names them."""
    if service == "ssm":
        names = arguments.get("Names") or [arguments["Name"]]
        resources = [f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter{name}" for name in names]
    elif service == "sqs":
        resources = ["arn:" + arguments["QueueUrl"].rpartition("/")[2].removesuffix(".fifo")]
    else:
        assert service == "s3"
        operation = _S3_ACTIONS.get(operation, operation)
        resources = ["arn:ArchiveBucket" + ("/key" if "Object" in operation else "")]
    return [(f"{service}:{operation}", resource) for resource in resources]
