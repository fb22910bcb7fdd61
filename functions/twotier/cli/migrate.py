"""`twotier migrate`"""

from pathlib import Path

import click

from twotier.cli.env_file import env_file_option, read_env_file


@click.command()
@env_file_option
def migrate(env_file: Path | None) -> None:
    """Bring the schema at DATABASE_URL up to date. Safe to repeat."""
    from twotier.bootstrap import Services
    from twotier.settings import Settings

    applied = Services(Settings.from_variables(read_env_file(env_file))).migrate()
    click.echo(f"Applied {', '.join(applied)}." if applied else "The schema is up to date.")
