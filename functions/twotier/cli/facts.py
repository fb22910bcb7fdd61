"""`twotier facts`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target

if TYPE_CHECKING:
    from twotier.client.replies import Fact, FactHistory, Facts, FactValue


# One command and not a group, so that --user works before the action and after it.
@click.command()
@click.argument("words", nargs=-1, metavar="[list | show KEY | set KEY VALUE | unset KEY]")
@click.option("--items", is_flag=True, help="With `set`: each VALUE is one item of a list.")
@terminal.json_option
@with_target
def facts(target: Target, words: tuple[str, ...], items: bool, as_json: bool) -> None:
    """List, show, set or unset a user's facts.

    \b
    Examples:
      twotier facts --user ada
      twotier facts --user ada set diet "vegetarian, no nuts"
      twotier facts --user ada set allergies --items peanuts "bee stings"
      twotier facts --user ada show diet
      twotier facts --user ada unset diet
    """
    reply: Fact | Facts | FactHistory
    match words:
        case () | ("list",):
            reply = target.user().get_facts()
            lines = [f"{key}: {value}" for key, value in reply.facts.items()]
        case ("show", key):
            reply = target.user().get_fact(key)
            lines = [f"{reply.key}: {_described(reply)}"]
            lines += [f"before: {_described(value)}" for value in reply.history]
        case ("set", key, *value) if value:
            reply = target.user().set_fact(key, value if items else " ".join(value))
            lines = [f"{reply.key}: {reply.value}"]
        case ("unset", key):
            reply = target.user().delete_fact(key)
            lines = [f"{key} is unset."]
        case _:
            raise click.UsageError("Give `list`, `show KEY`, `set KEY VALUE` or `unset KEY`.")
    if as_json:
        terminal.print_json(reply.model_dump(mode="json"))
        return
    for line in lines:
        click.echo(terminal.one_line(line))
    if not lines:
        terminal.note(f"There are no facts on {target.who}.")
    terminal.warn_if_degraded(getattr(reply, "degraded", []))


def _described(value: FactValue) -> str:
    labels = [value.said_at.date().isoformat()] if value.said_at else []
    labels += [f"from {terminal.source(source)}" for source in value.sources]
    if value.withdrawn_by:
        labels.append(f"withdrawn by {terminal.source(value.withdrawn_by)}")
    text = value.value or "unset"
    return f"{text} ({', '.join(labels)})" if labels else text
