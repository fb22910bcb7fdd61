"""What invokes the worker and the sweep: Lambda's SQS poller, and a schedule."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ..errors import SqsRefused
from .environment import REGION
from .lambdas import Function, InvocationFailed, ProcessEnded

if TYPE_CHECKING:
    from .sqs import Sqs

logger = logging.getLogger("twotier")

_BATCH_SIZE = 10
# On AWS a dead worker's jobs wait out the visibility timeout. Here that would be minutes idle.
_AFTER_CRASH_SECONDS = 1


class Poller:
    """Hands batches to `worker` from `start()` until `close()`."""

    def __init__(self, sqs: "Sqs", queue_url: str, worker: Function) -> None:
        self._sqs = sqs
        self._queue_url = queue_url
        self._queue_arn = sqs.arn(queue_url)
        self._worker = worker
        self._receiving = threading.Lock()
        self._closed = False

    def start(self) -> None:
        for _ in range(self._worker.concurrency):
            threading.Thread(target=self._poll, name="sqs-poller", daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _poll(self) -> None:
        while True:
            # One long poll at a time, so that a new message wakes one thread.
            with self._receiving:
                if self._closed:
                    return
                reply = self._sqs.call(
                    "ReceiveMessage",
                    QueueUrl=self._queue_url,
                    MaxNumberOfMessages=_BATCH_SIZE,
                    MessageSystemAttributeNames=["All"],
                    WaitTimeSeconds=20,
                )
            if reply.get("Messages") and not self._closed:
                self._deliver(reply["Messages"])

    def _deliver(self, messages: list[dict[str, Any]]) -> None:
        try:
            result = self._worker.invoke({"Records": list(map(self._record, messages))})
        except ProcessEnded:
            self._call_on(
                "ChangeMessageVisibilityBatch", messages, VisibilityTimeout=_AFTER_CRASH_SECONDS
            )
        except InvocationFailed as error:
            logger.warning("The worker failed, and will be tried again: %s", error)
        else:
            failed = {f["itemIdentifier"] for f in (result or {}).get("batchItemFailures", [])}
            if done := [message for message in messages if message["MessageId"] not in failed]:
                self._call_on("DeleteMessageBatch", done)

    def _call_on(self, action: str, messages: list[dict[str, Any]], **fields: int) -> None:
        entries = [
            {"Id": message["MessageId"], "ReceiptHandle": message["ReceiptHandle"], **fields}
            for message in messages
        ]
        # A message may have been purged or dead-lettered meanwhile.
        with suppress(SqsRefused):
            self._sqs.call(action, QueueUrl=self._queue_url, Entries=entries)

    def _record(self, message: dict[str, Any]) -> dict[str, Any]:
        return {
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
            "attributes": message["Attributes"],
            "messageAttributes": {},
            "md5OfBody": message["MD5OfBody"],
            "eventSource": "aws:sqs",
            "eventSourceARN": self._queue_arn,
            "awsRegion": REGION,
        }


@contextmanager
def run_schedule(function: Function, every_seconds: float) -> Iterator[None]:
    stopped = threading.Event()

    def run() -> None:
        while not stopped.wait(every_seconds):
            try:
                function.invoke({})
            except InvocationFailed as error:
                if not stopped.is_set():
                    logger.warning("`%s` failed, and will run again: %s", function.name, error)

    threading.Thread(target=run, name="schedule", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
