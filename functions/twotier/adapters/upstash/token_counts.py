"""How many tokens each JWT user has used in a day."""

from datetime import date

from upstash_redis import Redis

from twotier.adapters.upstash.client import translated
from twotier.adapters.upstash.layout import Keys
from twotier.models.basics import UserKey


class TokenCounts:
    """Every method raises CacheUnavailable when Redis does not answer."""

    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis = redis
        self._prefix = prefix

    def read(self, user: UserKey, day: date, kind: str) -> int:
        with translated():
            return int(self._redis.hget(Keys(self._prefix, user).tokens(day), kind) or 0)

    def add(self, user: UserKey, day: date, kind: str, tokens: int, ttl_seconds: int) -> None:
        """If the connection breaks before the answer, the tokens may be counted twice."""
        key = Keys(self._prefix, user).tokens(day)
        with translated():
            transaction = self._redis.multi()
            transaction.hincrby(key, kind, tokens)
            transaction.expire(key, ttl_seconds)
            transaction.exec()
