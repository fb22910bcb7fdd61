"""The memory that `twotier import` needs for a large export: python -m tests.bench.imports [MB]"""

import json
import resource
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.exports import MARCH, chatgpt, gpt_message

_TIME = "2025-03-10T09:00:00Z"
# Passes both for stored messages and for a session.
_REPLY = json.dumps({"ids": [], "id": "s", "messages": 1, "started_at": _TIME, "active_at": _TIME})


class Sink(BaseHTTPRequestHandler):
    """Counts messages and stores nothing, so that only the command is measured."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    messages = 0

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        Sink.messages += len(body.get("messages", ()))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(_REPLY)))
        self.end_headers()
        self.wfile.write(_REPLY.encode())

    do_GET = do_PATCH = do_POST  # noqa: N815

    def log_message(self, *arguments):
        pass


def write_export(path, size_bytes):
    """Newest first and on one line, as ChatGPT writes it."""
    turn = [
        gpt_message("user", "How should I get my bees through the winter? " * 5),
        gpt_message("assistant", "Keep the hive dry, and leave them enough honey. 🐝 " * 50),
    ]
    with path.open("w") as file:
        count = 0
        while file.tell() < size_bytes:
            chat = chatgpt(f"chat-{count}", *turn * 10, start=MARCH - 3600 * count)
            file.write(("," if count else "[") + json.dumps(chat))
            count += 1
        file.write("]")
    return count


def main(megabytes=500):
    with TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        path = Path(folder, "conversations.json")
        chats = write_export(path, int(megabytes) * 10**6)
        url, began = f"http://127.0.0.1:{sink.server_port}", time.monotonic()
        words = ["import", path, "--url", url, "--api-key", "none", "--user", "ada"]
        command = [Path(sys.executable).with_name("twotier"), *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        sink.shutdown()
    assert Sink.messages == 20 * chats, done.stderr[-1000:]
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{megabytes} MB, {chats:,} conversations, {Sink.messages:,} messages: "
        f"{peak_bytes / 10**6:.0f} MB at most, {used.ru_utime + used.ru_stime:.0f} s of CPU, "
        f"{time.monotonic() - began:.0f} s in all"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
