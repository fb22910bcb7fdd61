"""Lets Claude decide when to recall, remember and forget."""

import os

from anthropic import Anthropic

from twotier import Client

memory = Client(os.environ["TWOTIER_URL"], os.environ["TWOTIER_API_KEY"])

runner = Anthropic().beta.messages.tool_runner(
    model="claude-haiku-5-5",
    max_tokens=1000,
    tools=memory.user("example-tools").anthropic_tools(),
    thread=False,  # a thread would keep recalled text with Anthropic, out of reach of forget
    messages=[{"role": "user", "content": "Please remember that my cat is called Miso."}],
)
print("".join(block.text for block in runner.until_done().content if block.type == "text"))
