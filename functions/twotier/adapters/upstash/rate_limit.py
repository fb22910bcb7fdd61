"""Requests a minute for each user."""

import math
import time

from upstash_ratelimit import FixedWindow, Ratelimit
from upstash_redis import Redis

from twotier.adapters.upstash.client import translated
from twotier.errors import CacheUnavailable, RateLimited
from twotier.models.basics import UserKey


class RateLimit:
    def __init__(self, redis: Redis, prefix: str, requests_per_minute: int) -> None:
        self._requests_per_minute = requests_per_minute
        # A fixed window costs two commands a request; a sliding one, twice that.
        self._limiter = Ratelimit(redis, FixedWindow(requests_per_minute, 60), prefix)

    def count(self, user: UserKey) -> None:
        """Raises RateLimited over the limit."""
        try:
            with translated():
                verdict = self._limiter.limit(f"{user}:requests")
        except CacheUnavailable:
            return  # Redis being down must not lock everyone out; API Gateway still throttles.
        if not verdict.allowed:
            raise RateLimited(
                f"Over {self._requests_per_minute} requests a minute. Wait, then try again.",
                retry_after_seconds=max(1, math.ceil(verdict.reset - time.time())),
            )
