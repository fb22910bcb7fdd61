"""What the extraction model is shown, and the shape of its answer."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, get_args

from twotier.core.extraction.rules import TURN
from twotier.models.extraction import (
    Check,
    ExtractionRequest,
    MemoryKind,
    ShownMemory,
    ShownMessage,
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
    """Headings and one JSON object a line. Text is only ever inside a JSON string."""
    sections: dict[str, list[dict[str, Any]]] = {
        "Current facts": [_fact(key, request) for key in sorted(request.facts)],
        "Known memories": [_memory(memory) for memory in request.memories],
    }
    if request.related:
        sections["Earlier messages"] = [_utterance(message) for message in request.related]
    sections["Messages"] = [
        {"number": message.number, "session": message.session, "new": message.is_new}
        | _utterance(message)
        for message in request.messages
    ]
    if request.digests:
        sections["Digests to update"] = [vars(digest) for digest in request.digests]
    if summary := request.summary:
        sections["Previous summary"] = [{"text": summary.previous}] if summary.previous else []
        sections["Messages to summarise"] = [_utterance(message) for message in summary.messages]
    return "\n\n".join(_section(heading, rows) for heading, rows in sections.items())


def checks_prompt(checks: Sequence[Check]) -> str:
    return "\n\n".join(_section("Check", _check(check)) for check in checks)


def _check(check: Check) -> list[dict[str, Any]]:
    asked = {"outdated": check.text, "now": check.now} if check.now else {"removed": check.text}
    candidates = [
        {
            "candidate": c.number,
            "role": c.role,
            **({"name": c.name} if c.name else {}),
            "text": c.text,
        }
        for c in check.candidates
    ]
    return [{"check": check.number, **asked}, *candidates]


def _fact(key: str, request: ExtractionRequest) -> dict[str, Any]:
    items = request.items.get(key)
    return (
        {"key": key, "items": list(items)} if items else {"key": key, "value": request.facts[key]}
    )


def _section(heading: str, rows: list[dict[str, Any]]) -> str:
    lines = [json.dumps(row, ensure_ascii=False).translate(_LINE_BREAKS) for row in rows]
    return "\n".join([f"# {heading}", *(lines or ["(none)"])])


def _memory(memory: ShownMemory) -> dict[str, Any]:
    row = {
        "number": memory.number,
        "kind": memory.is_instruction and "instruction",
        "said_at": _when(memory.said_at),
        "ends_on": memory.ends_on and str(memory.ends_on),
        "ended": memory.has_ended,
        "text": memory.text,
    }
    return {field: value for field, value in row.items() if value}


def _utterance(message: ShownMessage) -> dict[str, Any]:
    speaker = {"role": message.role} | ({"name": message.name} if message.name else {})
    edit = {} if message.rewords is None else {"rewords": message.rewords}
    return {**speaker, "said_at": _when(message.said_at), **edit, "text": message.text}


def _when(moment: datetime) -> str:
    return f"{_WEEKDAYS[moment.weekday()]} {moment.isoformat(' ', 'minutes')}"


def answer_schema(fact_keys: Sequence[str], *, may_forget: bool = False) -> dict[str, Any]:
    """Keeps to what both Anthropic and Gemini accept. Models write fields in this order."""
    memory = _object(
        kind={**_TEXT, "enum": list(get_args(MemoryKind))},
        quote=_or_null(_TEXT),
        text=_TEXT,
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
