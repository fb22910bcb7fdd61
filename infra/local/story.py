"""The demo: Ada visits, comes back in a new session, and is forgotten. All of it over HTTP."""

import secrets
import textwrap
import time
from typing import Any

import click
import httpx

from twotier.errors import TwotierError

_INTRODUCTION = (
    "Hi, I'm Ada. I'm vegetarian and I live in Lisbon. Always give distances in kilometres."
)
_QUESTION = "Suggest a dinner place for me tonight."
_DETAILS = ("Ada", "vegetarian", "Lisbon", "kilomet")
_WORKER_SECONDS = 60


class StoryFailed(TwotierError):
    """The service did not do what the story says."""


def play(url: str, api_key: str) -> None:
    # A new user each time, because an env file may name stores that are in use.
    headers = {"Authorization": f"Bearer {api_key}", "X-User-Id": f"demo-{secrets.token_hex(6)}"}
    with httpx.Client(base_url=url, headers=headers, timeout=35, trust_env=False) as client:
        try:
            _first_visit(client)
            _second_visit(client)
        except StoryFailed:
            client.delete("/v1/me")
            raise
        _forget(client)
    click.secho("\nIt works. `twotier dev` serves the same API until you stop it.", fg="green")


def _first_visit(client: httpx.Client) -> None:
    _heading("1. A first visit")
    _chat(client, "first-visit", _INTRODUCTION)
    _heading("2. What the worker remembered, off the request path")
    deadline = time.monotonic() + _WORKER_SECONDS
    while (status := _call(client, "GET", "/v1/me"))["pending"] and time.monotonic() < deadline:
        time.sleep(0.05)
    if status["pending"] or status["failed"]:
        raise StoryFailed(
            "The worker could not extract from the first visit. Check the model's key and name."
        )
    facts = _call(client, "GET", "/v1/facts")["facts"]
    memories = _call(client, "GET", "/v1/memories")["memories"]
    for key, value in facts.items():
        _line("fact", f"{key}: {value}")
    for memory in memories:
        _line("instruction" if memory["type"] == "instruction" else "memory", memory["text"])
    texts = [*facts.values(), *(memory["text"] for memory in memories)]
    _require_details("What was remembered", " ".join(texts))


def _second_visit(client: httpx.Client) -> None:
    _heading("3. A second visit, in a new session")
    answer = _chat(client, "second-visit", _QUESTION)
    given = "would be" if answer["model"] == "offline" else "was"
    click.echo(f"\n  Besides her question, the model {given} given this:\n")
    click.secho(textwrap.indent(answer["context"]["system"], "    "), fg="cyan")
    _require_details("The second visit's context", answer["context"]["system"])


def _forget(client: httpx.Client) -> None:
    _heading("4. Forget her")
    deleted = _call(client, "DELETE", "/v1/me")
    kinds = ("sessions", "messages", "memories", "facts")
    _line("deleted", ", ".join(f"{deleted[kind]} {kind}" for kind in kinds))
    status = _call(client, "GET", "/v1/me")
    left = [kind for kind in kinds if status[kind]]
    if _call(client, "POST", "/v1/recall", query=_INTRODUCTION)["results"]:
        left.append("recall")
    for session_id in ("first-visit", "second-visit"):
        context = _call(client, "POST", "/v1/context", session_id=session_id, query=_QUESTION)
        left += [part for part in ("facts", "messages", "recalled", "summary") if context[part]]
    if left:
        raise StoryFailed(f"Forget left something behind, in: {', '.join(sorted(set(left)))}.")
    _line("left", "nothing in her counts, facts, windows or recall")


def _chat(client: httpx.Client, session_id: str, message: str) -> Any:
    _line("Ada", message)
    answer = _call(
        client, "POST", "/v1/chat", session_id=session_id, message=message, include_context=True
    )
    _line("offline" if answer["model"] == "offline" else "reply", answer["reply"])
    return answer


def _call(client: httpx.Client, method: str, path: str, **body: object) -> Any:
    response = client.request(method, path, json=body or None)
    reply = response.json()
    if response.is_error:
        raise StoryFailed(f"{method} {path} answered {response.status_code}: {reply['detail']}")
    if reply.get("degraded"):
        raise StoryFailed(f"{method} {path} had to do without: {', '.join(reply['degraded'])}.")
    return reply


def _require_details(where: str, text: str) -> None:
    if missing := [detail for detail in _DETAILS if detail.lower() not in text.lower()]:
        raise StoryFailed(f"{where} lacks: {', '.join(missing)}.")


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _line(label: str, text: str) -> None:
    wrapped = textwrap.fill(text, width=66).replace("\n", "\n" + " " * 14)
    click.echo(f"  {click.style(label.ljust(11), dim=True)} {wrapped}")
