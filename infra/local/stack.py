"""The whole local stack, started and stopped as one."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path

from pydantic import SecretStr
from starlette.types import ASGIApp

from twotier.adapters.providers.table import CHAT, EMBEDDINGS, chat_provider, embedding_provider
from twotier.errors import Misconfigured
from twotier.handlers import cold_start
from twotier.settings import Settings

from .aws.environment import handler_environment
from .aws.gateway import proxy
from .aws.lambdas import Function, InvocationFailed, ProcessEnded
from .aws.launcher import Launcher
from .aws.triggers import Poller, run_schedule
from .env_file import named_settings
from .errors import StartFailed
from .loopback import LoopbackServer, Request
from .playground import Playground
from .processes import end_of_log, locked_folder, saved_secret, write_private
from .stores.start import Stores, run_stores

_API_SECONDS = 30  # API Gateway's limit
_STREAM_SECONDS = 120
_WORKER_SECONDS = 180
_PRELOADED = (
    "twotier.handlers.api",
    "twotier.handlers.extract",
    "twotier.handlers.stream",
    "twotier.handlers.sweep",
    "twotier.local.offline",
    "boto3",
    "httpcore",
    "upstash_redis",
)


@dataclass(frozen=True)
class Stack:
    url: str
    api_key: str = field(repr=False)
    settings: Settings
    """As the handlers got them."""
    stores: Stores
    api: Function
    stream: Function
    worker: Function
    sweep: Function
    log: Path
    """What the handlers print."""

    @property
    def handler_pids(self) -> list[int]:
        return [*self.api.pids, *self.stream.pids, *self.worker.pids, *self.sweep.pids]


@contextmanager
def run_stack(
    data_dir: Path,
    *,
    port: int = 0,
    api_key: str | None = None,
    variables: Mapping[str, str] | None = None,
    adjust: Callable[[Settings], Settings] = lambda settings: settings,
    durable: bool = True,
    sweep_every_seconds: float = 3600,
) -> Iterator[Stack]:
    """Serves the API while the block runs.

    `variables` are what an env file would hold. `adjust` sees the settings once the local stores
    are in them, and can, say, put a proxy before one. Without `durable`, Postgres skips fsync.
    """
    data_dir, variables = data_dir.absolute(), variables or {}
    named = named_settings(variables)

    def respond(request: Request) -> ASGIApp:
        playground.swap_key(request)
        return playground.respond(request) or proxy(api, request, stream)

    with ExitStack() as parts:
        parts.enter_context(_locked_data_dir(data_dir))
        server = parts.enter_context(LoopbackServer(respond, port))
        keys = _server_keys(api_key, named, data_dir)
        # First, so that it loads the code while the stores start.
        launcher = _start_launcher(named, variables, data_dir)
        parts.callback(launcher.close)
        stores = parts.enter_context(run_stores(named, data_dir, durable))
        parts.callback(launcher.close)  # Again, so that the handlers stop before their stores.
        addresses = stores.addresses(named, visibility_seconds=_WORKER_SECONDS)
        settings = adjust(named.model_copy(update=addresses | {"api_keys": keys}))
        api, stream, worker, sweep = _start_functions(parts, launcher, settings)
        parts.enter_context(closing(Poller(stores.sqs, addresses["queue_url"], worker))).start()
        parts.enter_context(run_schedule(sweep, sweep_every_seconds))
        key = keys[0].get_secret_value()
        playground = Playground(named, key)
        parts.enter_context(_stack_file(data_dir / "stack.json", server.url, key))
        cold_start.end()  # this process imports the handlers, but never gets an event
        server.start()
        with server:
            yield Stack(server.url, key, settings, stores, api, stream, worker, sweep, launcher.log)


@contextmanager
def _locked_data_dir(data_dir: Path) -> Iterator[None]:
    is_new = not os.path.lexists(data_dir)
    with locked_folder(data_dir, wait_seconds=0):
        if not os.access(data_dir, os.W_OK):
            raise StartFailed(f"Cannot write to {data_dir}. Choose another with --data-dir.")
        if is_new:
            # It holds keys and conversations, and is usually inside someone's repository.
            (data_dir / ".gitignore").write_text("*\n")
        (data_dir / "stack.json").unlink(missing_ok=True)
        yield


@contextmanager
def _stack_file(path: Path, url: str, api_key: str) -> Iterator[None]:
    write_private(path, json.dumps({"url": url, "api_key": api_key, "pid": os.getpid()}))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def _server_keys(given: str | None, named: Settings, data_dir: Path) -> tuple[SecretStr, ...]:
    if given is None:
        return named.api_keys or (SecretStr(saved_secret(data_dir / "server.key")),)
    if not re.fullmatch(r"[!-~]+", given):
        raise Misconfigured("--api-key goes in a header, so use printable ASCII with no spaces.")
    return (SecretStr(given), *named.api_keys)


def _start_launcher(named: Settings, variables: Mapping[str, str], data_dir: Path) -> Launcher:
    modules, files = list(_PRELOADED), None
    if embeddings := embedding_provider(named):
        modules.append(EMBEDDINGS[embeddings].module)
    else:
        from .embedder import model_files

        files = astuple(model_files())
    if chat := chat_provider(named):
        modules.append(CHAT[chat].module)
    log = data_dir / "handlers.log"
    if log.exists():
        log.replace(data_dir / "handlers.previous.log")
    return Launcher(modules, files, handler_environment(variables, data_dir), log)


def _start_functions(
    parts: ExitStack, launcher: Launcher, settings: Settings
) -> tuple[Function, Function, Function, Function]:
    def function(name: str, factory: str, timeout_seconds: float, concurrency: int) -> Function:
        made = Function(
            name, f"twotier.{factory}", timeout_seconds, concurrency, launcher, settings
        )
        return parts.enter_context(closing(made))

    migrate = function("migrate", "local.aws.runtime:create_migrator", 300, 1)
    api = function("api", "handlers.api:create_handler", _API_SECONDS, 32)
    stream = function("stream", "local.aws.web_adapter:create_server_host", _STREAM_SECONDS, 1)
    worker = function("extract", "handlers.extract:create_handler", _WORKER_SECONDS, 4)
    sweep = function("sweep", "handlers.sweep:create_handler", _WORKER_SECONDS, 1)
    unmigrated = "Could not migrate the database. If the env file has a DATABASE_URL, check it"
    with closing(migrate), _start_errors(unmigrated, launcher):
        migrate.invoke({})
    with closing(sweep), _start_errors("The handlers did not start", launcher):
        api.warm_up()
        # The queue is new, so work that the last run left needs its jobs again.
        sweep.invoke({})
    return api, stream, worker, sweep


@contextmanager
def _start_errors(failure: str, launcher: Launcher) -> Iterator[None]:
    try:
        yield
    except ProcessEnded as error:
        raise StartFailed(f"A handler process died. {end_of_log(launcher.log)}") from error
    except InvocationFailed as error:
        raise StartFailed(f"{failure}.\nCause: {error}\nLog: {launcher.log}") from error
