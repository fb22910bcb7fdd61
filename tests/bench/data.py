"""Tells the data sets apart by what their files hold."""

import gzip
import json
import zlib

import click
from pydantic import ValidationError

from tests.bench.assistant_chats import read_chats
from tests.bench.locomo import read_conversations

LOCOMO, CHATS = "LoCoMo", "the chats with an assistant"
_GZIP = b"\x1f\x8b"
_UNREADABLE = (AttributeError, EOFError, KeyError, TypeError, ValueError, OSError, zlib.error)


def read_data(paths):
    """{LOCOMO: conversations, CHATS: chats}, or the one that was given."""
    data = {}
    for path in paths:
        try:
            name, items = _read(path)
        except _UNREADABLE as error:
            raise click.UsageError(
                f"{path} is neither {LOCOMO} nor {CHATS} ({_cause(error)})."
                " docs/benchmarks.md describes both."
            ) from error
        if name in data:
            raise click.UsageError(f"Two of the files hold {name}. Name one of them.")
        data[name] = items
    return data


def _read(path):
    raw = path.read_bytes()
    items = json.loads(gzip.decompress(raw) if raw.startswith(_GZIP) else raw)
    if not items or not isinstance(items, list):
        raise ValueError("it must be a list of conversations or users")
    if "sessions" in items[0]:
        return CHATS, read_chats(items)
    return LOCOMO, read_conversations(items)


def _cause(error):
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"it lacks {error}" if isinstance(error, KeyError) else error
