"""`python -m infra.deploy --env-file FILE COMMAND`. The Makefile has a target for each command."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from twotier.adapters.aws.deployment import Deployment
from twotier.cli.configuration import choose_account, read_env_file
from twotier.errors import TwotierError

from . import CHECKOUT, release, server_keys
from .plan import DERIVED, Plan, make_plan, stack_name
from .sam_local import stores_for_containers

Variables = dict[str, str]


@click.group()
@click.option("--env-file", type=click.Path(dir_okay=False, path_type=Path), default=".env")
@click.pass_context
def main(context: click.Context, env_file: Path) -> None:
    if not env_file.exists():
        raise click.ClickException(
            f"There is no {env_file}. Copy .env.example to it and fill it in, or name another "
            "file: make deploy ENV_FILE=FILE"
        )
    context.obj = read_env_file(env_file)
    choose_account(context.obj)


@main.command()
@click.pass_obj
def deploy(given: Variables) -> None:
    """Check the env file, build, store its settings and deploy."""
    plan, deployment = _checked(given)
    _heading("Building")
    release.sam("build")
    held = _store(plan, deployment)
    _heading("Deploying")
    release.deploy(plan, deployment)
    # Only now is there an archive, a right to the KMS key, and a server key to tag.
    if held or plan.options["KmsKeyArn"] or plan.tags:
        _store(plan, deployment)
    outputs = deployment.outputs()
    _heading(f"twotier is at {outputs['ApiUrl']}")
    click.echo("`make key` prints its server key.")
    if url := outputs.get("StreamUrl"):
        click.echo(
            f"\nStreamed replies come from {url}, a public URL outside the API's throttle.\n"
            f"It needs the same tokens, and serves at most {plan.options['StreamConcurrency']} "
            "requests at once.\nSTACK_STREAM_CONCURRENCY=0 leaves it out. "
            "See docs/company-account.md."
        )


@main.command()
@click.pass_obj
def settings(given: Variables) -> None:
    """Check the env file and store its settings. Functions have them within five minutes."""
    plan, deployment = _checked(given)
    undeployed = release.undeployed_options(plan, deployment)
    # The functions would get the new provider's models without its rights, or at the old provider.
    if providers := [name for name in undeployed if name in DERIVED.values()]:
        raise click.ClickException(
            f"This change of {' and '.join(providers)} needs `make deploy`. Nothing was stored."
        )
    if waiting := _store(plan, deployment) + undeployed:
        click.echo(f"Not in effect until `make deploy`: {', '.join(waiting)}.")


@main.command()
@click.pass_obj
def destroy(given: Variables) -> None:
    """Delete the stack, after asking. Data, settings and keys stay."""
    release.sam("delete", *release.stack_arguments(_deployment(given)))


@main.command()
@click.pass_obj
def key(given: Variables) -> None:
    """Print the current server key."""
    click.echo(server_keys.current(_deployment(given).parameters))


@main.command()
@click.pass_obj
def rotate_key(given: Variables) -> None:
    """Add a server key, and print it once every function accepts it."""

    def wait(seconds: int) -> None:
        label = "Waiting until every function has the new key"
        with click.progressbar(range(seconds), label=label, file=sys.stderr) as ticks:
            for _ in ticks:
                time.sleep(1)

    click.echo(server_keys.rotate(_deployment(given).parameters, wait))
    click.echo("Move your servers to it, then run `make retire-keys`.", err=True)


@main.command()
@click.pass_obj
def retire_keys(given: Variables) -> None:
    """Withdraw every server key but the current one."""
    count = server_keys.retire(_deployment(given).parameters)
    click.echo(f"Keys withdrawn: {count}. They stop working within five minutes.")


@main.command()
@click.option("--host", default="host.docker.internal", help="This machine, to a container.")
@click.pass_obj
def sam_stores(given: Variables, host: str) -> None:
    """Run Postgres, Redis and SQS for `sam local`, until stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = CHECKOUT / ".twotier/sam"
    with suppress(KeyboardInterrupt), stores_for_containers(folder, host, given) as env_vars:
        click.echo(
            "The stores are ready. In another terminal, after `sam build`, try:\n"
            f"  sam local invoke ApiFunction --env-vars {env_vars} -e infra/events/chat.json\n"
            f"  sam local start-api --env-vars {env_vars}"
        )
        while True:
            signal.pause()


def _deployment(given: Variables) -> Deployment:
    return Deployment(stack_name(given))


def _checked(given: Variables) -> tuple[Plan, Deployment]:
    plan, deployment = make_plan(given), _deployment(given)
    _heading(f"Checking the settings for {plan.stack_name} in {deployment.region}")
    for name in plan.ignored:
        click.echo(f"{name} is left out: the stack provides its own.")
    plan = release.for_region(
        plan, deployment, streaming_chosen="STACK_STREAM_CONCURRENCY" in given
    )
    release.check(plan, deployment, archive_chosen="STACK_ARCHIVE" in given)
    return plan, deployment


def _store(plan: Plan, deployment: Deployment) -> list[str]:
    held = release.store(plan, deployment)
    _heading(f"Stored {len(plan.variables) - len(held)} settings in Parameter Store")
    return held


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


if __name__ == "__main__":
    try:
        main()
    except TwotierError as error:
        sys.exit(f"Error: {error}")
