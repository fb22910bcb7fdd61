"""Gives memory to a LangChain agent."""

import os

from langchain.agents import create_agent

from twotier import Client
from twotier.frameworks.langchain import MemoryMiddleware

memory = Client(os.environ["TWOTIER_URL"], os.environ["TWOTIER_API_KEY"])
middleware = MemoryMiddleware(lambda runtime: memory.user(runtime.context["user_id"]))
agent = create_agent("anthropic:claude-haiku-5-5", middleware=[middleware])

for session_id, text in [("monday", "I'm vegetarian."), ("tuesday", "What should I cook?")]:
    config = {"configurable": {"thread_id": session_id}}
    result = agent.invoke({"messages": [text]}, config, context={"user_id": "example-langchain"})
    print(result["messages"][-1].text)
