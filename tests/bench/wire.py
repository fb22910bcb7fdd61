"""A loopback proxy that delays what a client sends, as a network would, and counts round trips."""

import asyncio
import threading
from contextlib import suppress
from queue import SimpleQueue
from urllib.parse import urlsplit


class Wire:
    """A context manager. `.url` is the given one, by way of the proxy."""

    def __init__(self, url, delay_seconds=0):
        self._target, self._delay_seconds = urlsplit(url), delay_seconds
        self._given_url = url
        self.round_trips = 0

    def __enter__(self):
        ready = SimpleQueue()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        port, self._stop = ready.get()
        self.url = self._given_url.replace(f":{self._target.port}", f":{port}")
        return self

    def __exit__(self, *error):
        self._stop()
        self._thread.join()

    async def _serve(self, ready):
        loop, stopped = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        port = server.sockets[0].getsockname()[1]
        ready.put((port, lambda: loop.call_soon_threadsafe(stopped.set)))
        await stopped.wait()
        server.close()

    async def _connect(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target.port)
        is_answered = True

        async def send():
            nonlocal is_answered
            while data := await from_client.read(1 << 20):
                if is_answered:  # the first bytes of a call: the rest follow at no further cost
                    is_answered = False
                    self.round_trips += 1
                    await asyncio.sleep(self._delay_seconds)
                to_server.write(data)
            to_server.close()

        async def answer():
            nonlocal is_answered
            while data := await from_server.read(1 << 20):
                is_answered = True
                to_client.write(data)
            to_client.close()

        with suppress(ConnectionError, asyncio.CancelledError):
            await asyncio.gather(send(), answer())
