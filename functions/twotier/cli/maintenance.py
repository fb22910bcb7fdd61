"""`twotier migrate`, `retry` and `reindex`. The server's code loads late, as it is an extra."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twotier.cli.configuration import deployment_of, env_file_option, settings_of, stack_option
from twotier.cli.terminal import counted, progress
from twotier.errors import Unavailable

if TYPE_CHECKING:
    from twotier.bootstrap import Services


@click.command()
@stack_option
@env_file_option
def migrate(stack: str | None, env_file: Path | None) -> None:
    """Bring the schema at DATABASE_URL up to date. Safe to repeat; a deploy does it too."""
    with _services(stack, env_file) as services:
        from twotier.adapters.postgres.diagnosis import migrate_and_report

        click.echo(migrate_and_report(services.database))


@click.command()
@stack_option
@env_file_option
def retry(stack: str | None, env_file: Path | None) -> None:
    """Have the worker try again on all that it gave up on.

    With --stack, failed messages and dead-lettered jobs are queued at once. With only --env-file,
    the messages wait for their user's next turn or for the next sweep.
    """
    if stack:
        deployment = deployment_of(stack, env_file)
        messages = deployment.run_sweep({"retry_failed": True})["retried"]
        jobs = deployment.run_sweep({})["redriven"]
        click.echo(f"Queued again: {messages} failed messages, {jobs} dead-lettered jobs.")
        return
    with _services(None, env_file) as services:
        from twotier.adapters.postgres.diagnosis import explained

        with explained():
            messages = services.backlog.retry_failed()
    click.echo(f"Pending again: {messages} failed messages. The next sweep queues them.")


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
    1. Set TWOTIER_EMBEDDING_MODEL or _PROVIDER in the env file, and run this.
    2. Run `make settings` (for another provider, `make deploy`), and wait five minutes.
    3. Run this again with --prune.
    """
    passages = 0
    with _services(None, env_file) as services:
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


@contextmanager
def _services(stack: str | None, env_file: Path | None) -> Iterator["Services"]:
    settings = settings_of(stack, env_file)
    from twotier.bootstrap import Services

    services = Services(settings)
    with closing(services.database):
        yield services
