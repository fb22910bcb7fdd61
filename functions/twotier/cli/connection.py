"""Which service a command talks to, and as whom."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from twotier.client import Client, User

_STACK_FILE = Path(".twotier/stack.json")
_STACK_URL = re.compile(r"http://(?:127\.0\.0\.1|localhost):(\d+)/?")
# Long enough to sit out the minute that a rate limit can ask for.
_TIMEOUT_SECONDS = 90
_OPTIONS = {
    "url": "The service. Default: the `twotier dev` running in this folder.",
    "api_key": "The server key.",
    "user": "The user's id, with the server key.",
    "group": "Act on this group's memory. --user then names the author.",
    "token": "An end user's JWT, in place of the key and the id.",
}


@dataclass(frozen=True)
class Target:
    url: str
    user_id: str | None
    api_key: str | None = field(repr=False)
    token: str | None = field(repr=False)
    group_id: str | None = None

    @property
    def who(self) -> str:
        if self.group_id:
            return f"group {self.group_id}"
        return "the token's user" if self.token else f"user {self.user_id}"

    def client(self) -> Client:
        from twotier.client import Client

        try:
            client = Client(self.url, self.api_key, timeout_seconds=_TIMEOUT_SECONDS)
        except ValueError as error:
            raise click.UsageError(str(error)) from error
        return click.get_current_context().with_resource(client)

    def user(self, timezone: str | None = None, **scope: Any) -> User:
        """The user or the group. `scope` comes from `with_scope`."""
        if self.group_id:
            return self.client().group(
                self.group_id, author=self.user_id, timezone=timezone, **scope
            )
        if self.token:
            return self.client().user_with_token(self.token, timezone=timezone, **scope)
        if not self.user_id:
            raise click.UsageError("Name the user, as in --user ada, or set TWOTIER_USER.")
        return self.client().user(self.user_id, timezone=timezone, **scope)


def with_target(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that make a Target, and passes that as `target`."""
    return _with_options(command, list(_OPTIONS))


def with_service(command: Callable[..., None]) -> Callable[..., None]:
    """The same, for a command that acts for no one user."""
    return _with_options(command, ["url", "api_key"])


def _with_options(command: Callable[..., None], names: list[str]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in names}
        command(target=_target(**given), **arguments)

    decorated: Callable[..., None] = run
    for name in reversed(names):
        decorated = click.option(
            f"--{name.replace('_', '-')}",
            metavar="ID" if name in ("user", "group") else name.upper().removeprefix("API_"),
            # A variable that was left set would turn `forget --user ada` on a whole group.
            envvar=None if name == "group" else f"TWOTIER_{name.upper()}",
            show_envvar=True,
            help=_OPTIONS[name],
        )(decorated)
    return decorated


def _target(
    url: str | None,
    api_key: str | None,
    user: str | None = None,
    group: str | None = None,
    token: str | None = None,
) -> Target:
    if "" in (url, api_key, user, group, token):
        # Most likely an unset shell variable. Falling back could pick another service or user.
        raise click.UsageError("--url, --api-key, --user, --group and --token cannot be empty.")
    if token and user:
        raise click.UsageError("A token names its own user. Give --token or --user, not both.")
    if token and group:
        raise click.UsageError("--group needs the server key. A token can search --with-group.")
    stack_url, stack_key = _running_stack()
    url = url or stack_url
    if url is None:
        raise click.UsageError(
            "No `twotier dev` is running in this folder. Start one, or give --url or TWOTIER_URL."
        )
    if stack_url and _local_port(url) == _local_port(stack_url):
        api_key = api_key or stack_key
    if not (api_key or token):
        raise click.UsageError("Give this URL's server key in TWOTIER_API_KEY or --api-key.")
    return Target(url, user, None if token else api_key, token, group)


def _running_stack() -> tuple[str, str] | tuple[None, None]:
    """The URL and key that `twotier dev` recorded. One that was killed leaves its file behind."""
    try:
        stack = json.loads(_STACK_FILE.read_bytes())
        if os.name == "posix":  # on Windows this would end the process
            os.kill(stack["pid"], 0)
        # A folder from elsewhere must not be able to send the key in TWOTIER_API_KEY anywhere.
        return (stack["url"], stack["api_key"]) if _local_port(stack["url"]) else (None, None)
    except (OSError, ValueError, KeyError, TypeError):
        return None, None


def _local_port(url: str) -> str | None:
    match = _STACK_URL.fullmatch(url)
    return match[1] if match else None
