"""Finds the command to run, and turns our errors into a message and exit status 1."""

from pkgutil import resolve_name
from typing import Any

import click

from twotier.cli.terminal import printable
from twotier.errors import TwotierError

# Loaded one at a time, so that no command pays for another's imports.
_SECTIONS = {
    "Use a service, local or deployed": {
        "chat": "twotier.cli.chat:chat",
        "recall": "twotier.cli.recall:recall",
        "facts": "twotier.cli.facts:facts",
        "memories": "twotier.cli.listings:memories",
        "sessions": "twotier.cli.listings:sessions",
        "messages": "twotier.cli.listings:messages",
        "forget": "twotier.cli.forget:forget",
        "users": "twotier.cli.users:users",
        "merge": "twotier.cli.users:merge",
        "export": "twotier.cli.export:export",
        "import": "twotier.cli.importing.command:import_file",
    },
    "Operate a deployment": {
        "doctor": "twotier.cli.doctor:doctor",
        "retry": "twotier.cli.maintenance:retry",
        "migrate": "twotier.cli.maintenance:migrate",
        "reindex": "twotier.cli.maintenance:reindex",
        "eval": "twotier.cli.evaluate:evaluate",
    },
}
_COMMANDS = {name: target for section in _SECTIONS.values() for name, target in section.items()}


def _added_commands() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group="twotier.commands")}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_added_commands(), *_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        target = _COMMANDS.get(cmd_name) or _added_commands().get(cmd_name)
        return resolve_name(target) if target else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.list_commands(ctx)))
        for title, targets in {"Run on this machine": _added_commands(), **_SECTIONS}.items():
            rows = [
                (name.ljust(name_width), resolve_name(target).get_short_help_str(limit=120))
                for name, target in targets.items()
            ]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TwotierError as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="twotier")
def main() -> None:
    """Memory for chat apps and agents. Start with `twotier demo`.

    `twotier COMMAND --help` gives a command's options.
    """
