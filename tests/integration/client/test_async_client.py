"""What only `AsyncClient` has to get right. Most tests of the clients run with both."""

import asyncio
import inspect
import threading

import httpx
import pytest
from anthropic import AsyncAnthropic

from tests.support.app import KEY
from tests.support.fake_model import Hold
from tests.support.fake_tool_user import FakeToolUser
from tests.support.loopback import LoopbackServer
from tests.support.served_app import NO_REPLY
from twotier import ApiError, AsyncClient, AsyncUser, Client, User

pytest_plugins = ["tests.support.served_fixtures"]


@pytest.mark.parametrize(("blocking", "awaited"), [(Client, AsyncClient), (User, AsyncUser)])
def test_both_clients_have_the_same_methods_and_parameters(blocking, awaited):
    def methods(owner):
        found = inspect.getmembers(owner, inspect.isfunction)
        names = {n: list(inspect.signature(f).parameters) for n, f in found if n[0] != "_"}
        return {name: parameters for name, parameters in names.items() if name != "aclose"}

    assert methods(blocking) == methods(awaited)
    assert not any(inspect.iscoroutinefunction(getattr(blocking, n)) for n in methods(blocking))


def test_the_other_clients_pool_is_refused():
    with httpx.Client() as pool, pytest.raises(TypeError, match=r"give an httpx\.AsyncClient"):
        AsyncClient("http://127.0.0.1:1", KEY, http_client=pool)


def test_a_call_that_hangs_holds_up_no_other_and_cancelling_it_hangs_up(served, monkeypatch):
    start, started_by = threading.Thread.start, []

    def noted(thread):
        started_by.append(threading.current_thread())
        start(thread)

    async def scenario():
        async with AsyncClient(served.url, KEY) as client:
            ada = client.user(served.user_id)
            served.faults.append(NO_REPLY)
            hanging = asyncio.create_task(ada.status())
            while served.faults:
                await asyncio.sleep(0.001)
            await asyncio.gather(ada.set_fact("pet", "cat"), ada.set_fact("name", "Ada"))
            hanging.cancel()
            with pytest.raises(asyncio.CancelledError):
                await hanging
            async with asyncio.timeout(10):
                while served.connections[0].fileno() != -1:
                    await asyncio.sleep(0.001)
            return await ada.get_facts()

    monkeypatch.setattr(threading.Thread, "start", noted)
    assert asyncio.run(scenario()).facts == {"pet": "cat", "name": "Ada"}
    assert threading.current_thread() not in started_by


class StallingStream(LoopbackServer):
    """Sends one piece, then waits for the client to hang up."""

    def serve(self, request, exchange):
        if request.path == "/health":
            return exchange.send_json(200, {"status": "ok", "stream_url": "/stream"})

        def chunks(hold):
            yield b'event: delta\ndata: {"text": "One"}\n\n'
            hold.block(exchange)

        self.hold = Hold()
        return exchange.send_chunks("text/event-stream", chunks(self.hold))


def test_a_stream_that_is_left_or_cancelled_hangs_up():
    async def scenario(server):
        async with AsyncClient(server.url, KEY) as client:
            async with client.user("ada").chat_stream("s", "Hi") as stream:
                assert await anext(stream) == "One"
                with pytest.raises(ApiError, match="until_done"):
                    _ = stream.reply
            assert server.hold.abandoned.wait(10)

            stream = client.user("ada").chat_stream("s", "Hi")
            assert await anext(stream) == "One"
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(stream.until_done(), 0.01)
            assert server.hold.abandoned.wait(10)
            with pytest.raises(ApiError, match="closed"):
                await stream.until_done()

    with StallingStream() as server:
        asyncio.run(scenario(server))


def test_the_tools_work_with_the_async_runner(served):
    async def converse(model):
        async with (
            AsyncClient(served.url, KEY) as client,
            AsyncAnthropic(api_key=model.key, base_url=model.url) as sdk,
        ):
            await sdk.beta.messages.tool_runner(
                model="claude-haiku-5-5",
                max_tokens=100,
                tools=client.user(served.user_id).anthropic_tools(),
                thread=False,
                messages=[{"role": "user", "content": "Hello"}],
            ).until_done()

    with FakeToolUser(
        lambda _: ("remember", {"text": "Has a cat called Miso."}),
        lambda _: ("recall", {"query": "cat"}),
        lambda _: ("forget_memory", {"id": "unknown"}),
    ) as model:
        asyncio.run(converse(model))
    assert [result.get("is_error") for result in model.results] == [None, None, True]
    assert "Miso" in str(model.results[1]["content"])


def test_the_blocking_client_owes_nothing_to_a_loop_that_it_is_called_in(served):
    served.user.remember("Likes tea.", "Keeps bees.")

    async def begin():
        memories = served.user.list_memories()
        return next(memories), memories

    first, rest = asyncio.run(begin())
    assert {memory.text for memory in [first, *rest]} == {"Likes tea.", "Keeps bees."}
