"""`twotier forget`"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target

if TYPE_CHECKING:
    from twotier.client import User
    from twotier.client.replies import Deleted, Status


@click.command()
@click.option("--session", metavar="ID", help="Only this session, and what it alone taught.")
@click.option("--memory", metavar="ID", help="Only this memory. `twotier recall` shows its id.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@terminal.json_option
@with_target
def forget(
    target: Target, session: str | None, memory: str | None, yes: bool, as_json: bool
) -> None:
    """Erase a user, or one session or memory. It cannot be undone.

    \b
    Examples:
      twotier forget --user ada
      twotier forget --user ada --session first --yes
    """
    if session is not None and memory is not None:
        raise click.UsageError("Give --session or --memory, not both.")
    user = target.user()
    # An empty id, as from an unset shell variable, must fail and not widen to the whole user.
    if session is not None:
        delete = partial(user.delete_session, session)
    elif memory is not None:
        delete = partial(user.delete_memory, memory)
    else:
        delete = partial(user.forget)
    if not yes:
        question = f"Erase {_describe(user, session, memory)} of {target.who} at {target.url}?"
        click.confirm(terminal.one_line(question), abort=True, err=True)
    deleted = delete()
    if as_json:
        terminal.print_json(deleted.model_dump(mode="json"))
        return
    click.echo(f"Erased {_counts(deleted)}.")
    terminal.warn_if_degraded(deleted.degraded)


def _describe(user: User, session: str | None, memory: str | None) -> str:
    if session is not None:
        return f'the session "{session}"'
    if memory is not None:
        return f'the memory "{user.get_memory(memory).text}"'
    return f"everything ({_counts(user.status())})"


def _counts(counts: Deleted | Status) -> str:
    numbers = (counts.sessions, counts.messages, counts.memories, counts.facts)
    return ", ".join(map(terminal.counted, numbers, ("session", "message", "memory", "fact")))
