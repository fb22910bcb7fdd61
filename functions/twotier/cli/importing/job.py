"""Reads and checks a file, then sends it, keeping count of how far it got."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import IO, Any, Self

import click

from twotier.cli import terminal
from twotier.cli.connection import Target
from twotier.cli.importing import mem0, messages, twotier_export
from twotier.cli.importing.batches import Batch, ReadOptions
from twotier.cli.importing.entries import (
    Entry,
    entries_of,
    of_each_user,
    of_one_user,
    read_documents,
)
from twotier.client import ApiError, User
from twotier.errors import InvalidInput, TwotierError
from twotier.models.messages import Keep


@dataclass(frozen=True)
class Format:
    name: str
    item: str
    """What the user is told that it holds."""
    matches: Callable[[Sequence[Entry]], bool]
    read: Callable[[Sequence[Entry], ReadOptions], Iterator[Batch]]


# The first that matches a file reads it.
_FORMATS = (
    Format("twotier", "record", twotier_export.matches, twotier_export.read),
    Format("mem0", "memory", mem0.matches, mem0.read),
    Format("messages", "message", lambda _: True, messages.read),
)


@dataclass
class ImportJob:
    format: Format
    who: str
    requests: list[tuple[User, Batch]]
    keep: Keep
    counts: Counter[str] = field(default_factory=Counter)
    degraded: set[str] = field(default_factory=set)

    @classmethod
    def prepare(
        cls,
        target: Target,
        file: IO[bytes],
        *,
        session: str | None,
        keep: Keep | None,
        timezone: tzinfo | None,
        ignore: Sequence[str],
        from_user: str | None,
        each_user: bool,
    ) -> Self:
        if each_user and (target.user_id or target.token or from_user):
            raise click.UsageError(
                "--each-user takes the server key, and no --user or --from-user."
            )
        user = None if each_user else target.user()
        try:
            entries = _read(file)
            found = next(f for f in _FORMATS if f.matches(entries))
            if found.item != "message" and (session or keep or ignore):
                raise InvalidInput("--session, --keep and --ignore are for files of messages.")
            groups = [(user, of_one_user(entries, from_user))] if user else _each(target, entries)
            options = ReadOptions(session, timezone, ignore, has_server_key=target.token is None)
            requests = [(u, batch) for u, own in groups for batch in found.read(own, options)]
        except InvalidInput as error:
            name = getattr(file, "name", "<stdin>")
            raise InvalidInput(f"{name}: {error}\nNothing was imported.") from error
        who = terminal.counted(len(groups), "user") if each_user else target.who
        return cls(found, who, requests, keep or "all")

    @property
    def size(self) -> int:
        return sum(len(batch.items) for _, batch in self.requests)

    def run(self) -> None:
        total = terminal.counted(self.size, self.format.item)
        with terminal.progress() as show:
            for user, batch in self.requests:
                try:
                    self._send(user, batch)
                    show(f"{self.counts['sent']:,} of {total}")
                except (ApiError, KeyboardInterrupt) as error:
                    raise TwotierError(
                        f"{str(error) or 'Interrupted.'}\n"
                        f"The server confirmed {self.counts['sent']:,} of {total}, but not the "
                        f"request that starts at {batch.place}. The rest was not sent.\n"
                        "It is safe to run the same command again: nothing will be doubled."
                    ) from error

    def totals(self) -> dict[str, Any]:
        counts = {"read": self.size, "sent": 0, **self.counts}
        return {"format": self.format.name, **counts, "degraded": sorted(self.degraded)}

    def preview(self) -> str:
        return f"Would import {terminal.counted(self.size, self.format.item)} for {self.who}."

    def summary(self) -> str:
        if self.format.item == "record":
            imported = terminal.counted(self.counts["imported"], "record")
            skipped = f"{self.counts['skipped']:,} that were known already"
            return f"Imported {imported} for {self.who}, and skipped {skipped}."
        sent = terminal.counted(self.counts["sent"], self.format.item)
        return f"Imported {sent} for {self.who}. Any that were known already were not added again."

    def _send(self, user: User, batch: Batch) -> None:
        if batch.page is not None:
            reply = user.import_page(batch.page)
            self.counts.update(imported=reply.imported, skipped=reply.skipped)
            self.degraded.update(reply.degraded)
        elif self.format.item == "memory":
            self.degraded.update(user.remember(*batch.items).degraded)
        else:
            self.degraded.update(
                user.record(batch.session_id, batch.items, keep=self.keep).degraded
            )
        self.counts["sent"] += len(batch.items)


def _read(file: IO[bytes]) -> list[Entry]:
    documents = read_documents(file.read())
    entries = [entry for line, document in documents for entry in entries_of(line, document)]
    if not entries:
        raise InvalidInput("it holds nothing to import.")
    _, last = documents[-1]
    if isinstance(last, dict) and "results" in last:
        if last.get("next"):
            terminal.note("mem0 has more pages than this file holds. Import those too.")
        if last.get("relations"):
            terminal.note("mem0's graph relations are left out.")
    return entries


def _each(target: Target, entries: list[Entry]) -> list[tuple[User, list[Entry]]]:
    client, groups = target.client(), []
    for user_id, own in of_each_user(entries).items():
        try:
            groups.append((client.user(user_id), own))
        except ApiError as error:
            raise InvalidInput(f"{own[0].place}: {error.detail}") from error
    return groups
