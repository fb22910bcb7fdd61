"""`twotier retry`"""

from contextlib import closing
from pathlib import Path

import click

from twotier.cli.configuration import deployment_of, env_file_option, settings_of, stack_option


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
    settings = settings_of(None, env_file)
    from twotier.adapters.postgres.diagnosis import explained
    from twotier.bootstrap import Services

    services = Services(settings)
    with closing(services.database), explained():
        messages = services.backlog.retry_failed()
    click.echo(f"Pending again: {messages} failed messages. The next sweep queues them.")
