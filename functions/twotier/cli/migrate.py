"""`twotier migrate`"""

from contextlib import closing
from pathlib import Path

import click

from twotier.cli.configuration import env_file_option, settings_of, stack_option


@click.command()
@stack_option
@env_file_option
def migrate(stack: str | None, env_file: Path | None) -> None:
    """Bring the schema at DATABASE_URL up to date. Safe to repeat; a deploy does it too."""
    settings = settings_of(stack, env_file)
    from twotier.adapters.postgres.diagnosis import explained
    from twotier.bootstrap import Services

    services = Services(settings)
    with closing(services.database), explained():
        applied = services.migrate()
    click.echo(f"Applied {', '.join(applied)}." if applied else "The schema is up to date.")
