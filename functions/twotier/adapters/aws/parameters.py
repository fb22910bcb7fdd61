"""A stack's settings in Parameter Store: a SecureString for each secret, and one for the rest."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from twotier.adapters.aws.clients import limit_idleness
from twotier.adapters.providers.table import MODEL_KEYS
from twotier.errors import Misconfigured, Unavailable

SETTINGS = "SETTINGS"
"""A JSON object of every variable that is no secret."""
SERVER_KEYS = "TWOTIER_API_KEYS"
PROVIDER_SECRETS = ("DATABASE_URL", "UPSTASH_REDIS_REST_TOKEN", *MODEL_KEYS)


def path_of(stack_name: str) -> str:
    return f"/twotier/{stack_name}"


def new_server_key() -> str:
    return f"twotier_{secrets.token_urlsafe(32)}"


def packed(variables: Mapping[str, str]) -> dict[str, str]:
    """Each secret by itself, and the rest as SETTINGS."""
    plain = {name: value for name, value in variables.items() if name not in PROVIDER_SECRETS}
    secret = {name: variables[name] for name in PROVIDER_SECRETS if name in variables}
    return {SETTINGS: json.dumps(plain, ensure_ascii=False, sort_keys=True)} | secret


def unpacked(settings: str, source: str) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in json.loads(settings).items()}
    except (ValueError, AttributeError):
        raise Misconfigured(
            f"{source} is not a JSON object of settings. See docs/deploy.md."
        ) from None


class Parameters:
    """What is written is encrypted with `kms_key`, or without one with AWS's own key."""

    def __init__(self, path: str, timeout_seconds: float, kms_key: str | None = None) -> None:
        self._path = path
        self._encryption = {"KeyId": kms_key} if kms_key else {}
        config = Config(
            connect_timeout=timeout_seconds,
            read_timeout=timeout_seconds,
            retries={"mode": "standard", "total_max_attempts": 3},
        )
        with self._translated():
            self._ssm = boto3.Session().client("ssm", config=config)
        limit_idleness(self._ssm)

    def read(self, names: Sequence[str]) -> dict[str, str]:
        """The variables that these parameters hold, in one call. A missing one is left out."""
        with self._translated():
            reply = self._ssm.get_parameters(
                Names=list(map(self._full, names)), WithDecryption=True
            )
        found = {item["Name"].rpartition("/")[2]: item["Value"] for item in reply["Parameters"]}
        return unpacked(found.pop(SETTINGS, "{}"), self._full(SETTINGS)) | found

    def store(self, variables: Mapping[str, str], tags: Mapping[str, str] | None = None) -> None:
        """Makes these the stack's variables, in place of all others but the server keys."""
        # The server keys are written back, so that they too come under this KMS key.
        for name, value in (packed(variables) | self.read([SERVER_KEYS])).items():
            self.put(name, value)
            if tags:
                self._tag(name, tags)
        if dropped := [self._full(name) for name in PROVIDER_SECRETS if name not in variables]:
            with self._translated():
                self._ssm.delete_parameters(Names=dropped)

    def put(self, name: str, value: str, *, overwrite: bool = True) -> None:
        """Without `overwrite`, a parameter that exists keeps its value."""
        with self._translated():
            try:
                self._ssm.put_parameter(
                    Name=self._full(name),
                    Value=value,
                    Type="SecureString",
                    Tier="Intelligent-Tiering",  # free up to 4 KB
                    Overwrite=overwrite,
                    **self._encryption,
                )
            except self._ssm.exceptions.ParameterAlreadyExists:
                return

    def _full(self, name: str) -> str:
        return f"{self._path}/{name}"

    def _tag(self, name: str, tags: Mapping[str, str]) -> None:
        with self._translated():
            self._ssm.add_tags_to_resource(
                ResourceType="Parameter",
                ResourceId=self._full(name),
                Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
            )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            # AWS's own message can quote a rejected value.
            cause = error.response["Error"]["Code"] if isinstance(error, ClientError) else error
            raise Unavailable(
                f"Parameter Store failed for {self._path}: {str(cause).rstrip('.')}. "
                "Check the AWS credentials, the region, and the rights to that path and to its "
                "KMS key."
            ) from None
