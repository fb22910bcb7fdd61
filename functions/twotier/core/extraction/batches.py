"""Works off a user's pending messages, one bounded batch and one model call at a time.

When a call fails, its messages are tried again in smaller batches and finally alone, so that one
bad message is found and set aside. Their order does not matter: message time decides what holds.
A session's digest is updated in the call that reads its messages. It gets a call of its own only
when it has fallen behind, as after a delete. So does each check, whose hits are tried again in
smaller pages, like messages.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from twotier.core.allowance import Meter, is_unpaid
from twotier.core.extraction import prompt
from twotier.core.extraction.embedding import Embedding
from twotier.core.extraction.job_run import JobRun
from twotier.core.extraction.numbered_batch import BACKGROUND_CHARS, NumberedBatch
from twotier.core.extraction.numbered_hits import NumberedHits
from twotier.core.extraction.review import review
from twotier.core.recording.mirror import Mirror
from twotier.errors import BadModelOutput, ModelFailed, TwotierError
from twotier.models.basics import UserKey, microseconds, now
from twotier.models.batches import (
    Background,
    Batch,
    DueDigest,
    ExtractionResult,
    RepeatSearch,
    StoredMessage,
)
from twotier.models.extraction import Extraction, ExtractionRequest
from twotier.ports import Extractor
from twotier.settings import Settings

if TYPE_CHECKING:
    from twotier.adapters.postgres.memory.backlog import PostgresBacklog


logger = logging.getLogger("twotier")

# By the number of failed attempts so far. The last attempt also goes without any neighbours.
_BATCH_MESSAGES = (40, 8, 1, 1)
_LAST_ATTEMPT = len(_BATCH_MESSAGES) - 1
_BATCH_CHARS = 30_000
# Each adds a digest to the answer.
_BATCH_SESSIONS = 10


class BatchExtraction:
    def __init__(
        self,
        backlog: PostgresBacklog,
        mirror: Mirror,
        extractor: Extractor,
        embedding: Embedding,
        settings: Settings,
    ) -> None:
        self._backlog = backlog
        self._mirror = mirror
        self._extractor = extractor
        self._embedding = embedding
        self._settings = settings

    def run(self, user: UserKey, job_run: JobRun, *, flush: bool) -> None:
        every = self._settings.extract_every_turns
        limit = max(_BATCH_MESSAGES[0], every)
        waiting = self._backlog.waiting(user, limit)
        retrying = any(stored.attempts for stored in waiting.messages)
        if 0 < len(waiting.messages) < every and not (flush or retrying or waiting.has_checks):
            return
        while waiting.has_work and job_run.has_time():
            if not job_run.meter.has_room():
                waiting = self._backlog.waiting_removal(user)
                if not waiting.has_work:
                    return
            self._learn(self._with_hits(self._with_digests(_bounded(waiting)), job_run), job_run)
            waiting = self._backlog.waiting(user, limit)

    def _with_hits(self, batch: Batch, job_run: JobRun) -> Batch:
        if not isinstance(search := batch.check, RepeatSearch):
            return batch
        vector = self._embedding.query(batch.user, search.text, job_run) if search.text else None
        hits = self._backlog.hits(batch.user, search, self._embedding.model, vector)
        if search.attempts:
            hits = hits[: _BATCH_MESSAGES[search.attempts]]
        return replace(batch, check=replace(search, hits=hits))

    def _with_digests(self, batch: Batch) -> Batch:
        digests, attempts = batch.digests, _attempts(batch)
        if batch.messages and attempts < _LAST_ATTEMPT:
            digests = self._backlog.digests_beside(batch, with_others=not attempts)
        return replace(batch, digests=_fitting(digests, batch.messages))

    def _learn(self, batch: Batch, job_run: JobRun) -> None:
        try:
            result = self._ask(batch, job_run)
        except BadModelOutput as error:
            give_up = _attempts(batch) >= _LAST_ATTEMPT
            logger.warning("extraction_rejected", extra={"cause": str(error), "gave_up": give_up})
            job_run.failed += self._backlog.note_failure(
                batch, str(error), max_attempts=_LAST_ATTEMPT, give_up=give_up
            )
            return
        except ModelFailed as error:
            # An outage is no message's fault. It shrinks the batch, but never uses up the attempts.
            self._backlog.note_failure(
                batch, str(error), max_attempts=_LAST_ATTEMPT - 1, give_up=False
            )
            raise
        change, append = self._backlog.finish(batch, result)
        # If Redis misses any of this, the stale mark stays, and the job ends with a repair.
        if change and (append is None or self._mirror.append(batch.user, append)):
            finish = self._mirror.confirm if append and not result.facts else self._mirror.apply
            finish(batch.user, change)
        job_run.extracted += len(batch.messages)
        if batch.messages:
            lag_seconds = (microseconds(now()) - batch.messages[0].seq) / 1e6
            job_run.lag_seconds = max(job_run.lag_seconds, lag_seconds)

    def _ask(self, batch: Batch, job_run: JobRun) -> ExtractionResult:
        numbered = self._numbered(batch)
        request = numbered.request
        is_new = any(message.is_new for message in request.messages)
        if not (is_new or request.summary or request.digests or request.checks):
            return ExtractionResult([], [], None)
        extraction = self._extract(request, job_run, is_check=batch.check is not None)
        job_run.usage += extraction.usage
        reviewed = review(request, extraction.proposals, fact_keys=self._settings.fact_keys)
        return numbered.result(reviewed)

    def _numbered(self, batch: Batch) -> NumberedBatch | NumberedHits:
        if isinstance(batch.check, RepeatSearch):
            return NumberedHits(batch.check)
        background = Background([], {}, [])
        if batch.messages or batch.check:
            background = self._backlog.background(batch, self._embedding.model)
        if _attempts(batch) >= _LAST_ATTEMPT:
            background = replace(background, neighbours=[], related=[])
        return NumberedBatch(batch, background, may_forget=self._settings.forget_in_chat)

    def _extract(
        self, request: ExtractionRequest, job_run: JobRun, *, is_check: bool
    ) -> Extraction:
        seconds = job_run.allow(self._settings.extraction_timeout_seconds)
        try:
            return self._metered(request, seconds, job_run.meter)
        except Exception as error:
            if isinstance(error, TwotierError) or not is_check:
                raise
            # One that was written before there were checks may trip over a call with no messages.
            name = type(error).__name__
        # Raised out here because the error may quote the removed text.
        raise BadModelOutput(f"The extractor cannot answer a check ({name}).")

    def _metered(self, request: ExtractionRequest, seconds: float, meter: Meter) -> Extraction:
        started = time.monotonic()
        try:
            extraction = self._extractor.extract(request, seconds)
        except ModelFailed as error:
            if not is_unpaid(error, time.monotonic() - started):
                meter.count_call(None, _texts(request))
            raise
        meter.count_call(extraction.usage, _texts(request))
        return extraction


def _texts(request: ExtractionRequest) -> Iterator[str]:
    """Made only if the call's tokens have to be estimated."""
    yield prompt.checks_prompt(request.checks) if request.checks else prompt.user_prompt(request)


def _attempts(batch: Batch) -> int:
    if batch.check:
        return batch.check.attempts
    if batch.messages:
        return batch.messages[0].attempts
    if batch.digests:
        return batch.digests[0].attempts
    return batch.summary.attempts if batch.summary else 0


def _bounded(waiting: Batch) -> Batch:
    """The part of the waiting work that goes into one call."""
    attempts = _attempts(waiting)
    equally_tried = [stored for stored in waiting.messages if stored.attempts == attempts]
    messages = _first(equally_tried, attempts, _BATCH_CHARS)
    summary = waiting.summary
    # A summary rides along for free, but not where it could take or share the blame for a failure.
    if summary is None or (messages and (attempts or summary.attempts)):
        return replace(waiting, messages=messages, summary=None)
    covered = _first(summary.messages, summary.attempts, BACKGROUND_CHARS)
    if len(covered) < len(summary.messages):
        summary = replace(summary, messages=covered, through_seq=covered[-1].seq)
    return replace(waiting, messages=messages, summary=summary)


def _first(
    messages: Sequence[StoredMessage], attempts: int, each_chars: int
) -> list[StoredMessage]:
    """As many as one call may hold, and at least one."""
    taken: list[StoredMessage] = []
    chars, sessions = 0, set()
    for stored in messages[: _BATCH_MESSAGES[min(attempts, _LAST_ATTEMPT)]]:
        chars += min(len(stored.message.text), each_chars)
        sessions.add(stored.session_id)
        if taken and (chars > _BATCH_CHARS or len(sessions) > _BATCH_SESSIONS):
            break
        taken.append(stored)
    return taken


def _fitting(digests: Sequence[DueDigest], new: Sequence[StoredMessage]) -> list[DueDigest]:
    """As much of these as one call may hold, besides its new messages and one reply to each."""
    room = _BATCH_CHARS + 2 * BACKGROUND_CHARS * len(new)
    fitting: list[DueDigest] = []
    for digest in digests:
        for count, stored in enumerate(digest.messages):
            room -= min(len(stored.message.text), BACKGROUND_CHARS)
            if room < 0:
                part = replace(digest, messages=digest.messages[:count], through_seq=stored.seq - 1)
                return [*fitting, part] if count else fitting
        fitting.append(digest)
    return fitting
