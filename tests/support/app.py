"""The real handlers on real stores, in this process, with a queue that the test works by hand."""

import json
import re
import uuid
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import psycopg

from twotier.bootstrap import Services
from twotier.core.extraction.job_run import JobRun
from twotier.errors import QueueUnavailable
from twotier.handlers import api
from twotier.local.offline import OfflineChat, OfflineExtractor
from twotier.models.basics import group_key, user_key
from twotier.models.chat import Usage
from twotier.models.extraction import Extraction, Proposals
from twotier.settings import Settings

KEY = "a-server-key-for-the-tests-0123456789"


def lambda_context(seconds=120):
    return SimpleNamespace(
        aws_request_id=str(uuid.uuid4()), get_remaining_time_in_millis=lambda: seconds * 1000
    )


def http_event(method, target, body=None, headers=None):
    url = urlsplit(target)
    return {
        "version": "2.0",
        "rawPath": url.path,
        "rawQueryString": url.query,
        "queryStringParameters": dict(parse_qsl(url.query)),
        "headers": headers or {},
        "requestContext": {
            "http": {"method": method, "path": url.path},
            "requestId": str(uuid.uuid4()),
            "stage": "$default",
        },
        "body": body if body is None or isinstance(body, str) else json.dumps(body),
        "isBase64Encoded": False,
    }


class HeldQueue:
    """Keeps jobs until the test runs them."""

    def __init__(self):
        self.jobs = []
        self.is_down = False

    def send(self, job):
        if self.is_down:
            raise QueueUnavailable("SQS is not answering.")
        self.jobs.append(job)

    def retry_in(self, receipt, seconds):
        pass

    def redrive(self, limit):
        return 0


class ScriptedExtractor:
    """`script(request)` gives the fields of Proposals. It keeps each request that it saw."""

    name = "scripted"

    def __init__(self, script):
        self.script = script
        self.requests = []

    def extract(self, request, timeout_seconds):
        self.requests.append(request)
        nothing = {"reason": "", "facts": [], "memories": [], "summary": request.summary and "-"}
        return Extraction(Proposals(**nothing | self.script(request)), Usage())


@dataclass
class Reply:
    status: int
    headers: dict
    body: object


class App:
    """Keyword arguments are settings, or the parts that Services takes. None asks for the real."""

    def __init__(self, database_url, upstash, embedder, **changes):
        parts = {
            "embedder": embedder,
            "chat_model": OfflineChat(),
            "extractor": OfflineExtractor(),
            "queue": HeldQueue(),
        }
        parts |= {name: changes.pop(name) for name in parts.keys() & changes.keys()}
        settings = {
            "database_url": database_url,
            "upstash_redis_rest_url": upstash.url,
            "upstash_redis_rest_token": upstash.token,
            "api_keys": (KEY,),
            # Generous, so that a busy machine does not look like an outage.
            "redis_timeout_seconds": 10,
            "recall_timeout_seconds": 10,
            "store_timeout_seconds": 10,
            "embedding_timeout_seconds": 10,
        }
        self.services = Services(Settings(**settings | changes), **parts)
        self.queue = parts["queue"]
        self.upstash = upstash
        self._database_url = database_url
        self._handler = api.create_handler(self.services)

    def user(self, user_id=None):
        user_id = user_id or f"user-{uuid.uuid4()}"
        return User(self, user_id, {"authorization": f"Bearer {KEY}", "x-user-id": user_id})

    def group(self, group_id=None, author=None):
        """Acts on a group's memory. `author` is the User who is writing."""
        group_id = group_id or f"group-{uuid.uuid4()}"
        headers = {"authorization": f"Bearer {KEY}", "x-group-id": group_id}
        group = User(self, group_id, headers | ({"x-user-id": author.id} if author else {}))
        group.key = group_key(group_id)
        return group

    def user_with_token(self, user_id, token):
        return User(self, user_id, {"authorization": f"Bearer {token}"})

    def call(self, method, target, body=None, headers=None):
        result = self._handler(http_event(method, target, body, headers), lambda_context())
        headers, text = result["headers"], result["body"] or "null"
        is_events = headers.get("Content-Type", "").startswith("text/event-stream")
        return Reply(result["statusCode"], headers, text if is_events else json.loads(text))

    def work(self):
        """Runs every job that is waiting. One that fails stays first in line."""
        while self.queue.jobs:
            self.services.worker.work(self.queue.jobs[0], JobRun.lasting(120))
            self.queue.jobs.pop(0)

    def sql(self, query, values=None):
        with psycopg.connect(self._database_url, autocommit=True) as db:
            cursor = db.execute(query, values)
            return cursor.fetchall() if cursor.description else None

    def redis_keys(self, user):
        return sorted(self.upstash.command("KEYS", f"*{user.key}*"))

    def traces_of(self, word):
        """Every table and Redis key that holds the word, in any case."""
        tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'twotier'")
        search = "SELECT 1 FROM twotier.{} t WHERE t::text ILIKE %s LIMIT 1"
        found = [name for (name,) in tables if self.sql(search.format(name), [f"%{word}%"])]
        readers = {"list": ("LRANGE", 0, -1), "hash": ("HGETALL",), "zset": ("ZRANGE", 0, -1)}
        for key in self._own_redis_keys():
            command, *rest = readers.get(self.upstash.command("TYPE", key), ("GET",))
            if word.lower() in f"{key} {self.upstash.command(command, key, *rest)}".lower():
                found.append(key)
        return found

    def _own_redis_keys(self):
        """Tests share one Redis, so it also holds the users of other databases."""
        users = {key for (key,) in self.sql("SELECT key FROM twotier.users")}
        for key in self.upstash.command("KEYS", "*"):
            owner = re.search("[0-9a-g][0-9a-f]{31}", key)
            if owner is None or owner[0] in users:
                yield key

    def close(self):
        self.services.database.close()


class User:
    """`call` gives the whole reply. The other methods expect a 200, and give its body."""

    def __init__(self, app, user_id, headers):
        self.app, self.id, self.key, self.headers = app, user_id, user_key(user_id), headers

    def call(self, method, target, body=None):
        return self.app.call(method, target, body, self.headers)

    def ok(self, method, target, body=None):
        reply = self.call(method, target, body)
        assert reply.status == 200, reply.body
        return reply.body

    def get(self, target):
        return self.ok("GET", target)

    def post(self, target, **body):
        return self.ok("POST", target, body)

    def delete(self, target):
        return self.ok("DELETE", target)

    def record(self, session, *messages, **more):
        """A bare string is a user's message."""
        shaped = [m if isinstance(m, dict) else {"role": "user", "content": m} for m in messages]
        return self.post(f"/v1/sessions/{session}/messages", messages=shaped, **more)

    def say(self, text, session="s", **fields):
        return self.record(session, {"role": "user", "content": text, **fields})["ids"][0]

    def context(self, session=None, query=None, **more):
        return self.post("/v1/context", session_id=session, query=query, **more)

    def window(self, session="s"):
        return [message["content"] for message in self.context(session)["messages"]]

    def transcript(self, session="s"):
        page = self.get(f"/v1/sessions/{session}/messages?limit=200")
        return [message["content"] for message in page["messages"]]

    def recall(self, query, **more):
        return self.post("/v1/recall", query=query, **more)["results"]

    def facts(self):
        return self.get("/v1/facts")["facts"]

    def memories(self, history=False):
        page = self.get(f"/v1/memories?limit=200&history={str(history).lower()}")
        return sorted(memory["text"] for memory in page["memories"])

    def me(self):
        return self.get("/v1/me")
