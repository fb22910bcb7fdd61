"""`twotier recall`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target
from twotier.cli.scopes import Scope, with_scope

if TYPE_CHECKING:
    from twotier.client.replies import Hit


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--top-k", type=click.IntRange(min=1), metavar="N", help="How many. Default: 10.")
@click.option("--kind", type=click.Choice(["memory", "message"]), help="Default: both.")
@with_scope("agent", "groups", "filter")
@terminal.timezone_option
@terminal.json_option
@with_target
def recall(
    target: Target,
    query: tuple[str, ...],
    top_k: int | None,
    kind: Literal["memory", "message"] | None,
    scope: Scope,
    timezone: str | None,
    as_json: bool,
) -> None:
    """Search a user's memories and messages.

    \b
    Examples:
      twotier recall --user ada where does she live
      twotier recall --user ada --kind memory --json "trips last March"
      twotier recall --user ada --agent support --with-group acme --filter project=apollo deadline
    """
    kinds = [kind] if kind else None
    found = target.user(timezone, **scope).recall(" ".join(query), top_k=top_k, kinds=kinds)
    if as_json:
        terminal.print_json(found.model_dump(mode="json"))
        return
    for hit in found.results:
        click.echo(terminal.one_line(hit.text))
        click.secho(f"  {terminal.one_line(_about(hit))}", dim=True)
    if not found.results:
        terminal.note(f"Nothing found for {target.who}.")
    terminal.warn_if_degraded(found.degraded)


def _about(hit: Hit) -> str:
    what = f"{hit.kind} {hit.id}"
    if hit.kind == "message" and hit.sources:
        what = f"{hit.name or hit.role} in session {hit.sources[0].session_id}"
    if hit.group is not None:
        what += f" of group {hit.group}"
    labels = [hit.said_at.date().isoformat(), what, f"score {hit.score:.2f}"]
    return ", ".join([*labels, "outdated"] if hit.outdated else labels)
