"""Upstash's REST protocol in front of Valkey, so that the real SDK runs."""

import hmac
import json
import re
import secrets
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from starlette.responses import JSONResponse, Response
from valkey import ResponseError

from ..loopback import LoopbackServer, Request
from .key_locking import KeyLockingScripts
from .valkey import Command, Reply, Valkey, run_valkey

# These block, or change the state of a connection, and REST has none.
_NOT_OVER_REST = frozenset(
    b"AUTH BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN CLIENT DISCARD EXEC HELLO"
    b" MONITOR MULTI PSUBSCRIBE QUIT RESET SELECT SSUBSCRIBE SUBSCRIBE UNWATCH WATCH".split()
)
# What the bridge itself sends.
_UNBILLED = frozenset([b"auth", b"command|getkeys", b"exec", b"info", b"multi"])
# It also holds for what one request reads. LoopbackServer refuses a body of this size.
_MAX_REPLY_BYTES = 10 * 1024 * 1024


class _BadRequest(Exception):
    """The whole request is refused."""


class Upstash:
    def __init__(self, valkey: Valkey) -> None:
        self.token = secrets.token_hex(24)
        self.round_trips = 0
        """REST requests so far."""
        self.server = LoopbackServer(self._respond)
        self.url = self.server.url
        self._valkey = valkey
        self._scripts = KeyLockingScripts()
        self._direct_commands = 0
        self._counting = threading.Lock()

    @property
    def billed_commands(self) -> int:
        """Commands so far, as Upstash bills them: each of a batch, and each that a script calls."""
        [statistics] = self._valkey.run([[b"INFO", b"commandstats"]])
        assert isinstance(statistics, bytes)
        calls = re.findall(rb"cmdstat_(\S+?):calls=(\d+)", statistics)
        return sum(int(n) for name, n in calls if name not in _UNBILLED) - self._direct_commands

    def command(self, *words: str | float) -> Any:
        """Runs one command straight on Valkey. It is not counted."""
        command = [_word(word) for word in words]
        [reply] = self._valkey.run([command])
        if isinstance(reply, ResponseError):
            raise ValueError(str(reply))
        with self._counting:
            self._direct_commands += command[0].lower() not in _UNBILLED
        return _encode(reply, base64=False)

    def _respond(self, request: Request) -> Response:
        with self._counting:
            self.round_trips += 1
        given = request.headers.get("Authorization", "").encode()
        if not hmac.compare_digest(given, f"Bearer {self.token}".encode()):
            return JSONResponse({"error": "WRONGPASS invalid or missing auth token"}, 401)
        if request.method != "POST":
            return JSONResponse({"error": "ERR send commands as JSON, with POST"}, 405)
        base64 = request.headers.get("Upstash-Encoding") == "base64"
        try:
            replies = self._run(request.path, request.body)
        except _BadRequest as error:
            return JSONResponse({"error": str(error)}, 400)
        except OSError:
            return JSONResponse({"error": "ERR Valkey is not answering"}, 503)
        outcomes = [
            {"error": str(reply)}
            if isinstance(reply, ResponseError)
            else {"result": _encode(reply, base64)}
            for reply in replies
        ]
        if request.path == "/":
            response = JSONResponse(outcomes[0], 400 if "error" in outcomes[0] else 200)
        else:
            response = JSONResponse(outcomes)
        if len(response.body) > _MAX_REPLY_BYTES:
            return JSONResponse({"error": "ERR max request size exceeded"}, 400)
        return response

    def _run(self, path: str, body: bytes) -> list[Reply]:
        if path not in ("/", "/pipeline", "/multi-exec"):
            raise _BadRequest("ERR the path must be /, /pipeline or /multi-exec")
        try:
            given = json.loads(body)
            commands = [_command(given)] if path == "/" else list(map(_command, _nonempty(given)))
        except ValueError as error:
            raise _BadRequest("ERR failed to parse command") from error
        sent = [self._scripts.for_valkey(command) for command in commands]
        replies = self._transact(sent) if path == "/multi-exec" else self._valkey.run(sent)
        return list(map(self._scripts.for_client, commands, replies))

    def _transact(self, commands: list[Command]) -> list[Reply]:
        *queued, outcome = self._valkey.run([[b"MULTI"], *commands, [b"EXEC"]])
        if isinstance(outcome, list):
            return outcome
        raise _BadRequest(next(str(r) for r in (*queued, outcome) if isinstance(r, ResponseError)))


@contextmanager
def run_upstash(data_dir: Path) -> Iterator[Upstash]:
    with run_valkey(data_dir) as valkey:
        upstash = Upstash(valkey)
        with upstash.server:
            upstash.server.start()
            yield upstash


def _nonempty(value: object) -> list[object]:
    if not isinstance(value, list) or not value:
        raise ValueError("expected an array that is not empty")
    return value


def _command(value: object) -> Command:
    command = [_word(word) for word in _nonempty(value)]
    # The client would split a name like "SELECT 1" into a command and its argument.
    if command[0].upper() in _NOT_OVER_REST or b" " in command[0]:
        raise _BadRequest(f"ERR Command is not available over REST: {command[0].decode()}")
    return command


def _word(value: object) -> bytes:
    if not isinstance(value, str | int | float):
        raise ValueError("expected a string or a number")
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def _encode(reply: Reply, base64: bool) -> object:
    if isinstance(reply, list):
        return [_encode(item, base64) for item in reply]
    if isinstance(reply, ResponseError):
        return _encode(str(reply).encode(), base64)
    if isinstance(reply, bytes):
        return (b64encode(reply) if base64 and reply != b"OK" else reply).decode(errors="replace")
    return reply
