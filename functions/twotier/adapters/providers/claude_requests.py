"""The bodies of Claude's Messages API."""

import re
from itertools import count, pairwise
from typing import Any

from twotier.adapters.providers.prompt_turns import PromptTurn, in_words, turns_of
from twotier.models.chat import Prompt
from twotier.models.messages import Part, ToolCall, ToolResult, as_text

Json = dict[str, Any]

ANSWER_TOOL = "answer"


def chat_request(prompt: Prompt) -> Json:
    """Asks for no caching: recall changes the prefix on each turn, and a write costs extra."""
    turns = turns_of(prompt.messages)
    ids = _paired_ids(turns)
    messages: list[Json] = []
    for turn in turns:
        blocks = [_block(part, ids.get(id(part))) for part in turn.parts]
        # Results must open their turn, and calls close theirs.
        blocks.sort(key=lambda block: ("tool_result", "text", "tool_use").index(block["type"]))
        messages.append({"role": "assistant" if turn.by_model else "user", "content": blocks})
    request: Json = {"messages": messages}
    if prompt.system.strip():
        request["system"] = prompt.system
    names = {b["name"] for m in messages for b in m["content"] if b["type"] == "tool_use"}
    if names:
        # The app's tools are declared so that the history is valid; nobody here could run one.
        request["tools"] = [{"name": n, "input_schema": {"type": "object"}} for n in sorted(names)]
        request["tool_choice"] = {"type": "none"}
    return request


def _paired_ids(turns: list[PromptTurn]) -> dict[int, str]:
    """New ids, by part, for each call that the very next turn answers, and for its result.

    Claude takes no other arrangement, and only ids that are unique and in its own alphabet.
    """
    ids: dict[int, str] = {}
    numbers = count(1)
    for turn, following in pairwise(turns):
        results = {part.id: part for part in following.parts if isinstance(part, ToolResult)}
        for part in turn.parts:
            if isinstance(part, ToolCall) and (result := results.pop(part.id, None)):
                ids[id(part)] = ids[id(result)] = f"toolu_{next(numbers)}"
    return ids


def _block(part: Part, tool_id: str | None) -> Json:
    if tool_id and isinstance(part, ToolCall):
        return {
            "type": "tool_use",
            "id": tool_id,
            "name": re.sub(r"[^A-Za-z0-9_-]", "_", part.name)[:64],
            "input": part.input if isinstance(part.input, dict) else {"input": part.input},
        }
    if tool_id and isinstance(part, ToolResult):
        output = as_text(part.output)
        content = {"content": output} if output.strip() else {}
        return {"type": "tool_result", "tool_use_id": tool_id, **content}
    return {"type": "text", "text": in_words(part)}


def native_json_request(system: str, user: str, schema: Json) -> Json:
    output = {"format": {"type": "json_schema", "schema": schema}}
    return {**_question(system, user), "output_config": output}


def tool_json_request(system: str, user: str, schema: Json, *, forced: bool) -> Json:
    """For Bedrock, where only some models have native structured output but all have tools."""
    instruction = f"Give your answer by calling the `{ANSWER_TOOL}` tool exactly once."
    choice = {"type": "tool", "name": ANSWER_TOOL} if forced else {"type": "auto"}
    return {
        **_question(f"{system}\n\n{instruction}".strip(), user),
        "tools": [{"name": ANSWER_TOOL, "description": instruction, "input_schema": schema}],
        "tool_choice": {**choice, "disable_parallel_tool_use": True},
    }


def _question(system: str, user: str) -> Json:
    request: Json = {"messages": [{"role": "user", "content": user}]}
    if system.strip():
        # The same for every user and every call, so worth caching.
        request["system"] = [
            {"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}
        ]
    return request
