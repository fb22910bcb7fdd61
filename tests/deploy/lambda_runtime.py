"""Runs a built function as Lambda does: under awslambdaric, with only its bundle to import from."""

import json
import os
import subprocess
import time
import uuid
from contextlib import contextmanager
from queue import SimpleQueue

from infra.deploy.tools import environment_of
from tests.support.loopback import LoopbackServer
from twotier.local.aws.environment import DUMMY_AWS

_NOBODY = 65534
_TIMEOUT_SECONDS = 120


@contextmanager
def sandboxed(command, bundle, variables, log):
    """With no home, and no right to write to the bundle, even when the tests run as root."""
    environment = {
        **DUMMY_AWS,
        "PATH": f"{environment_of('awslambdaric')}/bin:/usr/bin:/bin",
        "HOME": "/nonexistent",
        "LAMBDA_TASK_ROOT": str(bundle),
        "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
        **variables,
    }
    user = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with log.open("a") as output:
        process = subprocess.Popen(
            command, cwd=bundle, env=environment, stdout=output, stderr=output, **user
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class RuntimeApi(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.events, self._results = SimpleQueue(), SimpleQueue()

    def invoke(self, event):
        self.events.put(event)
        path, result = self._results.get(timeout=_TIMEOUT_SECONDS)
        assert path.endswith("/response"), result
        return result

    def serve(self, request, exchange):
        if not request.path.endswith("/invocation/next"):
            self._results.put((request.path, request.body))
            return exchange.send_json(202, {"status": "OK"})
        headers = {
            "Lambda-Runtime-Aws-Request-Id": uuid.uuid4(),
            "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:1:function:twotier",
        }
        body = json.dumps(self.events.get()).encode()
        headers["Lambda-Runtime-Deadline-Ms"] = int((time.time() + _TIMEOUT_SECONDS) * 1000)
        return exchange.send_body(200, body, "application/json", headers)


@contextmanager
def run_handler(handler, bundle, variables, log):
    """Gives a function that takes an event and returns the handler's result."""
    python = environment_of("awslambdaric") / "bin/python"
    with RuntimeApi() as api:
        variables = variables | {"AWS_LAMBDA_RUNTIME_API": api.url.removeprefix("http://")}
        with sandboxed([python, "-m", "awslambdaric", handler], bundle, variables, log):
            yield api.invoke
        api.events.put(None)  # frees the thread that waits for the next
