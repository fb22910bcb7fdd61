import asyncio
import json

import pytest
from anthropic import BadRequestError
from strands import Agent, tool
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.hooks import AfterModelCallEvent, BeforeToolCallEvent
from strands.models import CacheConfig
from strands.models.anthropic import AnthropicModel
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from tests.frameworks.checks import QUESTION, TOOL_TURN, run_example, teach, transcript
from tests.frameworks.conftest import KEY
from tests.frameworks.thinking_claude import FAIL
from twotier import AsyncClient
from twotier.frameworks.strands import MemoryHook

pytestmark = pytest.mark.usefixtures("claude")


@tool
def weather() -> str:
    """Gives the forecast."""
    return "Sunny."


def agent_with(hook, **more):
    cache = CacheConfig(strategy="auto")
    model = AnthropicModel(model_id="claude-haiku-5-5", max_tokens=99, cache_config=cache)
    return Agent(model=model, tools=[weather], hooks=[hook], callback_handler=None, **more)


def test_a_tool_turn_gets_one_context_and_leaves_the_history_clean(ada, claude, requests):
    teach(ada)
    requests.clear()
    agent = agent_with(MemoryHook(ada, "s"), system_prompt="Be brief.")
    agent(QUESTION)
    assert requests == ["context", "messages"]
    for prompt in claude.prompts:
        assert "Be brief." in str(prompt["system"])
        assert "York" in str(prompt["system"])
        assert "Kestrel" in prompt["messages"][0]["content"][1]["text"]
    asked, recalled = claude.prompts[0]["messages"][0]["content"]
    assert ("cache_control" in asked, "cache_control" in recalled) == (True, False)
    assert claude.prompts[1]["messages"][1]["content"][0]["type"] == "thinking"

    agent("Thanks!")
    assert claude.prompts[2]["messages"][0]["content"] == [{"type": "text", "text": QUESTION}]
    assert all("reasoningContent" in m["content"][0] for m in agent.messages[1::2])
    assert "<memory>" not in str([agent.messages, agent.system_prompt])
    assert transcript(ada) == [*TOOL_TURN, "user: Thanks!", "assistant: Noted."]


@pytest.mark.parametrize("is_summarised", [False, True])
def test_an_interrupt_that_another_process_resumes_is_recorded_once(
    ada, claude, tmp_path, is_summarised
):
    def process():
        sessions = SnapshotSessionManager("s", storage=LocalFileStorage(str(tmp_path)))
        agent = agent_with(MemoryHook(ada, "s"), session_manager=sessions)
        agent.hooks.add_callback(BeforeToolCallEvent, lambda event: event.interrupt("approve"))
        return agent

    [interrupt] = process()(QUESTION).interrupts
    teach(ada)
    agent = process()
    if is_summarised:
        manager = SummarizingConversationManager(preserve_recent_messages=1)
        manager.reduce_context(agent)
        assert QUESTION not in str(agent.messages)
    agent([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert agent.state.get() == {}
    assert "York" in str(claude.prompts[-1]["system"])
    assert transcript(ada) == TOOL_TURN


def test_retries_and_a_trimmed_history_record_the_turn_once(ada, claude):
    def retry_once(event):
        event.retry = len(claude.prompts) == 2
        if len(claude.prompts) == 4:
            event.agent.messages.clear()  # as the most drastic of context managers would

    agent = agent_with(MemoryHook(ada, "s"))
    agent.hooks.add_callback(AfterModelCallEvent, retry_once)
    claude.script.append(FAIL)
    with pytest.raises(BadRequestError):
        agent(QUESTION)
    agent(QUESTION)
    assert len(claude.prompts) == 4
    assert transcript(ada) == TOOL_TURN


def test_a_new_agent_in_an_old_session_is_given_the_window_on_every_turn(ada, claude):
    agent_with(MemoryHook(ada, "s"))(QUESTION)
    agent = agent_with(MemoryHook(ada, "s"))
    agent("Two.")
    agent("Three.")
    sent = [m["content"][0].get("text") for m in claude.prompts[-1]["messages"]]
    assert sent == [QUESTION, None, None, "Noted.", "Two.", "Noted.", "Three."]
    assert len(agent.messages) == 4


def test_one_hook_and_one_agent_keep_their_users_apart(memory, url, user_id, claude):
    client = AsyncClient(url, KEY)
    hook = MemoryHook(lambda state: client.user(state["user"]), lambda state: state["chat"])
    towns = {f"{user_id}-{town}": town for town in ("York", "Oslo", "Lima", "Pune")}
    for name, town in towns.items():
        memory.user(name).set_fact("location", town)

    async def serve(names):
        agent = agent_with(hook)
        for name in names:
            agent.messages.clear()
            state = {"user": name, "chat": "s"}
            async for _ in agent.stream_async(f"Weather in {towns[name]}?", invocation_state=state):
                pass

    async def together():
        async with client:
            await asyncio.gather(serve([*towns][:2]), serve([*towns][2:]))

    asyncio.run(together())
    for prompt in claude.prompts:
        [town] = [town for town in towns.values() if town in json.dumps(prompt)]
        assert town in str(prompt["system"])
    for name, town in towns.items():
        assert transcript(memory.user(name)) == [f"user: Weather in {town}?", *TOOL_TURN[1:]]


def test_an_async_client_in_plain_calls_is_told_what_to_use(url, user_id):
    agent = agent_with(MemoryHook(AsyncClient(url, KEY).user(user_id), "s", timeout_seconds=40))
    agent("One.")
    with pytest.raises(TypeError, match=r"Use twotier\.Client"):
        agent("Two.")


def test_it_answers_without_twotier(unreachable):
    user, options = unreachable
    assert str(agent_with(MemoryHook(user, "s", **options))(QUESTION)) == "Noted.\n"


@pytest.mark.usefixtures("memory")
def test_the_example_remembers_in_a_second_session(claude, capsys):
    run_example("with_strands.py")
    assert "vegetarian" in json.dumps(claude.prompts[1])
    assert capsys.readouterr().out == "Noted.\nNoted.\n"
