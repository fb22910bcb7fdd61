import asyncio
import json

import httpx
import pytest
from agents import Agent, RunConfig, Runner, RunState, SQLiteSession, UserError, function_tool
from agents.run_config import ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tracing import trace
from agents.tracing.traces import NoOpTrace
from openai.types.responses import ResponseReasoningItem

from tests.frameworks.checks import QUESTION, TOOL_TURN, run_example, teach, transcript
from tests.frameworks.conftest import KEY
from twotier import AsyncClient, Client
from twotier.frameworks.openai_agents import MemorySession

CALL = function_call("weather", {}, call_id="call_1")
REPLY = assistant_message("Noted.", item_id="__fake_id__")


def weather() -> str:
    """Gives the forecast."""
    return "Sunny."


def thought(model):
    source = {"provider_data": {"model": model}}
    return ResponseReasoningItem(id=f"rs_{model}", type="reasoning", summary=[], **source)


def agent_with(*steps, needs_approval=False):
    tools = [function_tool(weather, needs_approval=needs_approval)]
    return Agent(name="Guide", instructions="Be brief.", tools=tools, model=ScriptedModel(steps))


def ask(agent, text, session, config=None):
    return Runner.run_sync(agent, text, session=session, run_config=session.run_config(config))


def kinds(items):
    return [item.get("role") or item["type"] for item in items]


def test_tracing_is_off():
    assert isinstance(trace("Any"), NoOpTrace)


def test_a_tool_turn_gets_one_context_and_the_window_is_the_history(ada, requests):
    teach(ada)
    requests.clear()
    agent, session = agent_with([CALL], [REPLY], [REPLY]), MemorySession(ada, "s")
    result = ask(agent, QUESTION, session)
    assert requests == ["context"] * 2 + ["messages"] * 3
    first, second = agent.model.calls
    assert first.system_instructions.startswith("Be brief.\n\n<memory>")
    assert "York" in first.system_instructions
    assert "Kestrel" in first.input[0]["content"]
    assert (second.system_instructions, second.input[:1]) == (
        first.system_instructions,
        first.input,
    )
    assert "<memory>" not in str(result.to_input_list())

    ask(agent, "Thanks!", session)
    sent = agent.model.last_call.input
    assert kinds(sent) == ["user", "function_call", "function_call_output", "assistant", "user"]
    assert sent[0]["content"] == QUESTION
    assert transcript(ada) == [*TOOL_TURN, "user: Thanks!", "assistant: Noted."]


def test_the_apps_own_session_and_filter_keep_working(ada):
    def shout(call):
        return ModelInputData(call.model_data.input, call.model_data.instructions.upper())

    teach(ada)
    own = SQLiteSession("s")
    session = MemorySession(ada, "s", history=own)
    agent = agent_with([thought("claude"), CALL], [thought("gpt"), REPLY], [REPLY])
    for text in (QUESTION, "Thanks!"):
        ask(agent, text, session, RunConfig(call_model_input_filter=shout))
    thoughts = [[i["id"] for i in c.input if "summary" in i] for c in agent.model.calls]
    assert thoughts == [[], ["rs_claude"], ["rs_gpt"]]
    assert agent.model.last_call.system_instructions.startswith("BE BRIEF.\n\n<memory>")
    kept = asyncio.run(own.get_items())
    assert (len(kept), "<memory>" in str(kept)) == (8, False)
    assert transcript(ada) == [*TOOL_TURN, "user: Thanks!", "assistant: Noted."]

    for left in (5, 4, 3, 3, 2, 1, 1, 0):  # reasoning was never recorded
        assert asyncio.run(session.pop_item()) == kept.pop()
        assert ada.status().messages == left


def test_a_failed_run_and_an_approval_in_another_process_are_recorded_once(ada):
    steps = RuntimeError("Scripted failure."), [thought("claude"), CALL], [REPLY]
    agent = agent_with(*steps, needs_approval=True)
    with pytest.raises(RuntimeError, match="Scripted"):
        ask(agent, QUESTION, MemorySession(ada, "s"))
    saved = ask(agent, QUESTION, MemorySession(ada, "s")).to_state().to_string()
    teach(ada)
    state = asyncio.run(RunState.from_string(agent, saved))
    state.approve(state.get_interruptions()[0])
    ask(agent, state, MemorySession(ada, "s"))
    assert "York" in agent.model.last_call.system_instructions
    assert kinds(agent.model.last_call.input) == ["user", "function_call", "function_call_output"]
    assert transcript(ada) == TOOL_TURN


def test_one_agent_streams_to_many_users_and_keeps_them_apart(memory, url, user_id):
    def respond(call):
        return [REPLY if len(call.input) > 1 else CALL]

    towns = {f"{user_id}-{town}": town for town in ("York", "Oslo", "Lima")}
    agent = agent_with(*[{"responder": respond}] * 6)
    for name, town in towns.items():
        memory.user(name).set_fact("location", town)

    async def serve(client, name):
        session = MemorySession(client.user(name), "s")
        more = {"session": session, "run_config": session.run_config()}
        async for _ in Runner.run_streamed(agent, f"In {towns[name]}?", **more).stream_events():
            pass

    async def together():
        async with AsyncClient(url, KEY) as client:
            await asyncio.gather(*(serve(client, name) for name in towns))

    asyncio.run(together())
    for call in agent.model.calls:
        [town] = [t for t in towns.values() if t in str([call.system_instructions, call.input])]
        assert town in call.system_instructions
    for name, town in towns.items():
        assert transcript(memory.user(name)) == [f"user: In {town}?", *TOOL_TURN[1:]]


def test_an_agent_that_is_a_tool_shares_the_memory_and_is_not_taken_for_the_user(ada):
    teach(ada)
    inner = agent_with([REPLY])
    call = function_call("expert", {"input": "Forecast, please."}, call_id="call_1")
    outer = agent_with([thought("claude"), call], [REPLY])
    outer.tools = [inner.as_tool("expert", "Knows the weather.")]
    ask(outer, QUESTION, MemorySession(ada, "s"))
    assert "York" in inner.model.last_call.system_instructions
    assert "reasoning" in kinds(outer.model.last_call.input)
    assert transcript(ada) == TOOL_TURN


def test_a_wrong_or_missing_run_config_is_named(memory, ada, caplog):
    theirs, agent = MemorySession(memory.user("other"), "s").run_config(), agent_with([REPLY])
    with pytest.raises(UserError, match="another MemorySession"):
        Runner.run_sync(agent, "Hi", session=MemorySession(ada, "s"), run_config=theirs)
    Runner.run_sync(agent, "Hi", session=MemorySession(ada, "s"))
    assert "no memory without run_config" in caplog.text


def test_items_can_be_taken_back(ada):
    session = MemorySession(ada, "s")
    ask(agent_with([CALL], [REPLY]), QUESTION, session)
    assert kinds(asyncio.run(session.get_items(1))) == ["assistant"]
    popped = [asyncio.run(session.pop_item()) for _ in range(3)]
    assert kinds(popped) == ["assistant", "function_call_output", "function_call"]
    assert transcript(ada) == TOOL_TURN[:1]
    for _ in range(2):
        asyncio.run(session.clear_session())
    assert (asyncio.run(session.pop_item()), ada.status().messages) == (None, 0)


def test_it_answers_without_twotier(unreachable):
    user, options = unreachable
    session = MemorySession(user, "s", **options)
    assert ask(agent_with([CALL], [REPLY]), QUESTION, session).final_output == "Noted."


def test_a_question_that_an_outage_kept_back_is_saved_with_the_reply(memory, url, user_id):
    class Flaky(httpx.HTTPTransport):
        def handle_request(self, request):
            if not agent.model.calls:
                raise httpx.ConnectError("Refused.")
            return super().handle_request(request)

    agent = agent_with([CALL], [REPLY])
    with httpx.Client(transport=Flaky(), trust_env=False) as http:
        user = Client(url, KEY, retries=0, http_client=http).user(user_id)
        ask(agent, QUESTION, MemorySession(user, "s"))
        assert transcript(user) == TOOL_TURN


@pytest.mark.usefixtures("memory")
def test_the_example_remembers_in_a_second_session(monkeypatch, capsys):
    model = ScriptedModel([[REPLY], [REPLY]])
    monkeypatch.setattr("agents.MultiProvider.get_model", lambda *_: model)
    run_example("with_openai_agents.py")
    assert "vegetarian" in json.dumps([model.last_call.system_instructions, model.last_call.input])
    assert capsys.readouterr().out == "Noted.\nNoted.\n"
