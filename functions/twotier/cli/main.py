"""Finds the command to run, and turns our errors into one line and exit status 1."""

from pkgutil import resolve_name
from typing import Any

import click

from twotier.errors import TwotierError

# Loaded one at a time, so that no command pays for another's imports.
_COMMANDS = {
    "migrate": "twotier.cli.migrate:migrate",
    "eval": "twotier.cli.evaluate:evaluate",
}


def _added_commands() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group="twotier.commands")}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_added_commands(), *_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        target = _COMMANDS.get(cmd_name) or _added_commands().get(cmd_name)
        return resolve_name(target) if target else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TwotierError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="twotier")
def main() -> None:
    """Memory for chat apps and agents. Start with `twotier demo`."""
