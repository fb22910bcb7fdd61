"""Memory for agent frameworks. `openai_agents`, `langchain` and `strands` each need their extra."""
