"""The migrate function: a CloudFormation custom resource that readies a stack for its new code."""

import os

import httpx
from aws_lambda_powertools.utilities.typing import LambdaContext
from tenacity import retry, stop_after_attempt, wait_incrementing

from twotier.adapters.aws.parameters import SERVER_KEYS, new_server_key
from twotier.adapters.postgres.diagnosis import migrate_and_report
from twotier.errors import Misconfigured, TwotierError
from twotier.handlers.runtime import Event, Runtime
from twotier.handlers.telemetry import log_crash, logger, traced

_ANSWER_ATTEMPTS = 3
_ANSWER_TIMEOUT_SECONDS = 8
_MAX_REASON_CHARS = 1_000  # CloudFormation takes 4 KB in all


def handler(event: Event, context: LambdaContext) -> None:
    """Answers whatever happens, since CloudFormation would otherwise wait for its timeout."""
    with traced(context.aws_request_id):
        try:
            status, reason = "SUCCESS", _handle(event)
        except TwotierError as error:
            status, reason = "FAILED", str(error)
        except Exception as error:  # noqa: BLE001 - it becomes the deploy's failure
            log_crash(error)
            status = "FAILED"
            reason = f"{type(error).__name__}. Search the log for {context.aws_request_id}."
        logger().info("migration", extra={"status": status, "detail": reason})
        _answer(event, status, reason)


def _handle(event: Event) -> str:
    if event["RequestType"] == "Delete":
        return "The data and the keys are left as they are."
    if _is_rollback(event):
        # If this failed too, say with Postgres still down, the stack would be stuck.
        return "The previous release works with the schema as it is."
    runtime = Runtime(os.environ)  # A new one: the last deploy may have failed on a wrong URL.
    services = runtime.services()
    if services.settings.database_url is None:
        raise Misconfigured(
            f"{os.environ['TWOTIER_PARAMETER_PATH']}/DATABASE_URL is not in Parameter Store. "
            "Store the settings with `make settings`, then deploy again. See docs/deploy.md."
        )
    report = migrate_and_report(services.database)
    if os.environ.get("TWOTIER_PARAMETERS"):
        runtime.parameters.put(SERVER_KEYS, new_server_key(), overwrite=False)
    return report


def _is_rollback(event: Event) -> bool:
    """A release is the ARN of a function version, and those only count upwards."""
    if event["RequestType"] != "Update":
        return False
    new, old = (
        int(event[properties]["Release"].rpartition(":")[2])
        for properties in ("ResourceProperties", "OldResourceProperties")
    )
    return new < old


def _answer(event: Event, status: str, reason: str) -> None:
    answer = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")} | {
        "Status": status,
        "Reason": reason[:_MAX_REASON_CHARS],
        "PhysicalResourceId": event.get("PhysicalResourceId", "twotier-schema"),
    }
    _put(event["ResponseURL"], answer)


@retry(stop=stop_after_attempt(_ANSWER_ATTEMPTS), wait=wait_incrementing(1, 1), reraise=True)
def _put(url: str, answer: Event) -> None:
    # The URL is signed for an empty content type. It is a secret too, so no error may name it.
    headers = {"Content-Type": ""}
    response = httpx.put(url, json=answer, headers=headers, timeout=_ANSWER_TIMEOUT_SECONDS)
    if not response.is_success:
        raise RuntimeError(f"CloudFormation refused the answer with {response.status_code}.")
