"""How long a kept connection is trusted.

An idle one may be dropped without a word, and the next request on it would wait out its deadline.
"""

import time

# Neon sleeps after 300 s, and AWS's NAT forgets a connection after 350 s.
_IDLE_SECONDS = 240


class Idleness:
    """Goes by the wall clock: a monotonic one need not count the time that Lambda was frozen."""

    def __init__(self) -> None:
        self._used_at = time.time()

    def is_too_long(self) -> bool:
        return abs(time.time() - self._used_at) > _IDLE_SECONDS

    def end(self) -> bool:
        """Notes a use, and says whether the pause before it was too long."""
        was_too_long, self._used_at = self.is_too_long(), time.time()
        return was_too_long
