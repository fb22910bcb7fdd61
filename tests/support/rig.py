"""The real handlers and SDKs in this process, with a fault proxy before every dependency."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from tests.support.app import App, lambda_context
from twotier.adapters.upstash import layout
from twotier.handlers import extract, sweep
from twotier.local.errors import SqsRefused

_REAL_PARTS = dict.fromkeys(["chat_model", "extractor", "queue"])
_MAX_RECEIVES = 3


class Rig(ExitStack):
    """Plays Lambda's SQS poller by hand, so that a test decides when each job runs."""

    def __init__(self, dependencies, sqs):
        super().__init__()
        self.dependencies, self._sqs = dependencies, sqs
        dependencies.queues = sqs
        dependencies.use_queues(sqs.url, *sqs.create_queues(300, _MAX_RECEIVES))
        self._received = {}
        self.app = self.new_app()
        self._worker = self.new_app().services
        self._threads = self.enter_context(ThreadPoolExecutor())

    def new_app(self, database_url=None, **changes):
        """Like another Lambda instance: it has connections of its own."""
        settings = self.dependencies.settings | {"queue_timeout_seconds": 10, "window_messages": 4}
        url = settings.pop("database_url").get_secret_value()
        url = database_url or url
        app = App(url, self.dependencies.upstash, None, **_REAL_PARTS | settings | changes)
        self.callback(app.close)
        return app

    def impatient(self, user, *names):
        """The same user, at an instance that soon gives up on the named deadlines."""
        return self.new_app(**{f"{name}_timeout_seconds": 0.3 for name in names}).user(user.id)

    def receive(self, queue_url=None):
        queue_url = queue_url or self.dependencies.queue_url
        options = {"MaxNumberOfMessages": 10, "MessageSystemAttributeNames": ["All"]}
        reply = self._sqs.call("ReceiveMessage", QueueUrl=queue_url, **options)
        messages = [message | {"QueueUrl": queue_url} for message in reply.get("Messages", [])]
        self._received |= {message["MessageId"]: message for message in messages}
        return messages

    def deliver(self, messages):
        """Runs the worker, deletes the jobs that it finished, and gives the others."""
        records = [
            {
                "messageId": message["MessageId"],
                "receiptHandle": message["ReceiptHandle"],
                "body": message["Body"],
                "attributes": message["Attributes"],
            }
            for message in messages
        ]
        result = extract.create_handler(self._worker)({"Records": records}, lambda_context())
        failed = {failure["itemIdentifier"] for failure in result["batchItemFailures"]}
        for message in messages:
            if message["MessageId"] not in failed:
                self._call_on("DeleteMessage", message)
        return [message for message in messages if message["MessageId"] in failed]

    def work(self):
        """Tries every job that can be had, and counts the failures. They can be had again."""
        failed = []
        while messages := self.receive():
            for message in self.deliver(messages):
                self._call_on("ChangeMessageVisibility", message, VisibilityTimeout=300)
                failed.append(message)
        for message in failed:
            self._call_on("ChangeMessageVisibility", message, VisibilityTimeout=0)
        return len(failed)

    def finish_work(self):
        assert self.work() == 0

    def work_until_dead(self):
        while self.work():
            pass
        assert self.dependencies.jobs_in(self.dependencies.dead_url)

    def sweep(self):
        return sweep.create_handler(self._worker)({}, lambda_context())

    def catch_up(self):
        """Leaves the stores as they would be a day later: all extracted, and all archived."""
        self.finish_work()
        self.sweep()
        self.finish_work()

    def reset(self):
        self.dependencies.heal()
        for url in (self.dependencies.queue_url, self.dependencies.dead_url):
            while self._received or self.receive(url):
                with suppress(SqsRefused):  # it has moved to the other queue
                    self._call_on("DeleteMessage", self._received.popitem()[1])
        self.dependencies.empty_stores()

    @contextmanager
    def held(self, gate, action):
        """Runs the block while `action` waits at the gate, and gives its future."""
        running = self._threads.submit(action)
        try:
            gate.wait_until_reached()
            yield running
        finally:
            gate.open()
            running.exception()

    def _call_on(self, action, message, **fields):
        queue_url, receipt = message["QueueUrl"], message["ReceiptHandle"]
        self._sqs.call(action, QueueUrl=queue_url, ReceiptHandle=receipt, **fields)


def mirrored(dependencies, user_key, session="s"):
    """The window's texts and the facts, straight from Redis: a request would repair them."""
    keys = layout.Keys(dependencies.settings["redis_prefix"], user_key)
    entries = (dependencies.redis_value(keys.window(session)) or [])[:-1]
    fields = dependencies.redis_value(keys.facts) or []
    facts = dict(zip(fields[::2], fields[1::2], strict=True))
    texts = [json.loads(entry)["content"] for entry in entries]
    return texts, {key: value for key, value in facts.items() if not key.startswith(".")}
