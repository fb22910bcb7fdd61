import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from anthropic import BadRequestError
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
)
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_core.load import dumps
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from tests.frameworks.checks import QUESTION, TOOL_TURN, run_example, teach, transcript
from tests.frameworks.conftest import KEY
from tests.frameworks.thinking_claude import FAIL
from twotier import AsyncClient
from twotier.frameworks.langchain import MemoryMiddleware

pytestmark = pytest.mark.usefixtures("claude")


def weather():
    """Gives the forecast."""
    return "Sunny. " * 20_000  # more than a message may hold


def agent_with(*middleware, output_version="v0", **more):
    model = ChatAnthropic(model="claude-haiku-5-5", max_tokens=99, output_version=output_version)
    return create_agent(model, [weather], middleware=middleware, **more)


def thread(name="s"):
    return {"configurable": {"thread_id": name}}


def ask(agent, text, session_id="s", **more):
    return agent.invoke({"messages": [text]}, thread(session_id), **more)["messages"]


@pytest.mark.parametrize("output_version", ["v0", "v1"])
def test_a_tool_turn_gets_one_context_and_leaves_the_state_clean(
    ada, claude, requests, output_version
):
    teach(ada)
    requests.clear()
    more = {"checkpointer": InMemorySaver(), "system_prompt": "Be brief."}
    agent = agent_with(MemoryMiddleware(ada), output_version=output_version, **more)
    modes = ["messages", "updates", "values"]
    streamed = list(agent.stream({"messages": [QUESTION]}, thread(), stream_mode=modes))
    assert requests == ["context", "messages"]
    for prompt in claude.prompts:
        assert prompt["system"].startswith("Be brief.\n\n<memory>")
        assert "York" in prompt["system"]
        assert "Kestrel" in prompt["messages"][0]["content"]
    assert claude.prompts[1]["messages"][1]["content"][0]["type"] == "thinking"

    history = ask(agent, "Thanks!")
    assert claude.prompts[2]["messages"][0]["content"] == QUESTION
    assert [m.content_blocks[0]["type"] for m in history[1::2]] == ["reasoning"] * 3
    assert "York" not in dumps(streamed) + str(list(agent.get_state_history(thread())))
    assert transcript(ada) == [*TOOL_TURN, "user: Thanks!", "assistant: Noted."]


def test_an_interrupt_that_another_process_resumes_is_recorded_once(ada, claude):
    def process():
        approval = HumanInTheLoopMiddleware({"weather": True})
        return agent_with(MemoryMiddleware(ada), approval, checkpointer=saver)

    saver = InMemorySaver()
    ask(process(), QUESTION)
    teach(ada)
    process().invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread())
    assert "York" in claude.prompts[-1]["system"]
    assert transcript(ada) == TOOL_TURN


def test_retries_and_a_summary_in_mid_turn_record_the_turn_once(ada, claude):
    retry = ModelRetryMiddleware(
        max_retries=1, initial_delay=0, retry_on=(Exception,), on_failure="error"
    )
    summary = SummarizationMiddleware(
        FakeListChatModel(responses=["A summary."]), trigger=("messages", 4), keep=("messages", 2)
    )
    agent = agent_with(MemoryMiddleware(ada), retry, summary, checkpointer=InMemorySaver())
    claude.script.extend([FAIL, FAIL, FAIL])
    with pytest.raises(BadRequestError):
        ask(agent, QUESTION)
    assert "A summary." in ask(agent, QUESTION)[0].text
    assert transcript(ada) == TOOL_TURN


def test_the_window_stands_in_for_history_that_the_app_did_not_send(ada, claude):
    graph = StateGraph(MessagesState).add_node("agent", agent_with(MemoryMiddleware(ada)))
    graph = graph.add_edge(START, "agent").compile()
    image = {"type": "image", "url": "https://example.com/a.png"}
    ask(graph, HumanMessage([{"type": "text", "text": "One."}, image], id="1"))
    own = ask(graph, HumanMessage("Two.", id="1"))
    ada.set_fact("location", "York")
    graph.invoke({"messages": [SystemMessage("Be brief."), *own, "Three."]}, thread())
    sent = claude.prompts[-1]
    assert sent["system"].startswith("Be brief.\n\n<memory>")
    assert [m["role"] for m in sent["messages"]] == ["user", "assistant"] * 2 + ["user"]
    assert "example.com/a.png" in json.dumps(sent["messages"][0])
    assert transcript(ada)[::2] == ["user: One.", "user: Two.", "user: Three."]


def test_two_agents_in_a_graph_record_the_question_once(ada, claude):
    graph = StateGraph(MessagesState)
    graph.add_sequence([(name, agent_with(MemoryMiddleware(ada))) for name in ("one", "two")])
    ask(graph.add_edge(START, "one").compile(), "Hello.")
    assert [m["role"] for m in claude.prompts[1]["messages"]] == ["user", "assistant"]
    assert transcript(ada) == ["user: Hello.", "assistant: Noted.", "assistant: Noted."]


@pytest.mark.parametrize("way", ["threads", "tasks", "tasks with the blocking client"])
def test_one_agent_keeps_its_users_apart(memory, url, user_id, claude, way):
    client = AsyncClient(url, KEY) if way == "tasks" else memory
    agent = agent_with(
        MemoryMiddleware(lambda runtime: client.user(runtime.context, agent="guide"))
    )
    towns = {f"{user_id}-{town}": town for town in ("York", "Oslo", "Lima")}
    for name, town in towns.items():
        memory.user(name).set_fact("location", town)

    def run(invoke, name):
        question = HumanMessage(f"Weather in {towns[name]}?", id="the-same")
        return invoke({"messages": [question]}, thread(), context=name)

    async def together():
        await asyncio.gather(*(run(agent.ainvoke, name) for name in towns))
        if client is not memory:
            await client.close()

    if way == "threads":
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: run(agent.invoke, name), towns))
    else:
        asyncio.run(together())
    for prompt in claude.prompts:
        [town] = [town for town in towns.values() if town in json.dumps(prompt)]
        assert town in prompt["system"]
    for name, town in towns.items():
        assert transcript(memory.user(name)) == [f"user: Weather in {town}?", *TOOL_TURN[1:]]
        assert memory.user(name).get_session("s").agent == "guide"


def test_it_answers_without_twotier(unreachable):
    user, options = unreachable
    assert ask(agent_with(MemoryMiddleware(user, **options)), QUESTION)[-1].text == "Noted."


def test_a_message_that_cannot_be_stored_costs_only_itself(ada, caplog):
    huge = HumanMessage([{"type": "text", "text": "word " * 12_000}] * 2)
    agent_with(MemoryMiddleware(ada, "s", top_k=0)).invoke({"messages": [huge, "Got it?"]})
    assert transcript(ada) == ["user: Got it?", "assistant: Noted."]
    assert "1 message(s) not saved" in caplog.text


def test_mistakes_say_what_to_do(ada, url):
    with pytest.raises(ValueError, match="thread_id"):
        agent_with(MemoryMiddleware(ada)).invoke({"messages": ["Hi"]})
    with pytest.raises(TypeError, match=r"client\.user\(user_id\), not a str"):
        ask(agent_with(MemoryMiddleware("ada")), "Hi")
    with pytest.raises(TypeError, match=r"Use twotier\.Client"):
        ask(agent_with(MemoryMiddleware(AsyncClient(url, KEY).user("ada"))), "Hi")
    with pytest.raises(TypeError, match="timeout_seconds"):
        MemoryMiddleware(ada, timeout=1)


@pytest.mark.usefixtures("memory")
def test_the_example_remembers_in_a_second_session(claude, capsys):
    run_example("with_langchain.py")
    assert "vegetarian" in json.dumps(claude.prompts[1])
    assert capsys.readouterr().out == "Noted.\nNoted.\n"
