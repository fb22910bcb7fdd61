"""`twotier chat`"""

from __future__ import annotations

import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

from twotier.cli import terminal
from twotier.cli.connection import Target, with_target
from twotier.cli.scopes import Scope, with_scope
from twotier.errors import TwotierError

if TYPE_CHECKING:
    from twotier.client import ChatStream
    from twotier.client.replies import Context

_WINDOW_LINE_CHARS = 200


@click.command()
@click.argument("message", required=False)
@click.option("--session", metavar="ID", help="The conversation to continue. Default: a new one.")
@click.option("--system", metavar="TEXT", help="Instructions for the model.")
@click.option(
    "--show-context/--no-show-context",
    default=None,
    help="Show what the model was given. Default: only when it is the offline stand-in.",
)
@click.option(
    "--keep",
    type=click.Choice(["all", "transcript", "window"]),
    help="transcript: searchable, but nothing is learned. window: incognito. Default: all.",
)
@with_scope("agent", "groups", "filter", "metadata")
@terminal.timezone_option
@terminal.json_option
@with_target
def chat(
    target: Target,
    message: str | None,
    session: str | None,
    system: str | None,
    show_context: bool | None,
    keep: Literal["all", "transcript", "window"] | None,
    scope: Scope,
    timezone: str | None,
    as_json: bool,
) -> None:
    """Chat with memory: one MESSAGE, or a conversation.

    Without MESSAGE, each line that is typed or piped in is a message. Replies go to stdout, and
    all else to stderr. With --json, each reply is one line of JSON, once it is complete.

    \b
    Examples:
      twotier chat --user ada
      twotier chat --user ada "I'm vegetarian and I live in Lisbon."
      twotier chat --user ada --show-context "Where should I eat tonight?"
    """
    user = target.user(timezone, **scope)
    session_id = f"cli-{secrets.token_hex(4)}" if session is None else session

    def answer(text: str) -> None:
        if as_json:
            reply = user.chat(
                session_id, text, system=system, keep=keep, include_context=bool(show_context)
            )
            terminal.print_json({"session_id": session_id, **reply.model_dump(mode="json")})
        else:
            ask = partial(user.chat_stream, session_id, text, system=system, keep=keep)
            _print_reply(ask(include_context=show_context is not False), show_context)

    if session is None and not as_json:
        terminal.note(f"New session. Continue it later with --session {session_id}")
    if message is not None:
        answer(message)
    elif sys.stdin.isatty():
        _converse(answer)
    else:
        for line in filter(None, map(str.strip, sys.stdin)):
            answer(line)


def _converse(answer: Callable[[str], None]) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 - gives the prompt editing and history
    terminal.note("Ctrl-C stops a reply. Ctrl-D ends the chat.")
    while True:
        try:
            text = input("\nyou> ").strip()
        except (EOFError, KeyboardInterrupt):
            click.echo(err=True)
            return
        try:
            if text:
                answer(text)
        except KeyboardInterrupt:
            terminal.note("Stopped.")
        except TwotierError as error:
            click.ClickException(terminal.printable(str(error))).show()


def _print_reply(stream: ChatStream, show_context: bool | None) -> None:
    with stream:
        try:
            for text in stream:
                click.echo(terminal.printable(text), nl=False)
        finally:
            click.echo()
    reply = stream.reply
    is_offline = reply.model == "offline"
    if is_offline:
        click.secho("[offline: no model wrote this reply]", fg="yellow", err=True)
    if reply.context and (show_context or is_offline):
        _print_context(reply.context, "A model would be" if is_offline else "The model was")
    terminal.warn_if_degraded(reply.degraded)


def _print_context(context: Context, who: str) -> None:
    """In the order in which the model reads it."""
    lines = context.system_parts.stable.splitlines()
    for message in context.messages:
        text = terminal.one_line(message.text) or "(tool use or a file)"
        ellipsis = "..." * (len(text) > _WINDOW_LINE_CHARS)
        lines.append(f"{message.role}: {text[:_WINDOW_LINE_CHARS]}{ellipsis}")
    lines += context.system_parts.per_turn.splitlines()
    if not lines:
        terminal.note(f"{who} given your message alone: nothing else is remembered yet.")
        return
    terminal.note(f"{who} given this too, in at most {terminal.counted(context.tokens, 'token')}:")
    for line in lines:
        click.secho(f"  {terminal.printable(line)}", fg="cyan", err=True)
