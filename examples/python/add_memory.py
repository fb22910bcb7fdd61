"""Adds memory to an app that makes its own model call."""

import os

from anthropic import Anthropic

from twotier import Client

claude = Anthropic()
memory = Client(os.environ["TWOTIER_URL"], os.environ["TWOTIER_API_KEY"])


def answer(user_id: str, session_id: str, text: str) -> str:
    user = memory.user(user_id)
    context = user.context(session_id, query=text, format="anthropic")
    question = {"role": "user", "content": text}
    system, messages = context.add_to("You are a helpful assistant.", [*context.messages, question])
    response = claude.messages.create(
        model="claude-haiku-5-5", max_tokens=1000, system=system, messages=messages
    )
    user.record(session_id, [question, response], format="anthropic")
    return "".join(block.text for block in response.content if block.type == "text")


if __name__ == "__main__":
    print(answer("example-own-model", "monday", "I'm vegetarian and I live in Lisbon."))
    print(answer("example-own-model", "tuesday", "Suggest a dinner place for me tonight."))
