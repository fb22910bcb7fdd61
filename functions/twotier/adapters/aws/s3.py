"""The archive's objects: each a gzipped export page, at USER/SESSION_HASH/SEGMENT.jsonl.gz."""

import gzip
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from twotier.adapters.aws.clients import client, translated
from twotier.errors import ArchiveUnavailable
from twotier.models.basics import UserKey
from twotier.models.transfer import ExportPage, Record
from twotier.settings import Settings

_translated = partial(translated, "s3_unavailable", ArchiveUnavailable, "The archive in S3")

_TIMEOUT_SECONDS = 5
_KEYS_A_DELETE = 1000


class S3Bucket:
    """Every method raises ArchiveUnavailable when S3 does not answer."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bucket = settings.require("archive_bucket")

    @cached_property
    def _s3(self) -> Any:
        settings = self._settings
        return client("s3", settings.aws_region, settings.aws_endpoint_url_s3, _TIMEOUT_SECONDS)

    def put(self, user: UserKey, name: str, records: Sequence[Record]) -> None:
        line = ExportPage(version=1, records=list(records)).model_dump_json() + "\n"
        with _translated():
            self._s3.put_object(
                Bucket=self._bucket, Key=f"{user}/{name}", Body=gzip.compress(line.encode())
            )

    def get(self, user: UserKey, name: str) -> list[Record]:
        with _translated():
            body = self._s3.get_object(Bucket=self._bucket, Key=f"{user}/{name}")["Body"].read()
        return ExportPage.model_validate_json(gzip.decompress(body)).records

    def delete(self, user: UserKey, names: Sequence[str]) -> None:
        for start in range(0, len(names), _KEYS_A_DELETE):
            objects = [{"Key": f"{user}/{name}"} for name in names[start : start + _KEYS_A_DELETE]]
            with _translated():
                result = self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": objects})
            # S3 reports a refused key inside a 200.
            if refused := result.get("Errors"):
                raise ArchiveUnavailable(f"S3 would not delete an object: {refused[0]['Code']}.")

    def names(self, user: UserKey) -> list[str]:
        with _translated():
            lister = self._s3.get_paginator("list_objects_v2")
            pages = list(lister.paginate(Bucket=self._bucket, Prefix=f"{user}/"))
        found = (item["Key"] for page in pages for item in page.get("Contents", []))
        return [key.removeprefix(f"{user}/") for key in found]
