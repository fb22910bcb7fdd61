"""All six dependencies, each behind a fault proxy, and a view of what the stores really hold."""

from collections import Counter
from contextlib import ExitStack, closing, contextmanager

import psycopg
from psycopg.rows import namedtuple_row
from pydantic import SecretStr

from tests.support.faults import HttpProxy, PostgresProxy
from tests.support.prompts import new_user_messages, texts
from tests.support.providers import FakeAnthropic, FakeGemini
from twotier.adapters.postgres.database import Database
from twotier.adapters.postgres.migrate import migrate
from twotier.local.stack import run_stack

_READERS = {"list": ("LRANGE", 0, -1), "hash": ("HGETALL",), "zset": ("ZRANGE", 0, -1)}
# moto counts in this order. The other way round, it misses a job that turns visible in between.
_QUEUED = ("ApproximateNumberOfMessagesNotVisible", "ApproximateNumberOfMessages")


def copying_extractor(system, prompt, schema):
    """Copies what is said into a memory, a fact and the summary, so that it gets everywhere."""
    new = new_user_messages(prompt).items()
    older = texts(prompt, "Previous summary") + texts(prompt, "Messages to summarise")
    return {
        "reason": "Copied.",
        "facts": [{"key": "latest", "value": text, "sources": [n]} for n, text in new],
        "memories": [{"text": f"Said: {text}", "sources": [n]} for n, text in new],
        "summary": " ".join(" ".join(text for _, text in older).split()[-40:]) or None,
    }


def echo(system, messages):
    return f"You said: {messages[-1]['text'].splitlines()[-1]}"


class Dependencies(ExitStack):
    """The proxies are `postgres`, `redis`, `gemini`, `anthropic`, `s3` and `sqs`."""

    def __init__(self, database_url, upstash, s3):
        super().__init__()
        with closing(Database(database_url, timeout_seconds=30)) as database:
            migrate(database)
        self.upstash, self._s3 = upstash, s3
        options = {"autocommit": True, "prepare_threshold": None, "row_factory": namedtuple_row}
        self._db = self.enter_context(psycopg.connect(database_url, **options))
        self.claude = self.enter_context(FakeAnthropic(echo, copying_extractor))
        self.embeddings = self.enter_context(FakeGemini())
        self.postgres = self.enter_context(PostgresProxy(database_url))
        self.redis = self.enter_context(HttpProxy(upstash.url))
        self.gemini = self.enter_context(HttpProxy(self.embeddings.url))
        self.anthropic = self.enter_context(HttpProxy(self.claude.url))
        self.s3 = self.enter_context(HttpProxy(s3.url))
        self.settings = s3.create_bucket() | {
            "aws_endpoint_url_s3": self.s3.url,
            "database_url": SecretStr(self.postgres.url),
            "upstash_redis_rest_url": self.redis.url,
            "upstash_redis_rest_token": SecretStr(upstash.token),
            "anthropic_base_url": self.anthropic.url,
            "anthropic_api_key": SecretStr(self.claude.key),
            "google_gemini_base_url": self.gemini.url,
            "gemini_api_key": SecretStr(self.embeddings.key),
            "embedding_dimensions": 64,
        }
        self.settings["redis_prefix"] = self.settings["archive_bucket"]

    def use_queues(self, sqs_url, queue_url, dead_letter_queue_url):
        """The caller also sets `queues` to their server, for `jobs_in`."""
        self.queue_url, self.dead_url = queue_url, dead_letter_queue_url
        self.sqs = self.enter_context(HttpProxy(sqs_url))
        self.settings |= {
            "aws_endpoint_url_sqs": self.sqs.url,
            "queue_url": queue_url,
            "dead_letter_queue_url": dead_letter_queue_url,
        }

    @contextmanager
    def serving(self, data_dir, sweep_every_seconds=3600, **changes):
        """Runs the local stack, with its real handler processes, on these dependencies."""

        def adjust(settings):
            queue_urls = settings.queue_url, settings.dead_letter_queue_url
            self.use_queues(settings.aws_endpoint_url_sqs, *queue_urls)
            return settings.model_copy(update=self.settings | changes)

        variables = {
            "DATABASE_URL": self.postgres.url,
            "UPSTASH_REDIS_REST_URL": self.redis.url,
            "UPSTASH_REDIS_REST_TOKEN": self.upstash.token,
            "ANTHROPIC_API_KEY": self.claude.key,
            "ANTHROPIC_BASE_URL": self.anthropic.url,
            "GEMINI_API_KEY": self.embeddings.key,
            "GOOGLE_GEMINI_BASE_URL": self.gemini.url,
        }
        with run_stack(
            data_dir, variables=variables, adjust=adjust, sweep_every_seconds=sweep_every_seconds
        ) as stack:
            self.queues = stack.stores.sqs
            yield stack

    @property
    def proxies(self):
        names = ("postgres", "redis", "gemini", "anthropic", "s3", "sqs")
        return {name: getattr(self, name) for name in names}

    def heal(self):
        for proxy in self.proxies.values():
            proxy.heal()

    def sql(self, query, values=None):
        cursor = self._db.execute(query, values)
        return cursor.fetchall() if cursor.description else None

    def redis_keys(self, user_key="*"):
        return self.upstash.command("KEYS", f"{self.settings['redis_prefix']}:{user_key}:*")

    def redis_value(self, key):
        command, *rest = _READERS.get(self.upstash.command("TYPE", key), ("GET",))
        return self.upstash.command(command, key, *rest)

    def flush_redis(self):
        self.upstash.command("FLUSHALL")

    def empty_stores(self):
        for table in (
            "sessions",
            "checks",
            "claims",
            "tombstones",
            "segments",
            "detached",
            "users",
        ):
            self.sql(f"DELETE FROM twotier.{table}")
        for key in self.redis_keys():
            self.upstash.command("DEL", key)
        bucket = self.settings["archive_bucket"]
        for key in self._s3.objects(bucket):
            self._s3.client.delete_object(Bucket=bucket, Key=key)

    def jobs_in(self, queue_url):
        reply = self.queues.call("GetQueueAttributes", QueueUrl=queue_url, AttributeNames=_QUEUED)
        return sum(map(int, reply["Attributes"].values()))

    def contents(self):
        """(place, the owner's key or None, text) for every row, Redis key and S3 object."""
        for (table,) in self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'twotier'"):
            rows = self.sql(
                f"SELECT u.key, t::text FROM twotier.{table} t LEFT JOIN twotier.users u"
                " ON u.id = (to_jsonb(t) ->> 'user_id')::bigint"
            )
            yield from ((table, owner, text) for owner, text in rows)
        for key in self.redis_keys():
            _, owner, kind, *_ = key.split(":")
            yield f"redis {kind}", owner, f"{key} {self.redis_value(key)}"
        for name, text in self._s3.objects(self.settings["archive_bucket"]).items():
            yield "s3", name.partition("/")[0], f"{name} {text}"

    def traces_of(self, word):
        """The places that hold the word, in any case."""
        return {place for place, _, text in self.contents() if word.lower() in text.lower()}

    def belongings_of(self, user_key):
        return Counter(place for place, owner, _ in self.contents() if owner == user_key)
