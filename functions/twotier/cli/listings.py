"""`twotier memories`, `twotier sessions` and `twotier messages`"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, TypeVar

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target
from twotier.cli.scopes import Scope, with_scope

if TYPE_CHECKING:
    from twotier.client.replies import ListedMessage, Memory, Session

Item = TypeVar("Item", "ListedMessage", "Memory", "Session")


@click.command()
@click.argument("words", nargs=-1)
@click.option("--history", is_flag=True, help="Add replaced, ended and withdrawn ones.")
@with_scope("agent", "filter")
@terminal.json_option
@with_target
def memories(
    target: Target, words: tuple[str, ...], history: bool, scope: Scope, as_json: bool
) -> None:
    """List a user's memories, or those that have all of WORDS.

    \b
    Examples:
      twotier memories --user ada
      twotier memories --user ada --history lisbon
    """
    found = target.user(**scope).list_memories(history=history, q=" ".join(words) or None)
    _print("memories", found, _about_memory, target, as_json)


@click.command()
@with_scope("agent", "filter")
@terminal.json_option
@with_target
def sessions(target: Target, scope: Scope, as_json: bool) -> None:
    """List a user's sessions, newest first.

    \b
    Example:
      twotier sessions --user ada --filter project=apollo
    """
    _print("sessions", target.user(**scope).list_sessions(), _about_session, target, as_json)


@click.command()
@click.argument("session")
@click.option("--order", type=click.Choice(["asc", "desc"]), help="desc: newest first.")
@with_scope("filter")
@terminal.json_option
@with_target
def messages(
    target: Target, session: str, order: Literal["asc", "desc"] | None, scope: Scope, as_json: bool
) -> None:
    """List a session's messages, and what was learned from each.

    \b
    Example:
      twotier messages --user ada first
    """
    found = target.user(**scope).list_messages(session, order=order)
    _print("messages", found, _about_message, target, as_json)


def _print(
    noun: str,
    found: Iterable[Item],
    describe: Callable[[Item], tuple[str, list[str]]],
    target: Target,
    as_json: bool,
) -> None:
    items = list(found)
    if as_json:
        terminal.print_json({noun: [item.model_dump(mode="json") for item in items]})
        return
    for item in items:
        text, labels = describe(item)
        labels += [f"agent {agent}"] if (agent := getattr(item, "agent", None)) else []
        labels += [f"{key}={value}" for key, value in item.metadata.items()]
        click.echo(terminal.one_line(text))
        click.secho(f"  {terminal.one_line(', '.join(labels))}", dim=True)
    if not items:
        terminal.note(f"No {noun} found for {target.who}.")


def _about_memory(memory: Memory) -> tuple[str, list[str]]:
    labels = [memory.said_at.date().isoformat(), f"memory {memory.id}"]
    if by := memory.withdrawn_by:
        return memory.text, [*labels, f"withdrawn by {terminal.source(by)}"]
    return memory.text, [*labels, "outdated"] if memory.outdated else labels


def _about_session(session: Session) -> tuple[str, list[str]]:
    day, size = session.started_at.date().isoformat(), terminal.counted(session.messages, "message")
    labels = [day, f"session {session.id}", size]
    return session.title or "(no title)", [*labels, "incognito"] if session.incognito else labels


def _about_message(message: ListedMessage) -> tuple[str, list[str]]:
    labels = [message.name or message.role, f"message {message.id}"]
    if found := message.extraction:
        labels += [found.state, "withdrawn"] if found.withdrawn else [found.state]
        labels += [f"fact {key}" for key in found.facts]
        labels += [f"memory {memory_id}" for memory_id in found.memories]
        labels += [found.reason] if found.reason else []
    return message.text, labels
