"""What the extraction model is shown, and the shape of its answer."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, get_args

from twotier.core.extraction.rules import TURN
from twotier.models.extraction import (
    Check,
    ExtractionRequest,
    MemoryKind,
    ShownDigest,
    ShownMemory,
    ShownMessage,
    SummaryRequest,
)

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# JSON leaves these raw, and a reader may take each for the end of a line.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


_TEXT = {"type": "string"}
_NUMBER = {"type": "integer"}


def system_prompt(instructions: str | None, fact_keys: Sequence[str], rules: str = TURN) -> str:
    """The same for every turn of a deployment, so that a provider can cache it."""
    sections = [rules]
    if fact_keys:
        sections.append(
            f"# Allowed fact keys\nUse only these: {', '.join(fact_keys)}. "
            "What fits none of them can still be a memory."
        )
    if instructions:
        sections.append(
            "# From the app's operator\nThese decide what is worth keeping. "
            f"The rules on data, secrets and sources still hold.\n{instructions}"
        )
    return "\n\n".join(sections)


def user_prompt(request: ExtractionRequest) -> str:
    """Headings and one item a line. Text is only ever inside a JSON string."""
    summary = request.summary or SummaryRequest(None, [])
    sections = {
        "Current facts": [
            f"{_quoted(key)}: {_quoted(request.items.get(key) or value)}"
            for key, value in sorted(request.facts.items())
        ],
        "Known memories": _dated((str(m.said_at.date()), _memory(m)) for m in request.memories),
        "Earlier messages": _messages(request.related),
        "Messages": [
            line
            for session, messages in groupby(request.messages, lambda m: m.session)
            for line in (f"Session {session}", *_messages(messages, numbered=True))
        ],
        "Digests to update": [_digest(digest) for digest in request.digests],
        "Previous summary": [_quoted(summary.previous)] if summary.previous else [],
        "Messages to summarise": _messages(summary.messages),
    }
    return _joined(sections) or "(nothing)"


def checks_prompt(checks: Sequence[Check]) -> str:
    return _joined({f"Check {check.number}": _check(check) for check in checks})


def _check(check: Check) -> Iterator[str]:
    yield f"{'outdated' if check.now else 'removed'} {_quoted(check.text)}"
    if check.now:
        yield f"now {_quoted(check.now)}"
    for candidate in check.candidates:
        yield _line(candidate.number, candidate.role, _said(candidate.name, candidate.text))


def _joined(sections: Mapping[str, Iterable[str]]) -> str:
    bodies = {heading: "\n".join(lines) for heading, lines in sections.items()}
    return "\n\n".join(f"# {heading}\n{body}" for heading, body in bodies.items() if body)


def _dated(lines: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each date is written once, above its lines."""
    for day, group in groupby(lines, lambda pair: pair[0]):
        yield day
        yield from (line for _, line in group)


def _memory(memory: ShownMemory) -> str:
    return _line(
        memory.number,
        memory.is_instruction and "instruction",
        memory.ends_on and f"ends_on {memory.ends_on}",
        memory.has_ended and "ended",
        _quoted(memory.text),
    )


def _messages(messages: Iterable[ShownMessage], *, numbered: bool = False) -> Iterator[str]:
    return _dated((_day_of(m.said_at), _message(m, numbered)) for m in messages)


def _message(message: ShownMessage, numbered: bool) -> str:
    return _line(
        numbered and message.number,
        numbered and message.is_new and f"new {message.said_at:%H:%M}",
        message.role,
        _said(message.name, message.text),
        message.rewords is not None and f"rewords {_quoted(message.rewords)}",
    )


def _digest(digest: ShownDigest) -> str:
    return _line(
        f"Session {digest.session}",
        digest.title and f"title {_quoted(digest.title)}",
        digest.text and f"text {_quoted(digest.text)}",
    )


def _said(name: str | None, text: str) -> str:
    return f"{_quoted(name)}: {_quoted(text)}" if name else _quoted(text)


def _line(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)


def _quoted(text: str | Sequence[str]) -> str:
    return json.dumps(text, ensure_ascii=False).translate(_LINE_BREAKS)


def _day_of(moment: datetime) -> str:
    return f"{_WEEKDAYS[moment.weekday()]} {moment.date()} UTC{moment:%z}"


def answer_schema(
    fact_keys: Sequence[str], *, may_forget: bool = False, in_group: bool = False
) -> dict[str, Any]:
    """Keeps to what both Anthropic and Gemini accept. Models write fields in this order."""
    memory = _object(
        kind={**_TEXT, "enum": list(get_args(MemoryKind))},
        quote=_or_null(_TEXT),
        text=_TEXT,
        **({"personal": {"type": "boolean"}} if in_group else {}),
        sources=_array(_NUMBER),
        replaces=_or_null(_NUMBER),
        replaces_proposal=_or_null(_NUMBER),
        fact=_or_null(_key(fact_keys)),
        item=_or_null(_TEXT),
        ends_on=_day(),
    )
    # Any key can be forgotten, also one that only the app may set.
    forget = _object(
        source=_NUMBER,
        quote=_TEXT,
        subject=_TEXT,
        memories=_array(_NUMBER),
        facts=_array(_object(key=_TEXT, item=_or_null(_TEXT))),
    )
    return _object(
        reason=_TEXT,
        **({"forget": _array(forget)} if may_forget else {}),
        facts=_facts(fact_keys),
        memories=_array(memory),
        summary=_or_null(_TEXT),
        digests=_array(_object(session=_NUMBER, title=_TEXT, text=_TEXT)),
    )


def rewording_schema(fact_keys: Sequence[str]) -> dict[str, Any]:
    return _object(reason=_TEXT, facts=_facts(fact_keys))


def checks_schema() -> dict[str, Any]:
    return _object(reason=_TEXT, repeats=_array(_object(check=_NUMBER, candidates=_array(_NUMBER))))


def _facts(fact_keys: Sequence[str]) -> dict[str, Any]:
    fact = _object(
        key=_key(fact_keys),
        value=_or_null(_TEXT),
        items=_array(_TEXT),
        sources=_array(_NUMBER),
        ends_on=_day(),
    )
    return _array(fact)


def _key(fact_keys: Sequence[str]) -> dict[str, Any]:
    return {**_TEXT, "enum": list(fact_keys)} if fact_keys else _TEXT


def _day() -> dict[str, Any]:
    return _or_null({**_TEXT, "format": "date"})


def _object(**properties: object) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _array(items: object) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _or_null(schema: object) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "null"}]}
