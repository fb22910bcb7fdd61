"""`twotier export`"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target
from twotier.cli.scopes import Scope, with_scope
from twotier.errors import TwotierError


@click.command()
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@with_scope("agent", "filter")
@terminal.json_option
@with_target
def export(target: Target, file: str, scope: Scope, as_json: bool) -> None:
    """Save all that is stored for a user, as JSON Lines.

    FILE is readable by you alone, and appears, or is replaced, only once the export is complete.
    Without FILE, the lines go to stdout. `twotier import` reads them back, for any user.

    \b
    Examples:
      twotier export --user ada ada.jsonl
      twotier export --user ada | gzip > ada.jsonl.gz
    """
    if as_json and file == "-":
        raise click.UsageError("--json prints a summary, so the export itself needs a FILE.")
    user, records = target.user(**scope), 0
    try:
        with _output(file) as output, terminal.progress() as show:
            for page in user.export_pages():
                output.write(json.dumps(page, separators=(",", ":")) + "\n")
                records += len(page["records"])
                if page["next_cursor"] is not None:
                    show(f"{terminal.counted(records, 'record')} so far")
    except TwotierError as error:
        left = "The output is incomplete" if file == "-" else f"{file} was not written"
        raise TwotierError(f"{error}\n{left}. Run the command again.") from error
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except OSError as error:
        raise TwotierError(f"Cannot write {file}: {error.strerror}.") from error
    if as_json:
        terminal.print_json({"file": file, "records": records})
    else:
        terminal.note(f"Exported {terminal.counted(records, 'record')} of {target.who}.")


@contextmanager
def _output(file: str) -> Iterator[TextIO]:
    from tempfile import mkstemp

    path = Path(file)
    if file == "-":
        yield sys.stdout
    elif path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        with path.open("w", encoding="ascii") as output:
            yield output
    else:
        path = path.resolve()
        # Not click's atomic files, which move into place after a failure too.
        descriptor, draft = mkstemp(dir=path.parent, prefix=".twotier-export-")
        try:
            with os.fdopen(descriptor, "w", encoding="ascii", newline="\n") as output:
                yield output
                output.flush()
                os.fsync(descriptor)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
