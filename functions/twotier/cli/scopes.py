"""--agent, --with-group, --filter and --metadata, for any command that takes some of them."""

import json
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal

import click

Command = Callable[..., None]
Scope = dict[str, Any]
"""Keyword arguments for `Target.user` and `Client.user`. Holds only those that were given."""

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


def with_scope(
    *names: Literal["agent", "groups", "filter", "metadata"],
) -> Callable[[Command], Command]:
    """Adds the named options, and passes what was given of them as `scope`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in names}
            command(scope={name: value for name, value in given.items() if value}, **arguments)

        decorated: Command = run
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return decorate


def _agent(context: click.Context, option: click.Parameter, agent: str | None) -> str | None:
    if agent == "":  # most likely an unset shell variable
        raise click.BadParameter("it cannot be empty.")
    return agent


def _metadata(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Scope:
    return {key: value for text in texts for key, value in _pairs(text).items()}


def _filter(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Scope:
    wanted: dict[str, list[Any]] = {}
    for text in texts:
        for key, value in _pairs(text).items():
            any_of = value if isinstance(value, list) else [value]
            # A shell has only text, so year=2024 finds the number as well.
            if not _is_json(text) and _JSON_SCALAR.fullmatch(value):
                any_of.append(json.loads(value))
            wanted.setdefault(key, []).extend(any_of)
    return wanted


def _pairs(text: str) -> dict[str, Any]:
    if _is_json(text):
        try:
            return dict(json.loads(text))
        except ValueError as error:
            raise click.BadParameter(f"it is not valid JSON: {error}.") from None
    key, _, value = text.partition("=")
    if not (key and value):
        raise click.BadParameter("give KEY=VALUE, as in project=apollo, or a JSON object.")
    return {key: value}


def _is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


_OPTIONS = {
    "agent": click.option(
        "--agent", metavar="ID", callback=_agent, help="The agent. '*' reads every agent's."
    ),
    "groups": click.option(
        "--with-group",
        "groups",
        metavar="ID",
        multiple=True,
        help="Search this group's memory too. Repeat it for several.",
    ),
    "filter": click.option(
        "--filter",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_filter,
        help="Only what has this metadata. Repeat it, or give a JSON object.",
    ),
    "metadata": click.option(
        "--metadata",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_metadata,
        help="Store this with what is written. Repeat it, or give a JSON object.",
    ),
}
