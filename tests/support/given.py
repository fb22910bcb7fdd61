"""What a model would be given, and turns with tool calls."""

import json


def given(user, word):
    """Where a word is handed out: by recall, or by a context for another session."""
    asked = (word, "what did we talk about last time?", "and that one?")
    answers = {f"context: {query}": user.context("elsewhere", query) for query in asked}
    answers |= {"recall": user.recall(word), "context": user.context("elsewhere")}
    return [name for name, answer in answers.items() if word.lower() in json.dumps(answer).lower()]


def assistant(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def tool_turn(text, result_role="tool"):
    """A call, its result and the answer, each of which holds the text."""
    call = {"type": "tool_call", "id": "c", "name": "find", "input": {"about": text}}
    result = {"type": "tool_result", "id": "c", "output": f"found {text}"}
    return [
        assistant([call]),
        {"role": result_role, "content": [result]},
        assistant(f"So, {text}."),
    ]


def memory_path(user, word):
    [found] = [m for m in user.get("/v1/memories")["memories"] if word in m["text"]]
    return f"/v1/memories/{found['id']}"
