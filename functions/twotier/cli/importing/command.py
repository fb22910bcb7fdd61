"""`twotier import`"""

from __future__ import annotations

from typing import IO, TYPE_CHECKING, Any, Literal

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo


def _zone(context: click.Context, option: click.Parameter, name: str | None) -> ZoneInfo | None:
    from zoneinfo import ZoneInfo

    try:
        return None if name is None else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise click.BadParameter("use an IANA name, such as Europe/Lisbon or UTC.") from None


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--session", metavar="ID", help="For messages that have no session_id.")
@click.option(
    "--keep",
    type=click.Choice(["all", "transcript"]),
    help="transcript: messages are searchable, but no model extracts from them. Default: all.",
)
@click.option("--timezone", metavar="ZONE", callback=_zone, help="Of times that have no offset.")
@click.option("--ignore", metavar="FIELD", multiple=True, help="Drop this field of each message.")
@click.option("--from-user", metavar="ID", help="Of a file with several user_ids, take this one.")
@click.option("--each-user", is_flag=True, help="Import each user_id as that user.")
@click.option("--dry-run", is_flag=True, help="Check the file, and send nothing.")
@terminal.json_option
@with_target
def import_file(
    target: Target,
    file: IO[bytes],
    keep: Literal["all", "transcript"] | None,
    dry_run: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Load an export, mem0's memories or a chat history.

    FILE (- for stdin) is what `twotier export` wrote, the JSON of mem0's get_all, or JSON Lines of
    messages. All of it is checked before any is sent, and running it again doubles nothing.

    \b
    A message (id, name and created_at are optional):
      {"session_id": "s1", "role": "user", "content": "Hi", "created_at": "2025-03-10T09:00:00Z"}

    \b
    Examples:
      twotier import --user ada ada.jsonl
      twotier import --each-user mem0.json
      twotier import --user ada --session old --keep transcript history.jsonl
    """
    from twotier.cli.importing.job import ImportJob

    job = ImportJob.prepare(target, file, keep=keep, **choices)
    if not dry_run:
        job.run()
    if as_json:
        terminal.print_json(job.totals())
    else:
        click.echo(terminal.one_line(job.preview() if dry_run else job.summary()))
        terminal.warn_if_degraded(job.degraded)
