"""The --env-file option of the commands that work on a deployment's stores and models."""

from pathlib import Path

import click
from dotenv import dotenv_values

from twotier.errors import Misconfigured

env_file_option = click.option(
    "--env-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file of NAME=value settings. Keys and URLs are read from nowhere else.",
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
