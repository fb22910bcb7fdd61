"""Reads and fenced writes of windows and facts, one round trip each."""

import json
import time
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any

from upstash_redis import Redis

from twotier.adapters.upstash import layout
from twotier.adapters.upstash.client import OverRequestLimit, translated
from twotier.adapters.upstash.layout import Keys
from twotier.models.basics import UserKey, microseconds, now
from twotier.models.messages import Turn
from twotier.models.mirror import Append, Mirrored, Snapshot, Window

# Longer than any Lambda can hold on to something that it read before a delete.
_FENCE_SECONDS = 3600
# Upstash takes 10 MB a request.
_REQUEST_BYTES = 9_000_000
_KEYS_A_REQUEST = 10_000

Command = list[Any]


@cache
def _source(script: str) -> str:
    return (resources.files(__package__) / f"{script}.lua").read_text(encoding="utf-8")


def _eval(script: str, keys: list[str], *args: str | int) -> Command:
    # As strings, because JSON numbers lose digits of a version on their way into Lua.
    return ["EVAL", _source(script), len(keys), *keys, *map(str, args)]


class UpstashCache:
    """Every method raises CacheUnavailable when Redis does not answer."""

    def __init__(self, redis: Redis, prefix: str, window_messages: int, ttl_seconds: int) -> None:
        self._redis = redis
        self._prefix = prefix
        self._size = window_messages
        self._ttl_seconds = ttl_seconds

    def read(
        self, user: UserKey, session_id: str | None, groups: Sequence[UserKey] = ()
    ) -> Mirrored:
        """A user's window and facts, and the facts of these groups."""
        owners = [user, *groups]
        commands: list[Command] = [["HGETALL", Keys(self._prefix, owner).facts] for owner in owners]
        if session_id is not None:
            commands.append(["LRANGE", Keys(self._prefix, user).window(session_id), 0, -1])
        try:
            held = self._send(commands)
        except OverRequestLimit:  # It counts as missing, so that it is written again, smaller.
            return Mirrored(None, None, dict.fromkeys(groups))
        window = (
            None if session_id is None else layout.read_window(session_id, held.pop(), self._size)
        )
        profile, *of_groups = map(layout.read_profile, held)
        return Mirrored(window, profile, dict(zip(groups, of_groups, strict=True)))

    def append(self, user: UserKey, append: Append) -> bool:
        """False, and no change, unless the window is at the version that the append follows."""
        window = append.window
        key = Keys(self._prefix, user).window(window.session_id)
        arguments = (append.previous_version, window.version, *self._contents(window))
        return bool(self._send([_eval("append", [key], *arguments)])[0])

    def append_unstored(self, turn: Turn) -> None:
        """Shows a turn that is still on its way to Postgres."""
        window = Window(turn.session_id, messages=turn.messages[-self._size :])
        # If the window is newer than the turn, the worker may have stored the turn already.
        began, received = map(microseconds, (turn.began_at or turn.received_at, turn.received_at))
        keys = Keys(self._prefix, turn.user)
        commands: list[Command] = []
        if turn.author:
            groups = Keys(self._prefix, turn.author).groups
            commands += [["ZADD", groups, 0, turn.user], ["EXPIRE", groups, self._ttl_seconds]]
        write = self._write_window(keys, window, began, received, "", are_edits=turn.replace)
        self._send([*commands, write])

    def groups_with_unstored(self, author: UserKey) -> list[UserKey]:
        return list(self._send([["ZRANGE", Keys(self._prefix, author).groups, 0, -1]])[0])

    def clear_unstored(self, author: UserKey, groups: list[UserKey]) -> None:
        self._send([["ZREM", Keys(self._prefix, author).groups, *groups]])

    def write(self, user: UserKey, snapshot: Snapshot) -> None:
        """Never replaces a newer value, and never undoes a delete."""
        keys = Keys(self._prefix, user)
        commands = []
        if snapshot.erased_version > microseconds(now()) - _FENCE_SECONDS * 1_000_000:
            commands.append(_raise_fence(keys, snapshot.erased_version))
        if profile := snapshot.profile:
            names, versions = [keys.facts, keys.fence], (snapshot.version, profile.version)
            commands.append(_eval("write_facts", names, *versions, *layout.fields(profile)))
        for window in snapshot.windows:
            read_at = snapshot.version
            commands.append(self._write_window(keys, window, read_at, read_at, window.version))
        self._send(commands)

    def purge(self, user: UserKey, version: int) -> None:
        """Removes all that is held, and refuses late writes of anything older than `version`."""
        keys = Keys(self._prefix, user)
        # Once the fence is up, nothing old can join the index behind our back.
        listing = ["ZRANGE", keys.index, 0, _KEYS_A_REQUEST - 1]
        while True:
            _, windows = self._send([_raise_fence(keys, version), listing])
            with translated():
                transaction = self._redis.multi()
                transaction.delete(keys.facts, *windows)
                if windows:
                    transaction.zrem(keys.index, *windows)
                transaction.exec()
            if len(windows) < _KEYS_A_REQUEST:
                return

    def _write_window(
        self,
        keys: Keys,
        window: Window,
        read_at: int,
        newest: int,
        version: int | str,
        *,
        are_edits: bool = False,
    ) -> Command:
        names = [keys.window(window.session_id), keys.fence, keys.index]
        contents = self._contents(window, are_edits=are_edits)
        return _eval("write_window", names, read_at, newest, version, *contents)

    def _contents(self, window: Window, *, are_edits: bool = False) -> list[str | int]:
        rules = [int(time.time()), self._ttl_seconds, self._size]
        entries = layout.entries(window.messages, self._size, are_edits=are_edits)
        return [layout.notes(window), *rules, *entries]

    def _send(self, commands: list[Command]) -> list[Any]:
        results: list[Any] = []
        with translated():
            for request in _requests(commands):
                pipeline = self._redis.pipeline()
                for command in request:
                    pipeline.execute(command)
                results += pipeline.exec()
        return results


def _requests(commands: list[Command]) -> Iterator[list[Command]]:
    """The commands in order, in as few requests as will hold them."""
    request: list[Command] = []
    room = _REQUEST_BYTES
    for command in commands:
        size = len(json.dumps(command))
        if request and size > room:
            yield request
            request, room = [], _REQUEST_BYTES
        request.append(command)
        room -= size
    if request:
        yield request


def _raise_fence(keys: Keys, version: int) -> Command:
    return _eval("raise_fence", [keys.fence], version, _FENCE_SECONDS)
