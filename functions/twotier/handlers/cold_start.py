"""Imports make many objects and little garbage, and collecting it costs a fifth of a cold start."""

import gc
from functools import cache

_USUAL_THRESHOLDS = gc.get_threshold()
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def begin() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@cache
def end() -> None:
    """Call it after each event. What the first one leaves is never scanned again."""
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)
