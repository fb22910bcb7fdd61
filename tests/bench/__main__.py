"""`make bench DATA="locomo.json chats.json.gz" ARGS="..."`. docs/benchmarks.md gives the method."""

import json
import subprocess
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click

from tests.bench import (
    answers,
    chats,
    deletes,
    growth,
    heavy,
    quality,
    request_path,
    scopes,
    speed,
    throughput,
)
from tests.bench.assistant_chats import Chat, sample
from tests.bench.baselines import peer_python
from tests.bench.data import CHATS, LOCOMO, read_data
from tests.bench.embeddings import Embeddings
from tests.bench.locomo import Conversation
from tests.bench.report import PAGE, progress, update_page
from tests.bench.signals import SIGNALS
from tests.conftest import isolate_environment
from twotier.errors import TwotierError
from twotier.local.stores.postgres import PostgresServer, run_postgres

# Each section, and the data that it needs.
_SECTIONS = {
    "chats": (chats, CHATS),
    "quality": (quality, LOCOMO),
    "speed": (speed, LOCOMO),
    "path": (request_path, LOCOMO),
    "scopes": (scopes, LOCOMO),
    "growth": (growth, LOCOMO),
    "heavy": (heavy, LOCOMO),
    "deletes": (deletes, LOCOMO),
    "throughput": (throughput, LOCOMO),
}
_KEPT = Path(__file__).parents[2] / "build" / "bench"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COUNT = click.IntRange(min=1)


@dataclass(frozen=True)
class Bench:
    conversations: list[Conversation] | None
    chats: list[Chat] | None
    embed: Embeddings
    postgres: PostgresServer
    folder: Path
    quick: bool = False
    peers: bool = False
    signals: tuple[str, ...] = ()

    @cached_property
    def peer_python(self):
        progress("Checking mem0's environment (the first time, installing it takes a minute)")
        return peer_python(_KEPT / "peer")


@click.command()
@click.argument("files", metavar="DATA...", nargs=-1, required=True, type=_FILE)
@click.option("--only", multiple=True, type=click.Choice(_SECTIONS), help="Can be repeated.")
@click.option("--quick", is_flag=True, help="Skip the signals and the user with 100,000 rows.")
@click.option("--no-peers", is_flag=True, help="Skip plain cosine and mem0 in chats and quality.")
@click.option(
    "--signal", multiple=True, type=click.Choice(SIGNALS), help="Check only this. Can be repeated."
)
@click.option("--update-docs", is_flag=True, help="Write the tables and the plot into docs/.")
@click.option("--users", type=_COUNT, help="Take only the first of the chats' users.")
@click.option("--questions", type=_COUNT, help="Ask each of the chats' users only this many.")
@click.option(
    "--env-file",
    type=_FILE,
    help="Measure answers instead, with the model whose key this file holds. It costs money.",
)
@click.option(
    "--prices",
    nargs=2,
    type=click.FloatRange(min=0),
    default=(0.10, 0.50),
    show_default=True,
    help="That model's dollars for a million tokens, in and out.",
)
def main(files, env_file, prices, users, questions, **options):
    """Measures twotier beside its baselines. DATA is LoCoMo, chats with an assistant, or both."""
    if options["update_docs"] and (users or questions or options["no_peers"] or options["signal"]):
        raise click.UsageError(
            "--update-docs needs whole tables. Drop --users, --questions, --no-peers and --signal."
        )
    if env_file and any(options.values()):
        raise click.UsageError("--env-file goes only with --users, --questions and --prices.")
    data = read_data(files)
    if CHATS in data:
        data[CHATS] = sample(data[CHATS], users, questions)
    elif env_file or users or questions:
        raise click.UsageError(f"--env-file, --users and --questions need {CHATS} in DATA.")
    isolate_environment()
    if env_file:
        _measure_answers(data, env_file, prices)
    else:
        _measure_sections(data, **options)
    progress("Done")


def _measure_answers(data, env_file, prices):
    try:
        settings = answers.model_settings(env_file)
        with _bench(data) as bench:
            answers.run(bench, settings, prices)
    except TwotierError as error:
        raise click.ClickException(str(error)) from error


def _measure_sections(data, only, quick, no_peers, signal, update_docs):
    signals = signal or (() if quick else tuple(SIGNALS))
    for name, section in _sections(only, data).items():
        with _bench(data, quick=quick, peers=not no_peers, signals=signals) as bench:
            tables, figures = section.measure(bench)
        click.echo("".join(f"\n{text}\n" for text in tables.values()))
        if update_docs:
            update_page(tables)
            if figures:
                _redraw(bench.peer_python, name, figures)


def _sections(only, data):
    """Those that were asked for, or else all that the data allows."""
    names = only or [name for name, (_, needed) in _SECTIONS.items() if needed in data]
    for name in names:
        if (needed := _SECTIONS[name][1]) not in data:
            raise click.UsageError(f"The section {name} needs {needed}. Add that file to DATA.")
    return {name: _SECTIONS[name][0] for name in names}


@contextmanager
def _bench(data, **options):
    """A new server each time, so that one section's vacuums do not slow the next."""
    _KEPT.mkdir(parents=True, exist_ok=True)
    with (
        closing(Embeddings(_KEPT / "vectors.sqlite")) as embed,
        tempfile.TemporaryDirectory(prefix="twotier-bench-") as folder,
        run_postgres(Path(folder), durable=False) as postgres,
    ):
        yield Bench(data.get(LOCOMO), data.get(CHATS), embed, postgres, Path(folder), **options)


def _redraw(python, section, figures):
    """The plot shows two sections, which may have been run apart."""
    kept = _KEPT / "figures.json"
    known = (json.loads(kept.read_text()) if kept.exists() else {}) | {section: figures}
    kept.write_text(json.dumps(known))
    if {"quality", "speed"} <= known.keys():
        script = Path(__file__).with_name("plot.py")
        subprocess.run([python, script, kept, PAGE.with_suffix(".svg")], check=True)


if __name__ == "__main__":
    main()
