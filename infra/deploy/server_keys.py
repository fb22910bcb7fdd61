"""The stack's server keys. All in the list are accepted, and the first is the one to use."""

from collections.abc import Callable

from twotier.adapters.aws.parameters import SERVER_KEYS, Parameters, new_server_key
from twotier.errors import Misconfigured
from twotier.handlers.runtime import FRESH_SECONDS

SPREAD_SECONDS = FRESH_SECONDS + 5


def current(parameters: Parameters) -> str:
    return _all(parameters)[0]


def rotate(parameters: Parameters, wait: Callable[[int], None]) -> str:
    """Adds a key, and makes it the current one only once every function accepts it."""
    keys, new = _all(parameters), new_server_key()
    parameters.put(SERVER_KEYS, ",".join([*keys, new]))
    wait(SPREAD_SECONDS)
    older = [key for key in _all(parameters) if key != new]
    parameters.put(SERVER_KEYS, ",".join([new, *older]))
    return new


def retire(parameters: Parameters) -> int:
    """Withdraws all keys but the current one, and counts them."""
    kept, *retired = _all(parameters)
    parameters.put(SERVER_KEYS, kept)
    return len(retired)


def _all(parameters: Parameters) -> list[str]:
    stored = parameters.read([SERVER_KEYS]).get(SERVER_KEYS)
    if not stored:
        raise Misconfigured(
            "There is no server key yet. Run `make deploy`, or check STACK_NAME and AWS_REGION."
        )
    return [key.strip() for key in stored.split(",")]
