"""A deployed stack, as an operator reaches it with their own AWS credentials."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from twotier.adapters.aws.parameters import (
    PROVIDER_SECRETS,
    SERVER_KEYS,
    SETTINGS,
    Parameters,
    path_of,
)
from twotier.errors import Misconfigured, Unavailable

_TIMEOUT_SECONDS = 15
_LONGEST_FUNCTION_SECONDS = 900
_VARIABLES_BY_OUTPUT = {
    "QueueUrl": "TWOTIER_QUEUE_URL",
    "DeadLetterQueueUrl": "TWOTIER_DEAD_LETTER_QUEUE_URL",
    "ArchiveBucket": "TWOTIER_ARCHIVE_BUCKET",
}


@contextmanager
def aws_errors() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(
            f"AWS: {str(error).rstrip('.')}. Check your credentials, their rights, and AWS_REGION."
        ) from error


class Deployment:
    def __init__(self, name: str) -> None:
        self.name = name
        with aws_errors():
            self._session = boto3.Session()
        if not self._session.region_name:
            raise Misconfigured("No AWS region is set. Set AWS_REGION, as in AWS_REGION=us-east-1.")
        self.region: str = self._session.region_name

    @cached_property
    def parameters(self) -> Parameters:
        return self.parameters_under(self.options().get("KmsKeyArn"))

    def parameters_under(self, kms_key: str | None) -> Parameters:
        return Parameters(path_of(self.name), _TIMEOUT_SECONDS, kms_key)

    def describe(self) -> dict[str, Any] | None:
        """What CloudFormation says of the stack, if there is one."""
        with aws_errors():
            try:
                [stack] = self._client("cloudformation").describe_stacks(StackName=self.name)[
                    "Stacks"
                ]
            except ClientError as error:
                if "does not exist" not in str(error):
                    raise
                return None
        return dict(stack)

    def outputs(self) -> dict[str, str]:
        return _pairs(self._existing(), "Output")

    def tags(self) -> dict[str, str]:
        return {tag["Key"]: tag["Value"] for tag in (self.describe() or {}).get("Tags", [])}

    def has_output(self, name: str) -> bool:
        return name in _pairs(self.describe() or {}, "Output")

    def options(self) -> dict[str, str]:
        """The template's parameters as they are deployed. None before the first deploy."""
        return _pairs(self.describe() or {}, "Parameter")

    def variables(self) -> dict[str, str]:
        """The settings that the stack's functions have."""
        outputs = self.outputs()
        found = self.parameters.read([SETTINGS, SERVER_KEYS, *PROVIDER_SECRETS])
        found |= {
            name: outputs[key] for key, name in _VARIABLES_BY_OUTPUT.items() if key in outputs
        }
        options = self.options()
        if options.get("Bedrock") == "true":
            found["TWOTIER_PROVIDER"] = "bedrock"
        if embeddings := options.get("EmbeddingProvider"):
            found["TWOTIER_EMBEDDING_PROVIDER"] = embeddings
        return found | {"AWS_REGION": self.region}

    def lambda_quota(self) -> int:
        """How many functions the account may run at once in this region."""
        with aws_errors():
            limits = self._client("lambda").get_account_settings()["AccountLimit"]
        return int(limits["ConcurrentExecutions"])

    def run_sweep(self, event: dict[str, Any]) -> dict[str, Any]:
        name = self.outputs()["SweepFunction"]
        with aws_errors():
            reply = self._client("lambda", _LONGEST_FUNCTION_SECONDS).invoke(
                FunctionName=name, Payload=json.dumps(event)
            )
            result: dict[str, Any] = json.load(reply["Payload"])
        if "FunctionError" in reply:
            raise Unavailable(f"{result.get('errorMessage')} Run `twotier doctor`.")
        return result

    def _existing(self) -> dict[str, Any]:
        stack = self.describe()
        if not stack or not stack.get("Outputs"):
            raise Misconfigured(
                f"No stack named {self.name} is deployed in {self.region}. Check the name and "
                "AWS_REGION, or run `make deploy`."
            )
        return stack

    def _client(self, service: str, timeout_seconds: float = _TIMEOUT_SECONDS) -> Any:
        config = Config(connect_timeout=_TIMEOUT_SECONDS, read_timeout=timeout_seconds)
        return self._session.client(service, config=config)


def _pairs(stack: dict[str, Any], kind: str) -> dict[str, str]:
    return {item[f"{kind}Key"]: item[f"{kind}Value"] for item in stack.get(f"{kind}s", [])}
