"""moto's SQS on loopback. Queues live in memory: the sweep makes good what a restart loses."""

import json
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from moto.backends import get_backend
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.core.request import Request as MotoRequest
from moto.sqs.responses import SQSResponse
from starlette.responses import JSONResponse, Response

from ..errors import SqsRefused
from ..loopback import LoopbackServer, Request

# How often a long poll looks for a message whose visibility timeout has run out.
_RECHECK_SECONDS = 1.0
_CHANGES = ("SendMessage", "DeleteMessage", "ChangeMessageVisibility")
_JSON = "application/x-amz-json-1.0"


class Sqs:
    def __init__(self) -> None:
        self.server = LoopbackServer(self._respond)
        self.url = self.server.url
        # moto is not thread-safe, and its own long poll spins while a message group is in flight.
        # So it gets one call at a time, and the waiting is done here.
        self._changed = threading.Condition()
        self._closed = False
        self._short_polls: Counter[str] = Counter()

    def create_queues(
        self, visibility_seconds: int = 30, max_receives: int = 12
    ) -> tuple[str, str]:
        """The URLs of a new FIFO queue and of its dead-letter queue."""
        name = f"twotier-{secrets.token_hex(4)}"
        fifo = {"FifoQueue": "true"}
        dead = self.call("CreateQueue", QueueName=f"{name}-dead.fifo", Attributes=fifo)["QueueUrl"]
        redrive = {"deadLetterTargetArn": self.arn(dead), "maxReceiveCount": max_receives}
        attributes = fifo | {
            "RedrivePolicy": json.dumps(redrive),
            "VisibilityTimeout": str(visibility_seconds),
        }
        jobs = self.call("CreateQueue", QueueName=f"{name}.fifo", Attributes=attributes)["QueueUrl"]
        return jobs, dead

    def arn(self, queue_url: str) -> str:
        reply = self.call("GetQueueAttributes", QueueUrl=queue_url, AttributeNames=["QueueArn"])
        return str(reply["Attributes"]["QueueArn"])

    def call(self, action: str, **parameters: Any) -> dict[str, Any]:
        """Calls the SQS API from this process, with no client and no credentials."""
        response = self._serve(action, parameters)
        if response.status_code != 200:
            raise SqsRefused(bytes(response.body).decode())
        return _parsed(response)

    def end_long_polls(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _respond(self, request: Request) -> Response:
        service, _, action = request.headers.get("X-Amz-Target", "").partition(".")
        try:
            parameters = json.loads(request.body)
        except ValueError:
            parameters = None
        if service != "AmazonSQS" or not isinstance(parameters, dict):
            return JSONResponse({"message": "Only SQS's JSON protocol is served here."}, 400)
        if action == "ReceiveMessage" and not parameters.get("WaitTimeSeconds"):
            # A short poll asks only some of SQS's servers. Here, every other one finds nothing.
            queue = str(parameters.get("QueueUrl"))
            self._short_polls[queue] += 1
            if self._short_polls[queue] % 2:
                return JSONResponse({}, media_type=_JSON)
        return self._serve(action, parameters)

    def _serve(self, action: str, parameters: dict[str, Any]) -> Response:
        with self._changed:
            if action == "ReceiveMessage":
                return self._receive(parameters)
            if action.startswith(_CHANGES):
                self._changed.notify_all()
            return _call_moto(self.url, action, parameters)

    def _receive(self, parameters: dict[str, Any]) -> Response:
        deadline = time.monotonic() + parameters.get("WaitTimeSeconds", 0)
        while True:
            response = _call_moto(self.url, "ReceiveMessage", parameters | {"WaitTimeSeconds": 0})
            left = deadline - time.monotonic()
            found = response.status_code != 200 or _parsed(response).get("Messages")
            if found or left <= 0 or self._closed:
                return response
            self._changed.wait(min(left, _RECHECK_SECONDS))


def _parsed(response: Response) -> dict[str, Any]:
    return dict(json.loads(bytes(response.body) or "{}"))


def _call_moto(url: str, action: str, parameters: dict[str, Any]) -> Response:
    """The one use of moto's internals. test_local_sqs.py fails if they move.

    Its public ways do not fit: `mock_aws` takes over boto3 in the whole process, and its server
    needs Flask and cannot be given one call at a time.
    """
    queues = get_backend("sqs")[DEFAULT_ACCOUNT_ID][SQSResponse.default_region].queues
    if queue := queues.get(str(parameters.get("QueueUrl")).rpartition("/")[2]):
        # moto counts a queue's messages whenever it reads any attribute, which slows a long queue.
        names, count = type(queue).BASE_ATTRIBUTES, action == "GetQueueAttributes"
        queue.BASE_ATTRIBUTES = [n for n in names if count or not n.startswith("Approximate")]
    headers = {"Content-Type": _JSON, "X-Amz-Target": f"AmazonSQS.{action}"}
    request = MotoRequest.from_primitives("POST", f"{url}/", headers, json.dumps(parameters))
    status, reply_headers, body = SQSResponse.dispatch(request)
    kept = {k: str(v) for k, v in reply_headers.items() if k.lower() != "content-length"}
    return Response(body, status, kept)


@contextmanager
def run_sqs() -> Iterator[Sqs]:
    sqs = Sqs()
    with sqs.server:
        sqs.server.start()
        try:
            yield sqs
        finally:
            sqs.end_long_polls()
