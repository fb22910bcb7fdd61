"""`twotier reindex`"""

from contextlib import closing
from pathlib import Path

import click

from twotier.cli.configuration import env_file_option, settings_of
from twotier.cli.terminal import counted, progress
from twotier.errors import Unavailable


@click.command()
@env_file_option
@click.option("--prune", is_flag=True, help="Then delete every other model's vectors.")
@click.option(
    "--attempts",
    type=click.IntRange(1),
    default=8,
    show_default=True,
    help="For each user, with growing waits between them.",
)
def reindex(env_file: Path | None, prune: bool, attempts: int) -> None:
    """Embed everything with the model that the env file names.

    Recall keeps working, and a run that was stopped resumes where it was.

    \b
    1. Set TWOTIER_EMBEDDING_MODEL in the env file, and run this.
    2. Run `make settings` with that file, and wait five minutes.
    3. Run this again with --prune.
    """
    settings = settings_of(None, env_file)
    from twotier.bootstrap import Services

    services, passages = Services(settings), 0
    with closing(services.database):
        try:
            with progress() as show:
                for step in services.reindex.fill(attempts):
                    passages = step.passages
                    show(f"{step.users_done:,} of {counted(step.users, 'user')}")
        except Unavailable as error:
            raise Unavailable(f"{error} What is done is kept: run this again to resume.") from error
        click.echo(f"Embedded {counted(passages, 'passage')} with {services.embedder.name}.")
        if prune:
            click.echo(f"Deleted {counted(services.reindex.prune(), 'vector')} of other models.")
