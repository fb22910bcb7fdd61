"""Each JWT user's daily allowance of tokens. A day ends at midnight, UTC.

With Redis down there is always room and nothing is counted, as with the rate limit.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Literal

from twotier.errors import CacheUnavailable, ModelUnavailable, RateLimited
from twotier.models.basics import UserKey, now
from twotier.models.chat import Usage
from twotier.models.jobs import Job
from twotier.text.tokens import count_tokens

if TYPE_CHECKING:
    from twotier.adapters.postgres.pauses import PostgresPauses
    from twotier.adapters.upstash.token_counts import TokenCounts

logger = logging.getLogger("twotier")

# A provider that is down says so at once, and charges nothing. A call that ran out of time is paid.
_UNPAID_FAILURE_SECONDS = 5

Kind = Literal["model", "embedding"]
"""Each has an allowance of the same size. Embedding costs far less, so it never stops a chat."""


def is_unpaid(error: Exception, after_seconds: float) -> bool:
    """Whether a call that wrote nothing was turned away by an outage, which is no user's fault."""
    return isinstance(error, ModelUnavailable) and after_seconds < _UNPAID_FAILURE_SECONDS


class Meter:
    """Stands between one request or job and the models. This one limits nothing, at no cost."""

    def has_room(self, kind: Kind = "model") -> bool:
        """Ask only when there is work to do. After a no, it waits for the next day."""
        return True

    def count_call(self, usage: Usage | None, texts: Iterable[str], kind: Kind = "model") -> None:
        """Counts what the provider reported. Failing that, it estimates the call's `texts`."""

    def finish(self) -> None:
        """Says that the job has left nothing undone, except what it was refused room for."""


class Allowance:
    def __init__(self, counts: TokenCounts, pauses: PostgresPauses, daily_tokens: int) -> None:
        """With 0 tokens, nobody is limited."""
        self._counts = counts
        self._pauses = pauses
        self._daily_tokens = daily_tokens

    def for_request(self, user: UserKey, *, limited: bool) -> Meter:
        if not (limited and self._daily_tokens):
            return Meter()
        return _DailyMeter(self._counts, self._daily_tokens, user)

    def for_job(self, job: Job) -> Meter:
        """Work that was left waiting stays limited, whether the sweep or a server sent the job."""
        if not self._daily_tokens:
            return Meter()
        paused = self._pauses.is_paused(job.user)
        if not (job.limited or paused):
            return Meter()
        return _JobMeter(self._counts, self._daily_tokens, job.user, self._pauses, paused=paused)

    def refusal(self) -> RateLimited:
        moment = now()
        return RateLimited(
            f"This user's daily allowance of {self._daily_tokens:,} model tokens is used up. "
            f"Chat works again at {_end_of_day(moment):%Y-%m-%dT%H:%M:%SZ}, when the day ends.",
            retry_after_seconds=_seconds_left(moment),
        )


class _DailyMeter(Meter):
    def __init__(self, counts: TokenCounts, daily_tokens: int, user: UserKey) -> None:
        self._counts = counts
        self._daily_tokens = daily_tokens
        self._user = user

    def has_room(self, kind: Kind = "model") -> bool:
        try:
            return self._counts.read(self._user, now().date(), kind) < self._daily_tokens
        except CacheUnavailable:
            return True

    def count_call(self, usage: Usage | None, texts: Iterable[str], kind: Kind = "model") -> None:
        reported = usage.input_tokens + usage.output_tokens if usage else 0
        if tokens := reported or sum(map(count_tokens, texts)):
            moment = now()
            with suppress(CacheUnavailable):
                self._counts.add(self._user, moment.date(), kind, tokens, _seconds_left(moment))


class _JobMeter(_DailyMeter):
    def __init__(
        self,
        counts: TokenCounts,
        daily_tokens: int,
        user: UserKey,
        pauses: PostgresPauses,
        *,
        paused: bool,
    ) -> None:
        super().__init__(counts, daily_tokens, user)
        self._pauses = pauses
        self._paused = paused
        self._refused = False

    def has_room(self, kind: Kind = "model") -> bool:
        if super().has_room(kind):
            return True
        if not self._paused:
            logger.info("extraction_paused", extra={"allowance": kind})
            self._pauses.set_paused(self._user, paused=True)
        self._paused = self._refused = True
        return False

    def finish(self) -> None:
        if self._paused and not self._refused:
            self._pauses.set_paused(self._user, paused=False)


def _end_of_day(moment: datetime) -> datetime:
    return datetime.combine(moment.date() + timedelta(days=1), time(), moment.tzinfo)


def _seconds_left(moment: datetime) -> int:
    return math.ceil((_end_of_day(moment) - moment).total_seconds())
