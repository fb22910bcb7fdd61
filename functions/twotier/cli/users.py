"""`twotier users` and `twotier merge`"""

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_service, with_target


@click.command()
@terminal.json_option
@with_service
def users(target: Target, as_json: bool) -> None:
    """List the users, with when each last wrote.

    It needs the server key, and a deployment with TWOTIER_KEEP_USER_IDS=true.

    \b
    Example:
      twotier users
    """
    found = list(target.client().list_users())
    if as_json:
        terminal.print_json({"users": [user.model_dump(mode="json") for user in found]})
        return
    for user in found:
        click.echo(f"{user.active_at.isoformat(timespec='seconds')}  {terminal.one_line(user.id)}")
    if not found:
        terminal.note("No users yet. A user is listed from their next write.")


@click.command()
@click.argument("guest")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@terminal.json_option
@with_target
def merge(target: Target, guest: str, yes: bool, as_json: bool) -> None:
    """Move the memory of the user GUEST to another user. It cannot be undone.

    GUEST is forgotten once nothing is left to move. If it is cut off, run it again.

    \b
    Example:
      twotier merge --user ada guest-7f3a
    """
    if target.token or target.group_id:
        raise click.UsageError("A merge is between two users, and needs the server key.")
    user = target.user()
    if not yes:
        held = terminal.counts(target.client().user(guest).status())
        question = f"Move everything ({held}) of user {guest} to {target.who} at {target.url}?"
        click.confirm(terminal.one_line(question), abort=True, err=True)
    merged = user.merge(guest)
    if as_json:
        terminal.print_json(merged.model_dump(mode="json"))
        return
    click.echo(f"Moved {terminal.counts(merged)}.")
    for old, new in merged.renamed.items():
        click.echo(terminal.one_line(f"The session {old} is now {new}, since its id was taken."))
    terminal.warn_if_degraded(merged.degraded)
