"""Starts each store that the env file does not name, and says where they are."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from twotier.settings import Settings

from ..aws.environment import REGION
from .postgres import PostgresServer, run_postgres
from .upstash import Upstash, run_upstash

if TYPE_CHECKING:
    from ..aws.sqs import Sqs


@dataclass(frozen=True)
class Stores:
    """None stands for a store that is not local."""

    postgres: PostgresServer | None
    upstash: Upstash | None
    sqs: "Sqs"

    def addresses(self, named: Settings, visibility_seconds: int) -> dict[str, Any]:
        """Makes the queues, and gives the settings that lead to them and to the local stores."""
        queue_url, dead_letter_queue_url = self.sqs.create_queues(visibility_seconds)
        found: dict[str, Any] = {
            "queue_url": queue_url,
            "dead_letter_queue_url": dead_letter_queue_url,
            "aws_endpoint_url_sqs": self.sqs.url,
            "aws_region": named.aws_region or REGION,
        }
        if self.postgres:
            found["database_url"] = SecretStr(self.postgres.url())
        if self.upstash:
            found["upstash_redis_rest_url"] = self.upstash.url
            found["upstash_redis_rest_token"] = SecretStr(self.upstash.token)
        if self.upstash and not self.postgres:
            # The same Valkey may have mirrored another database on its last run.
            digest = hashlib.sha256(named.require("database_url").encode()).hexdigest()
            found["redis_prefix"] = f"{named.redis_prefix}-{digest[:8]}"
        return found


@contextmanager
def run_stores(named: Settings, data_dir: Path, durable: bool) -> Iterator[Stores]:
    with ExitStack() as parts:
        postgres = upstash = None
        if named.database_url is None:
            postgres = parts.enter_context(run_postgres(data_dir, durable=durable))
        if named.upstash_redis_rest_url is None:
            upstash = parts.enter_context(run_upstash(data_dir))
        # Late, so that the handlers' code loads meanwhile: moto takes a second.
        from ..aws.sqs import run_sqs

        yield Stores(postgres, upstash, parts.enter_context(run_sqs()))
