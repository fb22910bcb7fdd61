"""moto's S3 on loopback."""

import gzip
import logging
import uuid
from contextlib import contextmanager

import boto3


class S3:
    def __init__(self, url):
        self.url = url
        self.client = boto3.client("s3", endpoint_url=url, region_name="us-east-1")

    def create_bucket(self):
        """The settings that turn the archive on."""
        name = f"archive-{uuid.uuid4()}"
        self.client.create_bucket(Bucket=name)
        return {"archive_bucket": name, "aws_endpoint_url_s3": self.url, "aws_region": "us-east-1"}

    def objects(self, bucket):
        """The text of every object, by key."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        listed = [item for page in pages for item in page.get("Contents", [])]
        return {item["Key"]: self._text(bucket, item["Key"]) for item in listed}

    def _text(self, bucket, key):
        body = self.client.get_object(Bucket=bucket, Key=key)["Body"].read()
        return gzip.decompress(body).decode()


@contextmanager
def run_s3():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        yield S3(f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    finally:
        server.stop()
