"""`make bench DATA=locomo.json ARGS="..."`. docs/benchmarks.md gives the method."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click

from tests.bench import growth, quality, request_path, speed, throughput
from tests.bench.baselines import peer_python
from tests.bench.locomo import Conversation, read_conversations
from tests.bench.product import Embeddings
from tests.bench.report import PAGE, progress, update_page
from tests.conftest import pytest_configure as keep_to_loopback
from twotier.local.stores.postgres import PostgresServer, run_postgres

_SECTIONS = {
    "quality": quality,
    "speed": speed,
    "path": request_path,
    "growth": growth,
    "throughput": throughput,
}
_KEPT = Path(__file__).parents[2] / "build" / "bench"


@dataclass(frozen=True)
class Bench:
    conversations: list[Conversation]
    embed: Embeddings
    postgres: PostgresServer
    folder: Path
    peer_python: Path
    quick: bool


@click.command()
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(_SECTIONS), help="Can be repeated.")
@click.option("--quick", is_flag=True, help="Skip the signals and the user with 100,000 rows.")
@click.option("--update-docs", is_flag=True, help="Write the tables and the plot into docs/.")
def main(data, only, quick, update_docs):
    """Measures twotier beside its baselines. DATA holds conversations in LoCoMo's format."""
    try:
        conversations = read_conversations(data)
    except (KeyError, TypeError, ValueError) as error:
        raise click.UsageError(f"{data} is not in LoCoMo's format: {error!r}") from error
    keep_to_loopback()
    progress("Checking mem0's environment (the first time, installing it takes a minute)")
    python, embed = peer_python(_KEPT / "peer"), Embeddings()
    for name in only or _SECTIONS:
        # A new server for each, so that one section's vacuums do not slow the next.
        with (
            tempfile.TemporaryDirectory(prefix="twotier-bench-") as folder,
            run_postgres(Path(folder), durable=False) as postgres,
        ):
            bench = Bench(conversations, embed, postgres, Path(folder), python, quick)
            tables, figures = _SECTIONS[name].measure(bench)
        click.echo("".join(f"\n{text}\n" for text in tables.values()))
        if update_docs:
            update_page(tables)
            _redraw(python, name, figures)
    progress("Done")


def _redraw(python, section, figures):
    """The plot shows two sections, which may have been run apart."""
    kept = _KEPT / "figures.json"
    known = (json.loads(kept.read_text()) if kept.exists() else {}) | {section: figures}
    kept.write_text(json.dumps(known))
    if figures and {"quality", "speed"} <= known.keys():
        script = Path(__file__).with_name("plot.py")
        subprocess.run([python, script, kept, PAGE.with_suffix(".svg")], check=True)


if __name__ == "__main__":
    main()
