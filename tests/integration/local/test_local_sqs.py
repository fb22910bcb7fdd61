"""What the local SQS needs of moto's internals."""

import pytest
from moto.sqs.models import Queue

from twotier.local.errors import SqsRefused


def test_messages_are_counted_only_when_the_count_is_asked_for(sqs, monkeypatch):
    queue, _ = sqs.create_queues()
    counted, count = [], Queue.approximate_number_of_messages.fget
    spy = property(lambda self: counted.append(self.name) or count(self))
    monkeypatch.setattr(Queue, "approximate_number_of_messages", spy)
    name = queue.rpartition("/")[2]
    for text in ("a", "b"):
        ids = {"MessageGroupId": text, "MessageDeduplicationId": text}
        sqs.call("SendMessage", QueueUrl=queue, MessageBody=text, **ids)
    assert len(sqs.call("ReceiveMessage", QueueUrl=queue)["Messages"]) == 1
    assert name not in counted
    found = sqs.call("GetQueueAttributes", QueueUrl=queue, AttributeNames=["All"])["Attributes"]
    assert found["ApproximateNumberOfMessages"] == "1"
    assert name in counted


def test_an_error_keeps_its_code(sqs):
    with pytest.raises(SqsRefused, match=r"NonExistentQueue|QueueDoesNotExist"):
        sqs.call("PurgeQueue", QueueUrl=f"{sqs.url}/123456789012/missing")
