"""The deployment that an operator's command works on: a stack by name, or an env file's stores."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twotier.cli.env_file import read_env_file

if TYPE_CHECKING:
    from twotier.adapters.aws.deployment import Deployment
    from twotier.settings import Settings

stack_option = click.option(
    "--stack",
    metavar="NAME",
    help="A deployed stack, reached with your AWS credentials. Its own settings are used.",
)


def choose_account(variables: Mapping[str, str]) -> None:
    """Has every AWS SDK and tool in this process use the env file's profile and region."""
    if profile := variables.get("AWS_PROFILE"):
        os.environ["AWS_PROFILE"] = profile
        # These would win over the profile, and may be another account's.
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            os.environ.pop(name, None)
    if region := variables.get("AWS_REGION") or os.environ.get("AWS_REGION"):
        os.environ.update(AWS_REGION=region, AWS_DEFAULT_REGION=region)


def deployment_of(stack: str, env_file: Path | None) -> "Deployment":
    _require_server_extra()
    from twotier.adapters.aws.deployment import Deployment

    choose_account(read_env_file(env_file))
    return Deployment(stack)


def settings_of(stack: str | None, env_file: Path | None) -> "Settings":
    from twotier.settings import Settings

    if stack:
        return Settings.from_variables(deployment_of(stack, env_file).variables())
    if env_file is None:
        raise click.UsageError("Name a deployment, with --stack NAME or --env-file FILE.")
    _require_server_extra()
    variables = read_env_file(env_file)
    choose_account(variables)
    return Settings.from_variables(variables)


def _require_server_extra() -> None:
    if not all(map(find_spec, ("boto3", "psycopg", "upstash_redis"))):
        raise click.ClickException(
            "This command needs twotier's `server` extra. In a checkout: pip install '.[server]'"
        )
