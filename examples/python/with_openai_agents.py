"""Gives memory to an agent of the OpenAI Agents SDK."""

import os

from agents import Agent, Runner

from twotier import Client
from twotier.frameworks.openai_agents import MemorySession

memory = Client(os.environ["TWOTIER_URL"], os.environ["TWOTIER_API_KEY"])
agent = Agent(name="Assistant", instructions="You are a helpful assistant.")

for session_id, text in [("monday", "I'm vegetarian."), ("tuesday", "What should I cook?")]:
    session = MemorySession(memory.user("example-openai-agents"), session_id)
    result = Runner.run_sync(agent, text, session=session, run_config=session.run_config())
    print(result.final_output)
