"""The services of a deployed function, built on its first event and when a setting changes."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from twotier.adapters.providers.table import CHAT, EMBEDDINGS
from twotier.bootstrap import Services
from twotier.errors import TwotierError
from twotier.handlers.telemetry import logger
from twotier.settings import Settings

if TYPE_CHECKING:
    from twotier.adapters.aws.parameters import Parameters

Event = dict[str, Any]
Handler = Callable[[Event, LambdaContext], Event]

FRESH_SECONDS = 300
"""After this long, every function has seen a changed parameter."""
_RETRY_SECONDS = 30
_READ_TIMEOUT_SECONDS = 1.0

_EVERY_TURN = (
    "twotier.adapters.aws.parameters",
    "twotier.adapters.aws.sqs",
    "twotier.adapters.upstash.cache",
    "twotier.adapters.upstash.client",
    EMBEDDINGS.get(os.environ.get("TWOTIER_EMBEDDING_PROVIDER", ""), EMBEDDINGS["gemini"]).module,
)
_SOME_TURNS = (CHAT["anthropic"].module, CHAT["gemini"].module, "twotier.handlers.auth.jwt_tokens")
_PRELOADED = {"on-demand": _EVERY_TURN, "snap-start": _EVERY_TURN + _SOME_TURNS}


class Runtime:
    """Lays the environment over the parameters that TWOTIER_PARAMETERS names, if it names any."""

    def __init__(
        self, environment: Mapping[str, str], clock: Callable[[], float] = time.time
    ) -> None:
        # The wall clock, as a monotonic one need not count the time that Lambda keeps us frozen.
        self._clock = clock
        self._environment = {name: value for name, value in environment.items() if value}
        self._lock = threading.Lock()
        self._services: Services | None = None
        self._refresh_at = 0.0

    def services(self) -> Services:
        """The same object for as long as the settings are the same."""
        with self._lock:
            now = self._clock()
            if self._services is None or now >= self._refresh_at:
                try:
                    settings = Settings.from_variables(self._stored() | self._environment)
                except TwotierError as error:
                    logger().error("settings_unavailable", extra={"detail": str(error)})
                    if self._services is None:
                        raise
                    self._refresh_at = now + _RETRY_SECONDS
                else:
                    if self._services is None or settings != self._services.settings:
                        self._services = Services(settings)
                    self._refresh_at = now + FRESH_SECONDS
            return self._services

    @cached_property
    def parameters(self) -> "Parameters":
        from twotier.adapters.aws.parameters import Parameters

        kms_key = self._environment.get("TWOTIER_PARAMETER_KMS_KEY")
        return Parameters(
            self._environment["TWOTIER_PARAMETER_PATH"], _READ_TIMEOUT_SECONDS, kms_key
        )

    def _stored(self) -> dict[str, str]:
        if names := self._environment.get("TWOTIER_PARAMETERS"):
            return self.parameters.read(names.split(","))
        # `sam local` has no Parameter Store, and passes on only the variables in the template.
        if settings := self._environment.get("TWOTIER_SETTINGS"):
            from twotier.adapters.aws.parameters import unpacked

            return unpacked(settings, "TWOTIER_SETTINGS")
        return {}


@cache
def _runtime() -> Runtime:
    return Runtime(os.environ)


def deployed_services() -> Services:
    return _runtime().services()


# Lambda's init phase has more CPU than a small function's events get, and is what SnapStart keeps.
# Only imports belong in it: a snapshot must hold no secret, connection or id.
for _module in _PRELOADED.get(os.environ.get("AWS_LAMBDA_INITIALIZATION_TYPE", ""), ()):
    import_module(_module)
