"""`twotier dev` and `twotier demo`. The stack is imported late, so that `--help` is quick."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twotier.cli.configuration import env_file_option, read_env_file

if TYPE_CHECKING:
    from .stack import Stack

_NEEDED = ("huggingface_hub", "moto", "onnxruntime", "psycopg", "rattler", "starlette", "valkey")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8282,
    show_default=True,
    help="On 127.0.0.1. 0 takes any free port.",
)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=".twotier",
    show_default=True,
    help="Where data and logs are kept.",
)
@click.option("--api-key", help="The server key. By default one is made, kept and printed.")
@env_file_option
def dev(port: int, data_dir: Path, api_key: str | None, env_file: Path | None) -> None:
    """Serve the API on this machine, with no Docker, account or key."""
    _require_local_extra()
    variables = read_env_file(env_file)
    with suppress(KeyboardInterrupt), _interruptible():
        from .stack import run_stack

        _print_cautions(variables)
        with run_stack(data_dir, port=port, api_key=api_key, variables=variables) as stack:
            _print_ready(stack, variables)
            while True:
                signal.pause()


@click.command()
@env_file_option
def demo(env_file: Path | None) -> None:
    """Play two visits against the local stack, show what was remembered, and forget it."""
    _require_local_extra()
    variables = read_env_file(env_file)
    with _interruptible(), tempfile.TemporaryDirectory(prefix="twotier-demo-") as folder:
        from .stack import run_stack
        from .story import StoryFailed, play

        _print_cautions(variables)
        click.secho("Starting the local stack", bold=True)
        with run_stack(Path(folder), variables=variables, durable=False) as stack:
            _print_parts(variables)
            try:
                play(stack.url, stack.api_key)
            except StoryFailed:
                _print_logged_problems(stack.log)  # The log is about to go with its folder.
                raise


def _require_local_extra() -> None:
    if not all(map(find_spec, _NEEDED)):
        raise click.ClickException(
            "The local stack needs twotier's `local` extra. In a checkout: pip install '.[local]'"
        )


@contextmanager
def _interruptible() -> Iterator[None]:
    """Makes SIGTERM act as Ctrl-C, and keeps a second one from cutting the clean-up short."""

    def interrupt(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _print_cautions(variables: dict[str, str]) -> None:
    from .env_file import cautions

    for caution in cautions(variables):
        click.secho(f"Note: {caution}", fg="yellow", err=True)


def _print_logged_problems(log: Path) -> None:
    lines = log.read_text(encoding="utf-8").splitlines()
    for line in [line for line in lines if '"ERROR"' in line or '"WARNING"' in line][-3:]:
        click.secho(line, dim=True, err=True)


def _print_parts(variables: dict[str, str], **more: object) -> None:
    from .env_file import describe, named_settings

    for part, source in (describe(named_settings(variables)) | more).items():
        click.echo(f"  {click.style(part.ljust(11), dim=True)} {source}")


def _print_ready(stack: "Stack", variables: dict[str, str]) -> None:
    # A key from the env file may be a deployment's, so it stays off the screen.
    key = "YOUR_KEY" if stack.api_key in variables.get("TWOTIER_API_KEYS", "") else stack.api_key
    shown = "from TWOTIER_API_KEYS" if key != stack.api_key else key
    click.secho(f"twotier is ready at {stack.url}", bold=True)
    _print_parts(variables, **{"Server key": shown, "Log": stack.log})
    click.echo(
        f"\nOpen {stack.url}/ to chat and see what is remembered. Ctrl-C stops it. Or:\n"
        f"  curl {stack.url}/v1/chat -H 'Authorization: Bearer {key}' -H 'X-User-Id: ada' \\\n"
        "    -H 'Content-Type: application/json' \\\n"
        """    -d '{"session_id": "first", "message": "I live in Lisbon."}'"""
    )
