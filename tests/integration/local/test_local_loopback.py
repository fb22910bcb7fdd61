import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from starlette.responses import Response

from twotier.local.loopback import LoopbackServer


def test_the_port_is_open_only_from_the_start_to_the_end_of_the_block():
    with LoopbackServer(lambda request: Response()) as server:
        with pytest.raises(httpx.ConnectError):
            httpx.get(server.url)
        server.start()
        assert httpx.get(server.url).status_code == 200
    with LoopbackServer(lambda request: Response(), server.port) as again:
        assert again.url == server.url


def test_stopping_does_not_wait_for_a_request(caplog):
    arrived, release = threading.Event(), threading.Event()

    def respond(request):
        arrived.set()
        release.wait(30)
        return Response()

    with ThreadPoolExecutor(1) as pool:
        with LoopbackServer(respond) as server:
            server.start()
            asked = pool.submit(httpx.get, server.url, timeout=60)
            assert arrived.wait(30)
        assert asked.result().status_code == 500
        release.set()
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
