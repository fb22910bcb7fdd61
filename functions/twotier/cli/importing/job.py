"""Reads and checks files, then sends them, keeping count of how far it got."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from tempfile import TemporaryFile
from typing import Any, Self

import click

from twotier.cli import terminal
from twotier.cli.connection import Target
from twotier.cli.importing.batches import Batch, ReadOptions, Spool
from twotier.cli.importing.entries import Entry
from twotier.cli.importing.notices import Notices
from twotier.cli.importing.owners import Owners
from twotier.cli.importing.plan import Plan
from twotier.cli.importing.times import Times
from twotier.cli.scopes import Scope
from twotier.client import ApiError, Client, User
from twotier.errors import InvalidInput, TwotierError
from twotier.models.basics import Input
from twotier.models.messages import Keep
from twotier.models.scopes import Agent, Metadata


class _WriteScope(Input):
    agent: Agent | None = None
    metadata: Metadata | None = None


@dataclass
class ImportJob:
    target: Target
    scope: Scope
    keep: Keep
    owners: Owners
    plan: Plan
    notices: Notices = field(default_factory=Notices)
    counts: Counter[str] = field(default_factory=Counter)
    degraded: set[str] = field(default_factory=set)
    _users: dict[str | None, User] = field(default_factory=dict)

    @classmethod
    def prepare(
        cls,
        target: Target,
        paths: Sequence[str],
        *,
        scope: Scope,
        session: str | None,
        keep: Keep | None,
        timezone: tzinfo | None,
        date_order: str | None,
        ignore: Sequence[str],
        from_user: str | None,
        each_user: bool,
        keep_agents: bool,
    ) -> Self:
        if each_user and (target.user_id or target.token or from_user):
            raise click.UsageError(
                "--each-user takes the server key, and no --user or --from-user."
            )
        Entry("option", {}).validated(_WriteScope, scope, agent="--agent", metadata="--metadata")
        in_group = target.group_id is not None
        spool = Spool(click.get_current_context().with_resource(TemporaryFile()))  # noqa: SIM115
        job = cls(target, scope, keep or "all", Owners(from_user, each_user, in_group), Plan(spool))
        if not each_user:
            job._user(Batch())
        options = ReadOptions(
            session_id=session,
            times=Times(timezone, date_order),
            ignored=ignore,
            metadata=scope.get("metadata", {}),
            keep_agents=keep_agents,
            in_group=in_group,
            has_server_key=target.token is None,
            notices=job.notices,
        )
        chosen = {"session": session, "keep": keep, "ignore": ignore, "keep-agents": keep_agents}
        given = [f"--{name}" for name, value in (chosen | scope).items() if value]
        job.plan.read(paths, options, job.owners, given, job._user)
        return job

    def run(self) -> None:
        total = self._counted(self.plan.size)
        with terminal.progress() as show:
            for batch in self.plan.batches:
                try:
                    self._send(self._user(batch), batch)
                    show(f"{self.counts['sent']:,} of {total}")
                except (ApiError, KeyboardInterrupt) as error:
                    raise TwotierError(
                        f"{str(error) or 'Interrupted.'}\n"
                        f"The server confirmed {self.counts['sent']:,} of {total}, but not the "
                        f"request that starts at {batch.place}. The rest was not sent.\n"
                        "It is safe to run the same command again: nothing will be doubled."
                    ) from error

    def totals(self) -> dict[str, Any]:
        return {
            "format": self.plan.format.name,
            **{"read": self.plan.size, "sent": 0, **self.counts},
            "model_calls": dict(zip(("fewest", "most"), self._calls(), strict=True)),
            "notices": self.notices.lines(),
            "degraded": sorted(self.degraded),
        }

    def cost(self) -> str:
        fewest, most = self._calls()
        if not most:
            return "Extraction will take no model calls."
        calls = f"{fewest:,} to " * (fewest < most) + terminal.counted(most, "model call")
        saving = " With --keep transcript it takes none." * ("--keep" in self.plan.format.options)
        return f"Extraction will take about {calls}, if all of this is new.{saving}"

    def preview(self) -> str:
        return f"Would import {self._counted(self.plan.size)} for {self._who()}."

    def summary(self) -> str:
        if self.plan.format.item == "record":
            return (
                f"Imported {self._counted(self.counts['imported'])} for {self._who()}, and skipped "
                f"{self.counts['skipped']:,} that were known already, deleted or another owner's."
            )
        known = "Any that were known already were not added again."
        if changed := self.counts["changed"]:
            known += f" In {terminal.counted(changed, 'session')}, a stored text differs and stays."
        return f"Imported {self._counted(self.counts['sent'])} for {self._who()}. {known}"

    def _calls(self) -> tuple[int, int]:
        return self.plan.estimate.calls() if self.keep == "all" else (0, 0)

    def _counted(self, number: int) -> str:
        return terminal.counted(number, self.plan.format.item)

    def _who(self) -> str:
        if not self.owners.each_user:
            return self.target.who
        users = terminal.counted(len(self.owners.names), "user")
        return f"{users} in {self.target.who}" if self.owners.in_group else users

    @cached_property
    def _client(self) -> Client:
        return self.target.client()

    def _user(self, batch: Batch) -> User:
        if (name := batch.user_id) not in self._users:
            if name is None:
                self._users[name] = self.target.user(**self.scope)
                return self._users[name]
            try:
                if group := self.target.group_id:
                    self._users[name] = self._client.group(group, author=name, **self.scope)
                else:
                    self._users[name] = self._client.user(name, **self.scope)
            except ApiError as error:
                raise InvalidInput(f"{batch.place}: {error.detail}") from error
        return self._users[name]

    def _send(self, user: User, batch: Batch) -> None:
        if self.plan.format.item == "record":
            reply = user.import_page({"version": 1, "records": batch.items})
            self.counts.update(imported=reply.imported, skipped=reply.skipped)
            self.degraded.update(reply.degraded)
        elif self.plan.format.item == "memory":
            self.degraded.update(user.remember(*batch.items, agent=batch.agent).degraded)
        else:
            self._send_messages(user, batch)
        self.counts["sent"] += len(batch.items)

    def _send_messages(self, user: User, batch: Batch) -> None:
        def record(messages: list[Any]) -> None:
            reply = user.record(batch.session_id, messages, keep=self.keep, metadata=batch.metadata)
            self.degraded.update(reply.degraded)

        try:
            record(batch.items)
        except ApiError as error:
            if error.status != 409 or not self.plan.format.has_global_ids:
                raise
            # A reply that was continued has grown since the last export. The rest must still go in.
            stored = {message.id: message for message in user.list_messages(batch.session_id)}
            fields = {"id", "role", "content"}
            record(
                [
                    stored[m["id"]].model_dump(include=fields) if m["id"] in stored else m
                    for m in batch.items
                ]
            )
            self.counts["changed"] += 1
        if batch.title:
            _set_title(user, batch.session_id, batch.title)


def _set_title(user: User, session_id: str, title: str) -> None:
    """What was deleted since an earlier import stays deleted, and so must its title."""
    try:
        session = user.get_session(session_id)
        if session.messages and session.title != title:
            user.update_session(session_id, title=title)
    except ApiError as error:
        if error.status != 404:
            raise
