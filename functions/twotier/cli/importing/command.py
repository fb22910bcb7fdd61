"""`twotier import`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target
from twotier.cli.scopes import with_scope

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo


def _zone(context: click.Context, option: click.Parameter, name: str | None) -> ZoneInfo | None:
    from zoneinfo import ZoneInfo

    try:
        return None if name is None else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise click.BadParameter("use an IANA name, such as Europe/Lisbon or UTC.") from None


@click.command("import")
@click.argument("file", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@click.option("--session", metavar="ID", help="For messages that have no session_id.")
@click.option(
    "--keep",
    type=click.Choice(["all", "transcript"]),
    help="transcript: messages are searchable, but no model extracts from them. Default: all.",
)
@click.option("--timezone", metavar="ZONE", callback=_zone, help="Of times that have no offset.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Of dates like 01/02/2025.")
@click.option("--ignore", metavar="FIELD", multiple=True, help="Drop this field of each message.")
@click.option("--from-user", metavar="ID", help="Of a file with several user_ids, take this one.")
@click.option(
    "--each-user", is_flag=True, help="Import each user_id as that user, or as a --group's author."
)
@click.option("--keep-agents", is_flag=True, help="Make each of mem0's agents an agent here.")
@with_scope("agent", "metadata")
@click.option("--dry-run", is_flag=True, help="Check the file, and send nothing.")
@terminal.json_option
@with_target
def import_file(
    target: Target,
    file: tuple[str, ...],
    keep: Literal["all", "transcript"] | None,
    dry_run: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Load a chat history, mem0's memories or an export.

    FILE (- for stdin) is a ChatGPT or Claude export, JSON Lines of messages or of
    {"messages": [...]}, a CSV of messages, mem0's list of memories, or what `twotier export` wrote.
    All of it is checked before any is sent, and running it again doubles nothing.

    \b
    A message (id, name and created_at are optional):
      {"session_id": "s1", "role": "user", "content": "Hi", "created_at": "2025-03-10T09:00:00Z"}

    \b
    Examples:
      twotier import --user ada ada.jsonl
      twotier import --user ada --dry-run chatgpt-export.zip
      twotier import --each-user --keep-agents mem0.json
      twotier import --user ada --session old --keep transcript history.jsonl
    """
    from twotier.cli.importing.job import ImportJob

    job = ImportJob.prepare(target, file, keep=keep, **choices)
    for line in (*job.notices.lines(), job.cost()):
        terminal.note(terminal.one_line(line))
    if not dry_run:
        job.run()
    if as_json:
        terminal.print_json(job.totals())
    else:
        click.echo(terminal.one_line(job.preview() if dry_run else job.summary()))
        terminal.warn_if_degraded(job.degraded)
