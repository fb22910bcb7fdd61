"""`twotier facts`"""

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target


# One command and not a group, so that --user works before the action and after it.
@click.command()
@click.argument("words", nargs=-1, metavar="[list | set KEY VALUE | unset KEY]")
@terminal.json_option
@with_target
def facts(target: Target, words: tuple[str, ...], as_json: bool) -> None:
    """List, set or unset a user's facts.

    \b
    Examples:
      twotier facts --user ada
      twotier facts --user ada set diet "vegetarian, no nuts"
      twotier facts --user ada unset diet
    """
    from twotier.client.replies import Fact, Facts

    reply: Fact | Facts
    match words:
        case () | ("list",):
            reply = target.user().get_facts()
            lines = [f"{key}: {value}" for key, value in reply.facts.items()]
        case ("set", key, *value) if value:
            reply = target.user().set_fact(key, " ".join(value))
            lines = [f"{key}: {reply.value}"]
        case ("unset", key):
            reply = target.user().delete_fact(key)
            lines = [f"{key} is unset."]
        case _:
            raise click.UsageError("Give `list`, `set KEY VALUE` or `unset KEY`.")
    if as_json:
        terminal.print_json(reply.model_dump(mode="json"))
        return
    for line in lines:
        click.echo(terminal.one_line(line))
    if not lines:
        terminal.note(f"There are no facts on {target.who}.")
    terminal.warn_if_degraded(reply.degraded)
