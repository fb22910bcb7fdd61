"""Gives memory to a Strands agent."""

import os

from strands import Agent
from strands.models.anthropic import AnthropicModel

from twotier import Client
from twotier.frameworks.strands import MemoryHook

memory = Client(os.environ["TWOTIER_URL"], os.environ["TWOTIER_API_KEY"])
model = AnthropicModel(model_id="claude-haiku-5-5", max_tokens=1000)

for session_id, text in [("monday", "I'm vegetarian."), ("tuesday", "What should I cook?")]:
    hook = MemoryHook(memory.user("example-strands"), session_id)
    agent = Agent(model=model, hooks=[hook], callback_handler=None)
    print(str(agent(text)).strip())
