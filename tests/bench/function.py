"""The deployed API handler in a process of its own. It answers a line of JSON with another.

An event gives the reply. A string gives the floor of a context: one embedding and one query.
"""

import json
import os
import sys
import time
from types import SimpleNamespace

from twotier.handlers.api import handler
from twotier.handlers.runtime import deployed_services

_CONTEXT = SimpleNamespace(aws_request_id="bench", get_remaining_time_in_millis=lambda: 30_000)


def _floor(text):
    services = deployed_services()
    services.embedder.embed_query(text, 10)
    services.database.run(lambda db: db.execute("SELECT 1"))


def main():
    answers = os.fdopen(int(sys.argv[1]), "w")  # the handler logs to standard output
    for asked in map(json.loads, sys.stdin):
        start = time.perf_counter()
        reply = _floor(asked) if isinstance(asked, str) else handler(asked, _CONTEXT)
        seconds = time.perf_counter() - start
        answer = {"reply": reply, "seconds": seconds, "anthropic": "anthropic" in sys.modules}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
