"""Prints for people and for scripts. Remembered text can be anyone's, so it is defused first."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from twotier.client.replies import Deleted, DeletePreview, Merged, Source, Status

# Controls other than tab and newline, and the marks that reorder the text around them.
_ACTIVE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
timezone_option = click.option(
    "--timezone", metavar="ZONE", help='The user\'s, such as Europe/Lisbon: it places "yesterday".'
)


def printable(text: str) -> str:
    """Works a character at a time, so an escape that is split between two deltas is caught too."""
    return _ACTIVE.sub(lambda found: "" if found[0] == "\r" else ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """So that it cannot pass for another row of a listing."""
    return printable(" ".join(text.split()))


def counted(number: int, noun: str) -> str:
    plural = "memories" if noun == "memory" else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def counts(of: "Deleted | DeletePreview | Merged | Status") -> str:
    numbers = (of.sessions, of.messages, of.memories, of.facts)
    return ", ".join(map(counted, numbers, ("session", "message", "memory", "fact")))


def source(message: "Source") -> str:
    return f"message {message.message_id} in session {message.session_id}"


def print_json(document: Any) -> None:
    click.echo(json.dumps(document))  # as ASCII, in which every control character is escaped


def note(text: str) -> None:
    click.secho(printable(text), dim=True, err=True)


def warn_if_degraded(parts: Iterable[str]) -> None:
    if missing := ", ".join(sorted(set(parts))):
        click.secho(f"The server had to do without: {one_line(missing)}.", fg="yellow", err=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """On stderr: one line that is rewritten in a terminal, and a line each time in a log."""
    if not sys.stderr.isatty():
        yield note
        return
    try:
        yield lambda line: click.echo(f"\r\x1b[K{one_line(line)}", nl=False, err=True)
    finally:
        click.echo("\r\x1b[K", nl=False, err=True)
