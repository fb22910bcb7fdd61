"""`twotier doctor`"""

import json
import logging
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twotier.cli.configuration import env_file_option, settings_of, stack_option

if TYPE_CHECKING:
    from twotier.cli.checks import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@stack_option
@env_file_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def doctor(stack: str | None, env_file: Path | None, as_json: bool) -> None:
    """Check each store and model, and say how to mend what fails.

    Makes three small model calls. Exits 1 if a check fails.
    """
    settings = settings_of(stack, env_file)
    from twotier.cli.checks import run_checks

    if not show(run_checks(settings), as_json=as_json):
        raise SystemExit(1)


def show(findings: Iterable["Finding"], *, as_json: bool = False) -> bool:
    """Prints each finding as it is made, and tells whether none has failed."""
    # The findings say all that the adapters' warnings would.
    logging.getLogger("twotier").addHandler(logging.NullHandler())
    healthy = True
    for finding in findings:
        healthy &= finding.status != "failed"
        status = click.style(finding.status.ljust(7), fg=_COLOURS[finding.status])
        line = f"{status}  {finding.part.ljust(10)}  {finding.detail}"
        click.echo(json.dumps(asdict(finding)) if as_json else line)
    return healthy
