"""Hands jobs to today's worker as SQS does, so that their bodies are parsed."""

from tests.support.app import lambda_context
from twotier.handlers import extract


def deliver(app, bodies):
    for body in bodies:
        attributes = {"MessageGroupId": "group", "ApproximateReceiveCount": "1"}
        record = {"messageId": "1", "receiptHandle": "1", "body": body, "attributes": attributes}
        result = extract.create_handler(app.services)({"Records": [record]}, lambda_context())
        assert result == {"batchItemFailures": []}, body
    app.work()
