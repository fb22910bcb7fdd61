"""`twotier forget`"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NoReturn

import click
from click.core import ParameterSource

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
@click.option("--agent", metavar="ID", help="Only this agent's sessions and memories.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and erase nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@terminal.json_option
@with_target
def forget(target: Target, dry_run: bool, yes: bool, as_json: bool, **ids: str | None) -> None:
    """Erase a user or group, or one agent, session, message, memory or fact, for good.

    \b
    Examples:
      twotier forget --user ada
      twotier forget --user ada --session first --yes
      twotier forget --user ada --fact employer --dry-run
      twotier forget --user ada --agent coach
      twotier forget --group acme
    """
    named = {name: id_ for name, id_ in ids.items() if id_ is not None}
    user_source = click.get_current_context().get_parameter_source("user")
    if target.group_id and user_source is ParameterSource.COMMANDLINE:
        # It reads as "what this user wrote in this group", but would erase everyone's.
        raise click.UsageError(
            "Give --group or --user, not both. Erasing a user erases their part in groups too."
        )
    choice = _choose(target.user(), named)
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
                lambda: f"everything ({terminal.counts(user.status())})", user.forget, user.status
            )
        case [("agent", agent)]:
            return _Choice(
                lambda: f'the sessions and memories of the agent "{agent}"',
                partial(user.delete_agent, agent),
                _no_agent_preview,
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
    raise click.UsageError(
        "Give one of --agent, --session, --memory and --fact. --message needs --session."
    )


def _no_agent_preview() -> NoReturn:
    raise click.UsageError(
        "--dry-run does not take --agent. `twotier sessions --agent ID` and "
        "`twotier memories --agent ID` list what an agent has."
    )


def _lines(reply: Deleted | Fact | DeletePreview | Status) -> Iterator[str]:
    from twotier.client.replies import Deleted, DeletePreview, Fact

    if isinstance(reply, Fact):
        yield f"Erased the fact {reply.key} and its history."
        return
    yield f"{'Erased' if isinstance(reply, Deleted) else 'Would erase'} {terminal.counts(reply)}."
    if isinstance(reply, DeletePreview):
        effects = {"erase": reply.deleted, "withdraw": reply.withdrawn, "restore": reply.restored}
        for verb, affected in effects.items():
            yield from (f"{verb} fact {f.key}: {f.value}" for f in affected.facts)
            yield from (f"{verb} memory {m.id}: {m.text}" for m in affected.memories)
            for message in affected.messages:
                yield f"{verb} {terminal.source(message)}: {message.text or '(archived)'}"
        if reply.truncated:
            yield "There is more than is listed here."
