"""The stream function's server, in a thread of the test's process."""

import threading
from contextlib import contextmanager

from twotier.handlers.stream import StreamServer


@contextmanager
def run_stream_server(services):
    server = StreamServer(services)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server
    finally:
        server.uvicorn.should_exit = True  # not waited for: it takes a fifth of a second
