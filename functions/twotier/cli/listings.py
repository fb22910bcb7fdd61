"""`twotier memories` and `twotier messages`"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target

if TYPE_CHECKING:
    from twotier.client.replies import ListedMessage, Memory

Item = TypeVar("Item", "ListedMessage", "Memory")


@click.command()
@click.argument("words", nargs=-1)
@click.option("--history", is_flag=True, help="Add replaced, ended and withdrawn ones.")
@terminal.json_option
@with_target
def memories(target: Target, words: tuple[str, ...], history: bool, as_json: bool) -> None:
    """List a user's memories, or those that have all of WORDS.

    \b
    Examples:
      twotier memories --user ada
      twotier memories --user ada --history lisbon
    """
    found = target.user().list_memories(history=history, q=" ".join(words) or None)
    _print("memories", found, _about_memory, target, as_json)


@click.command()
@click.argument("session")
@terminal.json_option
@with_target
def messages(target: Target, session: str, as_json: bool) -> None:
    """List a session's messages, and what was learned from each.

    \b
    Example:
      twotier messages --user ada first
    """
    _print("messages", target.user().list_messages(session), _about_message, target, as_json)


def _print(
    noun: str,
    found: Iterable[Item],
    about: Callable[[Item], list[str]],
    target: Target,
    as_json: bool,
) -> None:
    items = list(found)
    if as_json:
        terminal.print_json({noun: [item.model_dump(mode="json") for item in items]})
        return
    for item in items:
        click.echo(terminal.one_line(item.text))
        click.secho(f"  {terminal.one_line(', '.join(about(item)))}", dim=True)
    if not items:
        terminal.note(f"No {noun} found for {target.who}.")


def _about_memory(memory: Memory) -> list[str]:
    labels = [memory.said_at.date().isoformat(), f"memory {memory.id}"]
    if by := memory.withdrawn_by:
        return [*labels, f"withdrawn by {terminal.source(by)}"]
    return [*labels, "outdated"] if memory.outdated else labels


def _about_message(message: ListedMessage) -> list[str]:
    labels = [message.name or message.role, f"message {message.id}"]
    if found := message.extraction:
        labels += [found.state, "withdrawn"] if found.withdrawn else [found.state]
        labels += [f"fact {key}" for key in found.facts]
        labels += [f"memory {memory_id}" for memory_id in found.memories]
        labels += [found.reason] if found.reason else []
    return labels
