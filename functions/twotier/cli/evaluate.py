"""`twotier eval`"""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from twotier.cli.configuration import env_file_option, read_env_file
from twotier.errors import Misconfigured

if TYPE_CHECKING:
    from twotier.evaluation.scoring import Result
    from twotier.ports import Extractor
    from twotier.settings import Settings

_KINDS = ("missed", "invented", "stale", "doubled", "leaked", "lost", "failed")


@click.command("eval")
@click.argument(
    "cases_file",
    metavar="[CASES.jsonl]",
    required=False,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@env_file_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, for scripts.")
def evaluate(cases_file: Path | None, env_file: Path | None, as_json: bool) -> None:
    """Score extraction on labelled conversations: the packaged ones, or your own.

    Uses the model in --env-file, at about one call a user message, or else the offline rules.
    Touches no store. Exits with 1 if the model failed on any case.
    """
    from twotier.evaluation.cases import load_cases
    from twotier.evaluation.scoring import score
    from twotier.settings import Settings

    cases = load_cases(cases_file)
    settings = Settings.from_variables(read_env_file(env_file))
    extractor = _extractor(settings)
    if not as_json:
        note = " (rules, not a model; name a key with --env-file)" * (extractor.name == "offline")
        click.echo(f"Extractor: {extractor.name}{note}\n")
    results = []
    for result in score(
        cases,
        extractor,
        fact_keys=settings.fact_keys,
        timeout_seconds=settings.extraction_timeout_seconds,
    ):
        results.append(result)
        if not as_json:
            _print_result(result)
    totals = _totals(results)
    if as_json:
        details = [result.model_dump() for result in results]
        click.echo(json.dumps({"extractor": extractor.name, **totals, "results": details}))
    else:
        _print_totals(totals)
    if totals["failed"]:
        raise click.ClickException(
            f"The model failed on {totals['failed']} of the cases, which count as not passed."
        )


def _extractor(settings: Settings) -> Extractor:
    from twotier.adapters.providers.table import TO_CHOOSE_A_MODEL, chat_provider

    if chat_provider(settings):
        from twotier.bootstrap import Services

        return Services(settings).extractor

    from importlib.metadata import entry_points

    # The offline rules belong to the local stack, which deployed code may not import.
    for point in entry_points(group="twotier.extractors", name="offline"):
        offline: Extractor = point.load()()
        return offline
    raise Misconfigured(f"No model is set. Put {TO_CHOOSE_A_MODEL} in --env-file.")


def _totals(results: list[Result]) -> dict[str, Any]:
    kinds: list[str] = [finding.kind for result in results for finding in result.findings]
    passed = sum(not result.findings for result in results)
    return {
        "cases": len(results),
        "passed": passed,
        "score": round(passed / len(results), 3),
        **{kind: kinds.count(kind) for kind in _KINDS},
        "input_tokens": sum(result.usage.input_tokens for result in results),
        "output_tokens": sum(result.usage.output_tokens for result in results),
    }


def _print_result(result: Result) -> None:
    verdict = click.style("FAIL", fg="red") if result.findings else click.style("pass", fg="green")
    click.echo(f"{verdict}  {result.name}")
    for finding in result.findings:
        click.echo(f"      {finding.kind:<9}{finding.detail}")


def _print_totals(totals: dict[str, Any]) -> None:
    click.echo(f"\nScore: {totals['passed']} of {totals['cases']} cases ({totals['score']:.0%})")
    click.echo(", ".join(f"{totals[kind]} {kind}" for kind in _KINDS))
    if totals["input_tokens"]:
        click.echo(f"{totals['input_tokens']:,} tokens in, {totals['output_tokens']:,} out")
