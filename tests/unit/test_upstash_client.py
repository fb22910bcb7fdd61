"""`connect` reaches into the SDK's private names. This fails if a release moves or ignores them."""

import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from twotier.adapters.upstash.client import connect


@pytest.mark.parametrize(
    "command", [lambda redis: redis.get("k"), lambda redis: redis.pipeline().get("k").exec()]
)
def test_the_sdk_sends_through_the_client_that_has_our_timeout(command):
    with (
        ThreadPoolExecutor() as threads,
        socket.create_server(("127.0.0.1", 0)) as silent,
        connect(f"http://127.0.0.1:{silent.getsockname()[1]}", "token", 0.05) as redis,
    ):
        error = threads.submit(command, redis).exception(timeout=30)
    assert isinstance(error, httpx.TimeoutException)
