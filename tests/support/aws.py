"""moto's AWS in this process, beside the queues and buckets that session fixtures keep in it."""

import os
from contextlib import contextmanager

import boto3
import moto

from tests.support.template import REGION

QUEUES, BUCKET = ("Jobs", "DeadLetters"), "archive"


@contextmanager
def mock_aws():
    """Like moto's own, but it removes only what a stack holds."""
    aws = moto.mock_aws()
    aws.start(reset=False)
    try:
        yield
    finally:
        for region in {REGION, os.environ.get("AWS_REGION", REGION)}:
            ssm = boto3.client("ssm", region_name=region)
            pages = ssm.get_paginator("describe_parameters").paginate()
            for name in list(pages.search("Parameters[].Name")):
                ssm.delete_parameter(Name=name)
        for name in QUEUES:
            for queue in boto3.resource("sqs").queues.filter(QueueNamePrefix=f"{name}.fifo"):
                queue.delete()
        if (bucket := boto3.resource("s3").Bucket(BUCKET)).creation_date:
            bucket.objects.delete()
            bucket.delete()
        aws.stop(remove_data=False)
