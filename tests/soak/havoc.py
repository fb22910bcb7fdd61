"""Breaks each dependency again and again, and kills handler processes, on seeded schedules."""

import os
import random
import re
import signal
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial

from tests.support.faults import DROP_REPLY, OUTAGES, Late

_FAULTS = (*OUTAGES, DROP_REPLY, "kill connections", "kill connections silently")
_LATE = Late(2.5)  # past the deadlines for Redis and SQS
_MORE_FAULTS = {"redis": (_LATE, "flush"), "sqs": (_LATE,), "postgres": (DROP_REPLY,)}
_FAULT_SECONDS = (0.3, 2.5)
_CALM_SECONDS = (1, 8)
_BETWEEN_KILLS_SECONDS = (0.5, 3)
_VISIBILITY_SECONDS = 10
_MAX_RECEIVES = 4


def hurry_the_queue(dependencies):
    """Shortens its waits from minutes to seconds, so that jobs also reach the dead letters."""
    queues, dead_arn = dependencies.queues, dependencies.queues.arn(dependencies.dead_url)
    policy = f'{{"deadLetterTargetArn": "{dead_arn}", "maxReceiveCount": {_MAX_RECEIVES}}}'
    attributes = {"VisibilityTimeout": str(_VISIBILITY_SECONDS), "RedrivePolicy": policy}
    queues.call("SetQueueAttributes", QueueUrl=dependencies.queue_url, Attributes=attributes)
    # The same length as before, so that Content-Length stays true.
    dependencies.sqs.rewrite = partial(
        re.sub, rb'("VisibilityTimeout": ?)(\d+)', lambda m: m[1] + b"1".rjust(len(m[2]))
    )


class Havoc:
    def __init__(self, dependencies, stack, seed):
        self.counts = Counter()
        self._dependencies, self._stack, self._seed = dependencies, stack, seed
        self._stopped = threading.Event()

    @contextmanager
    def raging(self):
        """Each dependency has a schedule of its own, so faults overlap."""
        lanes = [partial(self._disturb, name) for name in self._dependencies.proxies]
        threads = [threading.Thread(target=lane) for lane in [*lanes, self._kill_handlers]]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            for thread in threads:
                thread.join()

    def _disturb(self, name):
        chance, proxy = random.Random(f"{self._seed} {name}"), self._dependencies.proxies[name]
        while not self._stopped.wait(chance.uniform(*_CALM_SECONDS)):
            fault = chance.choice(_FAULTS + _MORE_FAULTS.get(name, ()))
            self.counts["faults"] += 1
            if fault == "flush":
                self._dependencies.flush_redis()
            elif str(fault).startswith("kill"):
                proxy.kill_connections(silently=fault.endswith("silently"))
            else:
                is_write = (name, fault) == ("postgres", DROP_REPLY)
                with proxy.failing(fault, b"COMMIT" if is_write else b""):
                    self._stopped.wait(chance.uniform(*_FAULT_SECONDS))
            if fault == _LATE:
                # A flush takes the fences that late writes need. docs/reliability.md says so.
                self._stopped.wait(2 * _LATE.seconds)

    def _kill_handlers(self):
        chance, killed = random.Random(f"{self._seed} kills"), set()
        while not self._stopped.wait(chance.uniform(*_BETWEEN_KILLS_SECONDS)):
            function = chance.choice([self._stack.api, self._stack.api, self._stack.worker])
            if alive := sorted(set(function.pids) - killed):
                killed.add(pid := chance.choice(alive))
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                    self.counts[f"{function.name} processes killed"] += 1
