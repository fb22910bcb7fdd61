"""The FIFO queue. Each user has a message group for work, and one for turns that ride in jobs."""

import json
from functools import cached_property, partial
from typing import Any

from twotier.adapters.aws.clients import client, translated
from twotier.errors import QueueUnavailable
from twotier.models.basics import new_id
from twotier.models.jobs import Job
from twotier.settings import Settings

_translated = partial(translated, "sqs_unavailable", QueueUnavailable, "SQS")

_MAX_BODY_BYTES = 1024 * 1024
_LONG_POLL_SECONDS = 10


class SqsQueue:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.require("queue_url")
        self._dead_letter_url = settings.dead_letter_queue_url
        self._seconds = settings.queue_timeout_seconds
        self._client = partial(client, "sqs", settings.aws_region, settings.aws_endpoint_url_sqs)
        self._sqs = self._client(self._seconds)

    def send(self, job: Job) -> None:
        # Escaped to ASCII, because SQS refuses some characters that JSON allows.
        body = json.dumps(job.model_dump(mode="json"), separators=(",", ":"))
        if len(body) > _MAX_BODY_BYTES:
            raise QueueUnavailable("The turn is over the queue's 1 MiB. Send fewer messages.")
        # A turn or a forget must not wait behind work that keeps failing because a model is down.
        self._send(f"{job.user}-turns" if job.turn or job.forget_at else job.user, body)

    def retry_in(self, receipt: str, seconds: int) -> None:
        with _translated():
            self._sqs.change_message_visibility(
                QueueUrl=self._url, ReceiptHandle=receipt, VisibilityTimeout=seconds
            )

    def redrive(self, limit: int) -> int:
        moved = 0
        while self._dead_letter_url and moved < limit:
            with _translated():
                dead = self._dead_letters()
                for message in dead:
                    self._send(message["Attributes"]["MessageGroupId"], message["Body"])
                    self._sqs.delete_message(
                        QueueUrl=self._dead_letter_url, ReceiptHandle=message["ReceiptHandle"]
                    )
            if not dead:
                break
            moved += len(dead)
        return moved

    def _dead_letters(self) -> list[Any]:
        """A short poll can miss them. A long one takes time, so it is made only if some wait."""
        url, count = self._dead_letter_url, "ApproximateNumberOfMessages"
        asked = {"MaxNumberOfMessages": 10, "MessageSystemAttributeNames": ["MessageGroupId"]}
        reply = self._sqs.receive_message(QueueUrl=url, **asked)
        if not reply.get("Messages"):
            counted = self._sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[count])
            if int(counted["Attributes"][count]):
                reply = self._patient_sqs.receive_message(
                    QueueUrl=url, WaitTimeSeconds=_LONG_POLL_SECONDS, **asked
                )
        return list(reply.get("Messages", []))

    @cached_property
    def _patient_sqs(self) -> Any:
        return self._client(self._seconds + _LONG_POLL_SECONDS)

    def _send(self, group: str, body: str) -> None:
        # Jobs are safe to repeat, whereas SQS dropping one as a duplicate would delay work.
        with _translated():
            self._sqs.send_message(
                QueueUrl=self._url,
                MessageBody=body,
                MessageGroupId=group,
                MessageDeduplicationId=new_id(),
            )
