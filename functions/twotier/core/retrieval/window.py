"""Shapes a window into a list of messages that a provider will accept."""

from collections.abc import Sequence

from twotier.models.messages import (
    Message,
    Part,
    TextPart,
    ToolCall,
    ToolResult,
    as_text,
    is_blank,
    parts_of,
)
from twotier.models.tool_calls import WaitingCalls
from twotier.text.tokens import count_tokens, cut_to_tokens

# For the role and the framing that a provider puts around a message, and around a part.
_FRAMING_TOKENS = 4
_SHORTEST_CUT_TOKENS = 16


def tokens_held_for(messages: Sequence[Message], room: int) -> int:
    """What a window is sure to get: half the room for its latest exchange, or else a quarter."""
    half, quarter = room // 2, room // 4
    latest = tokens_of(exchanges(messages)[-1], half) if messages else 0
    return max(min(latest, half), min(tokens_of(messages, quarter), quarter))


def fit_window(messages: Sequence[Message], tokens: int, starts_session: bool) -> list[Message]:
    """The newest messages that fit. If any are left out, the first is a user's turn."""
    groups = exchanges(paired(messages))
    turns = [n for n, group in enumerate(groups) if group[0].role == "user"]
    if not turns:
        return _flat(_newest(groups, tokens))
    # The latest question is kept, however much was said in answer.
    asked, after = groups[turns[-1]], groups[turns[-1] + 1 :]
    question = _cut_if_needed(asked, tokens // 4) if after else []
    answer = _newest(after, tokens - tokens_of(question))
    if len(answer) < len(after):
        return question + _flat(answer)
    kept = _newest(groups[: turns[-1] + 1], tokens - tokens_of(_flat(answer)))
    if len(kept) <= turns[-1] or not starts_session:
        first = next((n for n, group in enumerate(kept) if group[0].role == "user"), len(kept))
        kept = [group for n, group in enumerate(kept) if n >= first or group[0].role == "system"]
    return _flat(kept or [question]) + _flat(answer)


def _newest(groups: Sequence[list[Message]], tokens: int) -> list[list[Message]]:
    kept: list[list[Message]] = []
    for group in reversed(groups):
        if tokens_of(group, tokens) > tokens:
            # A huge exchange leaves a quarter of the room to those that led up to it.
            group = cut_to_fit(group, tokens * 3 // 4) or cut_to_fit(group, tokens)
        if not group:
            break
        tokens -= tokens_of(group)
        kept.insert(0, group)
    return kept


def _cut_if_needed(messages: list[Message], tokens: int) -> list[Message]:
    return messages if tokens_of(messages, tokens) <= tokens else cut_to_fit(messages, tokens)


def _flat(groups: Sequence[list[Message]]) -> list[Message]:
    return [message for group in groups for message in group]


def paired(messages: Sequence[Message], *, open_end: bool = True) -> list[Message]:
    """Drops results whose call is missing, calls that were never answered, and blank text.

    With `open_end`, calls that nothing but results has followed stay: the app is still on them.
    """
    keep: set[tuple[int, int]] = set()
    waiting = WaitingCalls[tuple[int, int]]()
    spoke_at = -1
    for m, message in enumerate(messages):
        parts = parts_of(message.content)
        if _is_plain_result(message):
            if call := waiting.answer():
                keep.add(call)
        elif message.role != "system" and not _has_tool_parts(message):
            # OpenAI's Responses can put a reply's text between its calls and their results.
            spoke_at = m
            if message.role == "user":
                waiting = WaitingCalls()  # the conversation has moved on
        for p, part in enumerate(parts):
            if isinstance(part, ToolCall):
                waiting.add(part.id, message, (m, p))
            elif not isinstance(part, ToolResult):
                keep.add((m, p))
            elif call := waiting.answer(part.id):
                keep.update((call, (m, p)))
    if open_end:
        keep.update(call for call in waiting.places() if call[0] > spoke_at)
    kept = (_only(message, m, keep) for m, message in enumerate(messages))
    return [message for message in kept if message.content]


def _has_tool_parts(message: Message) -> bool:
    return any(isinstance(part, ToolCall | ToolResult) for part in parts_of(message.content))


def _is_plain_result(message: Message) -> bool:
    """With no id to go by, it answers the oldest call that is waiting."""
    return message.role == "tool" and not _has_tool_parts(message)


def _only(message: Message, m: int, keep: set[tuple[int, int]]) -> Message:
    if isinstance(message.content, str):
        return message
    parts = [part for p, part in enumerate(message.content) if (m, p) in keep]
    parts = [part for part in parts if not is_blank([part])]
    return message.model_copy(update={"content": parts})


def exchanges(messages: Sequence[Message]) -> list[list[Message]]:
    """Groups each call with its results, so that they are kept or dropped together."""
    groups: list[list[Message]] = []
    waiting = WaitingCalls[ToolCall]()
    for message in messages:
        if not waiting:
            groups.append([])
        groups[-1].append(message)
        if _is_plain_result(message):
            waiting.answer()
        for part in parts_of(message.content):
            if isinstance(part, ToolCall):
                waiting.add(part.id, message, part)
            elif isinstance(part, ToolResult):
                waiting.answer(part.id)
    return groups


def tokens_of(messages: Sequence[Message], stop_at: int | None = None) -> int:
    return _framing(messages) + sum(count_tokens(text, stop_at) for text in _payloads(messages))


def _payloads(messages: Sequence[Message]) -> list[str]:
    return [
        text
        for m in messages
        for text in ([m.content] if isinstance(m.content, str) else map(_payload, m.content))
    ]


def cut_to_fit(messages: Sequence[Message], tokens: int) -> list[Message]:
    """Shortens the longest parts until all fit, marking each cut. Empty if that is impossible."""
    sizes = [count_tokens(text, tokens) for text in _payloads(messages)]
    room, cap = tokens - _framing(messages), tokens
    for position, size in enumerate(sorted(sizes)):
        cap = room // (len(sizes) - position)
        if size > cap:
            break
        room -= size
    if cap < _SHORTEST_CUT_TOKENS:
        return []
    cut = [_capped(message, cap) for message in messages]
    return cut if tokens_of(cut, tokens) <= tokens else []


def _framing(messages: Sequence[Message]) -> int:
    labels = [message.name or "" for message in messages] + [
        " ".join(str(value) for name, value in part if name not in ("input", "output") and value)
        for message in messages
        if not isinstance(message.content, str)
        for part in message.content
        if not isinstance(part, TextPart)
    ]
    return sum(_FRAMING_TOKENS + count_tokens(label) for label in labels)


def _payload(part: Part) -> str:
    match part:
        case TextPart():
            return part.text
        case ToolCall():
            return as_text(part.input)
        case ToolResult():
            return as_text(part.output)
    return ""


def _capped(message: Message, tokens: int) -> Message:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": cut_to_tokens(message.content, tokens)})
    return message.model_copy(update={"content": [_cut(p, tokens) for p in message.content]})


def _cut(part: Part, tokens: int) -> Part:
    payload = _payload(part)
    if count_tokens(payload, tokens) <= tokens:
        return part
    if isinstance(part, ToolCall):
        # Providers want an object here, and quoting JSON inside JSON can double its size.
        return part.model_copy(update={"input": {"cut": cut_to_tokens(payload, tokens // 2 - 8)}})
    field = "text" if isinstance(part, TextPart) else "output"
    return part.model_copy(update={field: cut_to_tokens(payload, tokens)})
