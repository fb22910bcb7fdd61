"""The time that the worker has for a job, and what it got done."""

import time
from dataclasses import dataclass, field

from twotier.core.allowance import Meter
from twotier.models.chat import Usage

# Kept back to store a result and hand the rest on.
_RESERVE_SECONDS = 5
# No call is started with less than this to run in.
_SHORTEST_CALL_SECONDS = 15


@dataclass
class JobRun:
    deadline: float
    """On the monotonic clock."""
    out_of_time: bool = False
    embedded: int = 0
    extracted: int = 0
    failed: int = 0
    lag_seconds: float = 0
    usage: Usage = field(default_factory=Usage)
    meter: Meter = field(default_factory=Meter)

    @classmethod
    def lasting(cls, seconds: float) -> "JobRun":
        return cls(time.monotonic() + seconds)

    def allow(self, wanted_seconds: float) -> float:
        return min(wanted_seconds, self.deadline - _RESERVE_SECONDS - time.monotonic())

    def has_time(self) -> bool:
        """Ask only when there is more to do: a no has the job continued by another."""
        self.out_of_time = self.allow(_SHORTEST_CALL_SECONDS) < _SHORTEST_CALL_SECONDS
        return not self.out_of_time
