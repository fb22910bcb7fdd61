"""`twotier forget`"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target

if TYPE_CHECKING:
    from twotier.client import User
    from twotier.client.replies import Deleted, DeletePreview, Fact, Status


@dataclass(frozen=True)
class _Choice:
    describe: Callable[[], str]
    delete: Callable[[], Deleted | Fact]
    preview: Callable[[], DeletePreview | Status]


@click.command()
@click.option("--session", metavar="ID", help="Only this session, and what it alone taught.")
@click.option("--message", metavar="ID", help="Only this message of --session.")
@click.option("--memory", metavar="ID", help="Only this memory. `twotier memories` shows its id.")
@click.option("--fact", metavar="KEY", help="Only this fact, with all its earlier values.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and erase nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@terminal.json_option
@with_target
def forget(target: Target, dry_run: bool, yes: bool, as_json: bool, **ids: str | None) -> None:
    """Erase a user, or one session, message, memory or fact. It cannot be undone.

    \b
    Examples:
      twotier forget --user ada
      twotier forget --user ada --session first --yes
      twotier forget --user ada --fact employer --dry-run
    """
    choice = _choose(target.user(), {name: id_ for name, id_ in ids.items() if id_ is not None})
    if not (yes or dry_run):
        question = f"Erase {choice.describe()} of {target.who} at {target.url}?"
        click.confirm(terminal.one_line(question), abort=True, err=True)
    reply = choice.preview() if dry_run else choice.delete()
    if as_json:
        terminal.print_json(reply.model_dump(mode="json"))
        return
    for line in _lines(reply):
        click.echo(terminal.one_line(line))
    terminal.warn_if_degraded(getattr(reply, "degraded", []))


def _choose(user: User, ids: dict[str, str]) -> _Choice:
    # An empty id, as from an unset shell variable, must fail and not widen to the whole user.
    match sorted(ids.items()):
        case []:
            return _Choice(
                lambda: f"everything ({_counts(user.status())})", user.forget, user.status
            )
        case [("session", session)]:
            return _Choice(
                lambda: f'the session "{session}"',
                partial(user.delete_session, session),
                partial(user.preview_delete_session, session),
            )
        case [("message", message), ("session", session)]:
            return _Choice(
                lambda: f'the message "{message}" in the session "{session}"',
                partial(user.delete_message, session, message),
                partial(user.preview_delete_message, session, message),
            )
        case [("memory", memory)]:
            return _Choice(
                lambda: f'the memory "{user.get_memory(memory).text}"',
                partial(user.delete_memory, memory),
                partial(user.preview_delete_memory, memory),
            )
        case [("fact", key)]:
            return _Choice(
                lambda: f'the fact "{key}" and its history',
                partial(user.delete_fact, key, erase=True),
                partial(user.preview_delete_fact, key, erase=True),
            )
    raise click.UsageError("Give one of --session, --memory and --fact. --message needs --session.")


def _lines(reply: Deleted | Fact | DeletePreview | Status) -> Iterator[str]:
    from twotier.client.replies import Deleted, DeletePreview, Fact

    if isinstance(reply, Fact):
        yield f"Erased the fact {reply.key} and its history."
        return
    yield f"{'Erased' if isinstance(reply, Deleted) else 'Would erase'} {_counts(reply)}."
    if isinstance(reply, DeletePreview):
        effects = {"erase": reply.deleted, "withdraw": reply.withdrawn, "restore": reply.restored}
        for verb, affected in effects.items():
            yield from (f"{verb} fact {f.key}: {f.value}" for f in affected.facts)
            yield from (f"{verb} memory {m.id}: {m.text}" for m in affected.memories)
            for message in affected.messages:
                yield f"{verb} {terminal.source(message)}: {message.text or '(archived)'}"
        if reply.truncated:
            yield "There is more than is listed here."


def _counts(counts: Deleted | DeletePreview | Status) -> str:
    numbers = (counts.sessions, counts.messages, counts.memories, counts.facts)
    return ", ".join(map(terminal.counted, numbers, ("session", "message", "memory", "fact")))
