"""Where a command gets its settings: from --env-file, or from the stack that --stack names."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click
from dotenv import dotenv_values

from twotier.errors import Misconfigured

if TYPE_CHECKING:
    from twotier.adapters.aws.deployment import Deployment
    from twotier.settings import Settings

env_file_option = click.option(
    "--env-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file of NAME=value settings. Keys and URLs are read from nowhere else.",
)
stack_option = click.option(
    "--stack",
    metavar="NAME",
    help="A deployed stack, reached with your AWS credentials. Its own settings are used.",
)


def read_env_file(path: Path | None) -> dict[str, str]:
    """The file's variables. The surrounding environment never fills a gap."""
    if path is None:
        return {}
    try:
        values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Misconfigured(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    return {name: value for name, value in values.items() if value}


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
